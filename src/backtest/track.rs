//! Follows what the engine says during a backtest, device by device.

use std::{
    collections::BTreeMap,
    fmt,
    fs::File,
    io::{self, BufWriter, Write},
    path::PathBuf,
};

use serde::Serialize;

use super::{
    Outputs,
    labels::{self, Tally},
    operator::Operator,
    scores::Scores,
    timeline::Timeline,
};
use crate::{
    alarm::{Change, Contributor, Kind, Record},
    detect::Severity,
    engine::{Engine, Kept, Loss, Output, Sample, Scored, health},
    history::{Error, playback::Audience},
    rows::align::GAP_PERIODS,
    rows::channel::ChannelKind,
    time::{Micros, Now, Time},
};

/// Points over all devices that a report can draw at once.
const CHART_POINTS: usize = 40_000;
const CHART_POINTS_AT_LEAST: usize = 400;
const SPECTRA: usize = 100;

/// Levels in dB, by band.
#[derive(Clone, Debug, Serialize)]
pub struct Spectrum {
    pub bands: Vec<String>,
    pub actual: Vec<f32>,
    pub healthy: Vec<f32>,
}

/// One warning or alarm, from its start until the machine was normal again.
#[derive(Clone, Debug)]
pub struct Episode {
    pub start: Time,
    pub alarm: Option<Time>,
    pub end: Option<Time>,
    /// These three are from its start.
    pub message: String,
    pub contributors: Vec<Contributor>,
    pub spectrum: Option<Spectrum>,
    /// The later calls.
    pub stages: Vec<Stage>,
}

/// A warning became an alarm, or there was news of either.
#[derive(Clone, Debug)]
pub struct Stage {
    pub time: Time,
    pub is_escalation: bool,
    pub message: String,
}

/// One `data` alarm.
#[derive(Clone, Debug)]
pub struct Outage {
    pub start: Time,
    pub end: Option<Time>,
    pub message: String,
}

#[derive(Debug, Default)]
pub struct Track {
    pub device: String,
    pub first: Time,
    pub last: Time,
    pub samples: u64,
    pub scored: u64,
    pub flagged: u64,
    /// The time between scored samples, without gaps and stops.
    pub watched: Micros,
    pub episodes: Vec<Episode>,
    pub outages: Vec<Outage>,
    /// When its state was accepted, and what that changed.
    pub accepted: Vec<(Time, String)>,
    pub timeline: Timeline,
    last_scored: Option<Time>,
    severity: Option<Severity>,
    labels: labels::Progress,
}

pub struct Observer {
    tracks: BTreeMap<String, Track>,
    scores: Option<(Scores, PathBuf)>,
    events: Option<(BufWriter<File>, PathBuf)>,
    charts: bool,
    operator: Option<Operator>,
    spectra: usize,
    tally: Tally,
    faulty: bool,
    row_was_sampled: bool,
    failure: Option<Error>,
    complaint: Option<String>,
}

fn track<'a>(tracks: &'a mut BTreeMap<String, Track>, device: &str) -> &'a mut Track {
    if !tracks.contains_key(device) {
        tracks.insert(device.into(), Track { device: device.into(), ..Track::default() });
    }
    tracks.get_mut(device).expect("it was just added")
}

impl Observer {
    pub(super) fn new(outputs: Outputs<'_>) -> Result<Self, Error> {
        fn open<T>(
            path: Option<&std::path::Path>,
            create: fn(&std::path::Path) -> io::Result<T>,
        ) -> Result<Option<(T, PathBuf)>, Error> {
            path.map(|path| {
                create(path)
                    .map(|file| (file, path.into()))
                    .map_err(|error| Error::new(path, error))
            })
            .transpose()
        }
        Ok(Self {
            tracks: BTreeMap::new(),
            scores: open(outputs.scores, Scores::create)?,
            events: open(outputs.events, |path| File::create(path).map(BufWriter::new))?,
            charts: outputs.charts,
            operator: outputs.accept_after.map(Operator::new),
            spectra: 0,
            tally: Tally::default(),
            faulty: false,
            row_was_sampled: false,
            failure: None,
            complaint: None,
        })
    }

    pub(super) fn begin_row(&mut self, faulty: bool) {
        (self.faulty, self.row_was_sampled) = (faulty, false);
    }

    /// A row that the engine refused is still a sample, with no score.
    pub(super) fn end_row(&mut self, device: &str, time: Time) {
        if !self.row_was_sampled {
            let severity = track(&mut self.tracks, device).severity;
            self.sample(&Sample { device, time, scored: None, severity });
        }
    }

    /// Fails with a file that could not be written, or with the reason why there was no sample.
    pub(super) fn finish(self) -> Result<(Vec<Track>, Tally), Result<Error, String>> {
        let scores = self
            .scores
            .and_then(|(file, path)| file.finish().err().map(|error| Error::new(&path, error)));
        let events = self
            .events
            .and_then(|(mut file, path)| file.flush().err().map(|error| Error::new(&path, error)));
        if let Some(error) = self.failure.or(scores).or(events) {
            return Err(Ok(error));
        }
        if self.tracks.values().all(|track| track.samples == 0) {
            let outage = self
                .tracks
                .values()
                .flat_map(|track| &track.outages)
                .map(|outage| outage.message.clone())
                .next();
            return Err(Err(format!(
                "it holds no samples for this model: {}",
                outage.or(self.complaint).unwrap_or("it is empty".into())
            )));
        }
        Ok((self.tracks.into_values().collect(), self.tally))
    }
}

