//! Runs a history through the daemon's engine, in virtual time.

mod drawing;
mod labels;
mod operator;
mod scores;
mod track;

use std::{
    cmp::Reverse,
    collections::{BTreeSet, BinaryHeap},
    path::{Path, PathBuf},
    sync::Arc,
};

pub use drawing::CLOSE_UPS;
pub use labels::Outcomes;
pub use track::{Observer, Track};

use crate::{
    alarm,
    engine::{Models, Monitor, Profile},
    history::{self, Error, FileKind, Options, Progress, playback::Playback},
    names::list,
    past::Episode,
    rows::{choices::RowChoices, frame::Frame, series::Series},
    time::Length,
};

/// Where to write what a backtest sees.
#[derive(Clone, Copy, Default)]
pub struct Outputs<'a> {
    pub scores: Option<&'a Path>,
    pub events: Option<&'a Path>,
    /// Whether to keep what a report draws.
    pub charts: bool,
    /// How long a call stands before it is accepted.
    pub accept_after: Option<Length>,
}

/// What to watch a history with.
pub enum Watch {
    /// Recordings are read as their headers say.
    Models(Models),
    /// Those of a configuration.
    Monitors(Vec<Monitor>),
}

pub struct Backtest {
    /// In the order of their names.
    pub tracks: Vec<Track>,
    pub notes: Vec<String>,
    /// Against the column of labels, if there is one.
    pub outcomes: Option<Outcomes>,
}

impl Backtest {
    /// Those about the machines.
    pub fn episodes(&self) -> impl Iterator<Item = (&Track, &Episode)> + Clone {
        self.tracks
            .iter()
            .flat_map(|track| track.story.of(alarm::Kind::Condition).map(move |it| (track, it)))
    }
}

/// One device's rows, with the monitor and the model that watch it.
struct Watched {
    series: Series,
    monitor: usize,
    profile: Arc<Profile>,
}

pub fn run(
    files: &[(PathBuf, FileKind)],
    watch: Watch,
    options: &Options,
    outputs: Outputs<'_>,
    progress: Progress<'_>,
) -> Result<Backtest, Error> {
    let (mut monitors, models) = match watch {
        Watch::Models(models) => (vec![Monitor::of(models.clone(), Vec::new())], Some(models)),
        Watch::Monitors(monitors) => (monitors, None),
    };
    let conditions =
        monitors.iter().flat_map(Monitor::profiles).flat_map(|it| &it.operation.run_when);
    let gated =
        conditions.map(|when| format!("Samples are scored only while {when}, and once settled."));
    let mut notes = Vec::from_iter(gated.collect::<BTreeSet<_>>());
    // Recordings go in message by message, exactly as they went live, unless rows are to be picked.
    let as_messages =
        files.iter().all(|(_, kind)| *kind == FileKind::Recording) && !options.picks_rows();
    let rows = (!as_messages)
        .then(|| load(files, &monitors, options, progress, &mut notes))
        .transpose()?;
    let mut playback = Playback::new(Observer::new(outputs)?);
    if let Some(rows) = rows {
        // Nothing is expected of a device that these files were never meant to hold.
        monitors.iter_mut().for_each(|monitor| monitor.expects = false);
        // A press's rows do not tell a pause from silence, as its stream does.
        for monitor in &mut monitors {
            let strikes = monitor
                .profiles()
                .iter()
                .flat_map(|it| &it.trained.waveforms)
                .any(|it| it.is_by_stroke());
            monitor.stale_after =
                strikes.then_some(36_500 * crate::time::DAY).or(monitor.stale_after);
        }
        playback.watch(monitors);
        play_rows(&mut playback, &rows, options.extra_channel.as_deref());
    } else {
        playback.watch(monitors);
        for (path, _) in files {
            let monitors = |decoders| Some(vec![Monitor::of(models.clone()?, decoders)]);
            (playback.play((path, options), (progress, &mut notes), monitors))
                .map_err(|why| Error::new(path, why))?;
        }
    }
    let (tracks, outcomes) = (playback.finish(&mut notes).finish())
        .map_err(|error| error.unwrap_or_else(|why| Error::new(&files[0].0, why)))?;
    Ok(Backtest { tracks, notes, outcomes: options.extra_channel.is_some().then_some(outcomes) })
}

