//! Runs a history through the daemon's engine, in virtual time.

mod labels;
mod scores;
mod timeline;
mod track;

use std::{
    collections::BinaryHeap,
    fs::File,
    path::{Path, PathBuf},
    sync::Arc,
};

pub use labels::Tally;
pub use timeline::Timeline;
pub use track::{Episode, Observer, Outage, Spectrum, Stage, Track};

use crate::{
    alarm::Book,
    engine::{Engine, Loss, Monitor, Plan, Profile},
    history::{self, Error, Kind, Options, Progress, recording},
    names::count,
    signal::{
        align::{Frame, HELD_PERIODS},
        series::Series,
    },
    time::{Now, Time},
};

/// Where to write what a backtest sees.
#[derive(Clone, Copy, Default)]
pub struct Outputs<'a> {
    pub scores: Option<&'a Path>,
    pub events: Option<&'a Path>,
    /// Whether to keep what a report draws.
    pub charts: bool,
}

pub struct Backtest {
    pub profile: Arc<Profile>,
    pub tracks: Vec<Track>,
    pub notes: Vec<String>,
    /// Against the column of labels, if there is one.
    pub tally: Option<Tally>,
}

pub fn run(
    files: &[(PathBuf, Kind)],
    profile: Arc<Profile>,
    options: &Options,
    outputs: Outputs<'_>,
    progress: Progress<'_>,
) -> Result<Backtest, Error> {
    let options = Options {
        target: Some(profile.clone()),
        mode_channel: profile.operation.mode.as_ref().map(|mode| mode.channel.clone()),
        wav_scale: profile.trained.wav_scale,
        ..options.clone()
    };
    // Recordings go in message by message, exactly as they went live, unless rows are to be picked.
    let as_messages =
        files.iter().all(|(_, kind)| *kind == Kind::Recording) && !options.picks_rows();
    let history = (!as_messages).then(|| history::load(files, &options, progress)).transpose()?;
    let mut run = Run {
        engine: None,
        profile: profile.clone(),
        observer: Observer::new(outputs)?,
        now: Now::default(),
        was_away: false,
    };
    let mut notes = Vec::new();
    match history {
        Some(history) => {
            run.rows(&history.series, options.extra_channel.as_deref());
            notes = history.notes;
        }
        None => files
            .iter()
            .try_for_each(|(path, _)| run.messages(path, &options, progress, &mut notes))?,
    }
    if let Some(engine) = &mut run.engine {
        engine.finish(run.now, &mut run.observer);
        let losses = Loss::ALL
            .into_iter()
            .zip(engine.counts().losses)
            .filter(|((loss, _), lost)| *lost > 0 && *loss != Loss::Irrelevant);
        notes.extend(losses.map(|((_, why), lost)| {
            format!("Not used ({}): {}.", why.replace('_', " "), count(lost as usize, "message"))
        }));
    }
    let (tracks, tally) = run
        .observer
        .finish()
        .map_err(|error| error.unwrap_or_else(|why| Error::new(&files[0].0, why)))?;
    Ok(Backtest { profile, tracks, notes, tally: options.extra_channel.map(|_| tally) })
}

struct Run {
    /// Made with the first sample, whose time is the start.
    engine: Option<Engine>,
    profile: Arc<Profile>,
    observer: Observer,
    now: Now,
    /// Whether the recorder was off before the next message.
    was_away: bool,
}

impl Run {
    fn plan(&self, decoders: Vec<crate::decode::Decoder>) -> Plan {
        Plan {
            instance: "replay".into(),
            monitors: vec![Monitor::of(self.profile.clone(), decoders)],
            ..Plan::default()
        }
    }

    /// Lets time pass until `time`.
    fn reach(&mut self, time: Time) -> (&mut Engine, &mut Observer, Now) {
        if self.engine.is_none() {
            self.now = Now::at(time);
            self.engine = Some(Engine::new(
                self.plan(Vec::new()),
                Book::new("replay".into(), Vec::new()),
                Vec::new(),
                self.now,
                &mut self.observer,
            ));
        }
        let engine = self.engine.as_mut().expect("it was just made");
        let (before, passed) = (self.now, (time - self.now.wall).max(0));
        self.now = Now { wall: time, steady: before.steady + passed };
        // Held values must not fill a time in which nobody was listening.
        let timing = self.profile.timing;
        let was_away = std::mem::take(&mut self.was_away)
            || (timing.by_exception && passed > HELD_PERIODS * timing.period.0);
        engine.set_link(!was_away, before, &mut self.observer);
        while engine.next_deadline() < self.now.steady {
            let steady = engine.next_deadline().max(before.steady);
            engine.tick(
                Now { wall: before.wall + (steady - before.steady), steady },
                &mut self.observer,
            );
        }
        engine.set_link(true, self.now, &mut self.observer);
        (engine, &mut self.observer, self.now)
    }

    fn rows(&mut self, all: &[Series], label: Option<&str>) {
        let columns = |series: &Series| {
            self.profile.inputs.iter().filter_map(|name| series.column(name)).collect()
        };
        let columns: Vec<Vec<usize>> = all.iter().map(columns).collect();
        let labels: Vec<Option<usize>> = all.iter().map(|series| series.column(label?)).collect();
        let mode_slot = self
            .profile
            .operation
            .mode
            .as_ref()
            .and_then(|mode| self.profile.inputs.iter().position(|name| *name == mode.channel));
        let mut next: BinaryHeap<_> = all
            .iter()
            .enumerate()
            .map(|(device, series)| std::cmp::Reverse((series.times[0], device, 0)))
            .collect();
        let mut values = Vec::new();
        while let Some(std::cmp::Reverse((time, device, row))) = next.pop() {
            let series = &all[device];
            values.clear();
            values.extend(columns[device].iter().map(|&column| series.row(row)[column]));
            let mode_name =
                mode_slot.and_then(|slot| series.mode_names.get(&(values[slot] as u64)));
            let (engine, observer, now) = self.reach(time);
            observer.begin_row(labels[device].is_some_and(|column| series.row(row)[column] > 0.0));
            let frame = Frame { time, after_gap: series.breaks_before(row), values: &values };
            engine.handle_row(
                &series.device,
                frame,
                mode_name.map_or("", String::as_str),
                now,
                observer,
            );
            observer.end_row(&series.device, time);
            next.extend(
                series.times.get(row + 1).map(|time| std::cmp::Reverse((*time, device, row + 1))),
            );
        }
    }

    fn messages(
        &mut self,
        path: &Path,
        options: &Options,
        progress: Progress<'_>,
        notes: &mut Vec<String>,
    ) -> Result<(), Error> {
        let file = File::open(path).map_err(|error| Error::new(path, error))?;
        let mut announced = None;
        let take = |entry: recording::Entry<'_>| {
            match entry {
                recording::Entry::Sources(decoders) => {
                    (announced, self.was_away) = (Some(self.plan(decoders)), true)
                }
                recording::Entry::Message(message, arrival) => {
                    let (engine, observer, now) = self.reach(arrival);
                    if let Some(plan) = announced.take() {
                        engine.reconfigure(plan, now, observer);
                    }
                    engine.handle(message, now, observer);
                }
            }
            Ok(())
        };
        recording::read(file, &options.zone, progress, notes, take)
            .map_err(|why| Error::new(path, why))
    }
}