fn spectrum(scored: &Scored<'_>) -> Option<Spectrum> {
    let (detector, channels) = (&scored.mode.detector, scored.mode.detector.model().channels());
    let mut bands = scored.tracker.explain(detector);
    bands.retain(|part| channels[part.channel].kind == ChannelKind::Band);
    bands.sort_by_key(|part| part.channel);
    (!bands.is_empty()).then(|| Spectrum {
        bands: bands.iter().map(|part| channels[part.channel].name.clone()).collect(),
        actual: bands.iter().map(|part| part.value as f32).collect(),
        healthy: bands.iter().map(|part| part.expected as f32).collect(),
    })
}

impl Audience for Observer {
    fn act(&mut self, engine: &mut Engine, now: Now) {
        let Some(mut operator) = self.operator.take() else { return };
        let changes = operator.act(engine, now, self);
        self.operator = Some(operator);
        for (device, change) in changes {
            engine.upkeep(now, self).change_model(&device, change);
        }
    }
}

impl Output for Observer {
    fn keep(&mut self, kept: Kept<'_>) {
        self.operator.iter_mut().for_each(|operator| operator.keep(kept));
    }

    fn event(&mut self, record: &Record) {
        let event = &record.event;
        if let Some((file, path)) = &mut self.events
            && let Err(error) = serde_json::to_writer(&mut *file, event)
                .map_err(io::Error::from)
                .and_then(|()| file.write_all(b"\n"))
        {
            self.failure.get_or_insert(Error::new(path, error));
        }
        let track = track(&mut self.tracks, &event.device);
        let message = event.message.clone();
        if event.change == Change::Model {
            return track.accepted.push((event.time, message));
        }
        self.operator.iter_mut().for_each(|operator| operator.see(event));
        if event.alarm == Kind::Data {
            track
                .outages
                .last_mut()
                .into_iter()
                .for_each(|outage| outage.end = outage.end.or(Some(event.time)));
            track.outages.extend(event.active.then_some(Outage {
                start: event.time,
                end: None,
                message,
            }));
            return;
        }
        let alarm = (event.severity == Severity::Alarm).then_some(event.time);
        match track.episodes.last_mut().filter(|episode| episode.end.is_none()) {
            Some(_) if event.change == Change::Acknowledged => {}
            Some(open) if event.active => {
                let is_escalation = event.change == Change::Escalated;
                open.alarm = open.alarm.or(alarm);
                open.stages.push(Stage { time: event.time, is_escalation, message });
            }
            Some(open) => open.end = Some(event.time),
            None => track.episodes.extend(event.active.then(|| Episode {
                start: event.time,
                alarm,
                end: None,
                message,
                contributors: event.contributors.clone(),
                spectrum: None,
                stages: Vec::new(),
            })),
        }
    }

    fn sample(&mut self, sample: &Sample<'_>) {
        self.row_was_sampled = true;
        let room = (CHART_POINTS / self.tracks.len().max(1)).max(CHART_POINTS_AT_LEAST);
        let track = track(&mut self.tracks, sample.device);
        if track.samples == 0 {
            (track.first, track.last) = (sample.time, sample.time);
        }
        if let Some(scored) = &sample.scored {
            let period = (scored.mode.detector.model().period_seconds() * 1e6) as Micros;
            let step = track.last_scored.replace(sample.time).map(|last| sample.time - last);
            track.watched +=
                step.filter(|step| (0..=GAP_PERIODS * period).contains(step)).unwrap_or(period);
        }
        track.last = sample.time;
        track.samples += 1;
        track.scored += u64::from(sample.scored.is_some());
        track.flagged += u64::from(sample.severity.is_some());
        let began = std::mem::replace(&mut track.severity, sample.severity).is_none()
            && sample.severity.is_some();
        self.tally.add(&mut track.labels, sample.time, self.faulty, sample.severity.is_some());

        let wanted = sample.scored.as_ref().filter(|_| self.charts || self.scores.is_some());
        let traces = wanted.map(|scored| scored.tracker.components()).unwrap_or_default();
        if let Some((file, path)) = &mut self.scores
            && let Err(error) = file.write(sample, &traces)
        {
            self.failure.get_or_insert(Error::new(path, error));
        }
        if !self.charts {
            return;
        }
        let values = wanted.map_or([f64::NAN; 6], |Scored { score, mode, .. }| {
            let variances = &mode.detector.model().diagnostics().eigenvalues;
            let average = |index: usize| {
                traces
                    .get(index)
                    .zip(variances.get(index))
                    .map_or(f64::NAN, |(trace, variance)| trace.mean / variance.sqrt())
            };
            [
                health(score.ratio),
                score.t2 / mode.detector.t2_limit(),
                score.spe / mode.detector.spe_limit(),
                average(0),
                average(1),
                average(2),
            ]
        });
        track.timeline.add(sample.time, values.map(|value| value as f32), room);
        if let Some((episode, scored)) =
            track.episodes.last_mut().zip(wanted).filter(|_| began && self.spectra < SPECTRA)
        {
            episode.spectrum = spectrum(scored);
            self.spectra += 1;
        }
    }

    fn lost(&mut self, loss: Loss, detail: fmt::Arguments<'_>) {
        if self.complaint.is_none() && loss != Loss::Retained {
            self.complaint = Some(detail.to_string());
        }
    }
}