/// Reads the files once for each way in which the models want their rows made.
fn load(
    files: &[(PathBuf, FileKind)],
    monitors: &[Monitor],
    options: &Options,
    progress: Progress<'_>,
    notes: &mut Vec<String>,
) -> Result<Vec<Watched>, Error> {
    let (mut watched, mut failure, mut others) = (Vec::<Watched>::new(), None, BTreeSet::new());
    for (index, monitor) in monitors.iter().enumerate() {
        let mut targets: Vec<&Arc<Profile>> = Vec::new();
        for target in monitor.profiles() {
            if targets.iter().any(|known| known.takes_frames_of(target)) {
                continue;
            }
            targets.push(target);
            let sources: Vec<_> = monitor.decoders.iter().map(|it| it.source().clone()).collect();
            let options = Options {
                target: Some(target.clone()),
                rows: RowChoices {
                    mode_channel: target.operation.mode.as_ref().map(|mode| mode.channel.clone()),
                    ..RowChoices::default()
                },
                wav_scale: target.trained.wav_scale,
                sources: Some(sources).filter(|sources| !sources.is_empty()),
                ..options.clone()
            };
            let history = match history::load(files, &options, progress) {
                Ok(history) => history,
                Err(error) => {
                    failure.get_or_insert(error);
                    continue;
                }
            };
            let before = watched.len();
            for series in history.series {
                let is_free = monitor.accepts(&series.device)
                    && watched[..before].iter().all(|it| it.series.device != series.device);
                match monitor
                    .profile(&series.device)
                    .filter(|it| is_free && it.takes_frames_of(target))
                {
                    Some(profile) => {
                        watched.push(Watched { profile: profile.clone(), series, monitor: index })
                    }
                    None => _ = others.insert(series.device),
                }
            }
            let fresh = history
                .notes
                .into_iter()
                .filter(|note| watched.len() > before && !notes.contains(note));
            notes.extend(fresh.collect::<Vec<_>>());
        }
    }
    watched.iter().for_each(|it| _ = others.remove(&it.series.device));
    let unwatched = (!others.is_empty())
        .then(|| format!("there is no model for {}", list(&Vec::from_iter(others))));
    if watched.is_empty() {
        return Err(
            failure.unwrap_or_else(|| Error::new(&files[0].0, unwatched.unwrap_or_default()))
        );
    }
    notes.extend(unwatched.map(|why| format!("Left out, as {why}.")));
    notes.extend(failure.map(|error| format!("Not for every model: {error}.")));
    Ok(watched)
}

fn play_rows(playback: &mut Playback<Observer>, all: &[Watched], label: Option<&str>) {
    let columns = |Watched { series, profile, .. }: &Watched| {
        let inputs: Vec<usize> =
            profile.inputs.names.iter().filter_map(|it| series.column(it)).collect();
        let mode = profile.operation.mode.as_ref().and_then(|mode| series.column(&mode.channel));
        (inputs, mode, label.and_then(|label| series.column(label)))
    };
    let columns: Vec<_> = all.iter().map(columns).collect();
    let firsts =
        all.iter().enumerate().map(|(device, it)| Reverse((it.series.times[0], device, 0)));
    let (mut next, mut values) = (BinaryHeap::from_iter(firsts), Vec::new());
    while let Some(Reverse((time, device, row))) = next.pop() {
        let (Watched { series, monitor, .. }, (inputs, mode, label)) =
            (&all[device], &columns[device]);
        values.clear();
        values.extend(inputs.iter().map(|&column| series.row(row)[column]));
        let mode_name =
            mode.and_then(|column| series.mode_names.get(&(series.row(row)[column] as u64)));
        let (engine, observer, now) = playback.reach(time);
        observer.begin_row(label.is_some_and(|column| series.row(row)[column] > 0.0));
        let frame = Frame { time, after_gap: series.breaks_before(row), values: &values };
        engine.handle_row(
            (*monitor, &series.device),
            (frame, mode_name.map_or("", String::as_str)),
            now,
            observer,
        );
        observer.end_row(&series.device, time);
        next.extend(series.times.get(row + 1).map(|time| Reverse((*time, device, row + 1))));
    }
}
