//! Follows what the engine says during a backtest, device by device.

use std::{
    collections::BTreeMap,
    fmt,
    fs::File,
    io::{self, BufWriter, Write},
    path::PathBuf,
};

use super::{
    Outputs,
    drawing::{CLOSE_UPS, Drawing},
    labels::{self, Outcomes},
    operator::Operator,
    scores::Scores,
};
use crate::{
    alarm::{Change, Kind, Record},
    detect::Severity,
    engine::{Engine, Kept, Loss, Output, Sample},
    history::{Error, playback::Audience},
    past::Story,
    rows::frame::GAP_PERIODS,
    time::{Micros, Now, Time},
};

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
    pub story: Story,
    pub drawing: Drawing,
    /// The stretches that are labelled faulty.
    pub faults: Vec<[Time; 2]>,
    /// The id of a call whose sample is still to come.
    call: Option<String>,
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
    calls: usize,
    outcomes: Outcomes,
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
            calls: 0,
            outcomes: Outcomes::default(),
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
    pub(super) fn finish(self) -> Result<(Vec<Track>, Outcomes), Result<Error, String>> {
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
                .flat_map(|track| track.story.of(Kind::Data))
                .map(|outage| outage.message().into())
                .next();
            return Err(Err(format!(
                "it holds no samples for this model: {}",
                outage.or(self.complaint).unwrap_or("it is empty".into())
            )));
        }
        Ok((self.tracks.into_values().collect(), self.outcomes))
    }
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
        track.story.add(event.clone());
        if event.change != Change::Model {
            self.operator.iter_mut().for_each(|operator| operator.see(event));
        }
        if event.alarm == Kind::Condition && event.annunciates() {
            self.calls += 1;
            track.call = (self.calls <= CLOSE_UPS).then(|| event.id.clone());
        }
    }

    fn sample(&mut self, sample: &Sample<'_>) {
        self.row_was_sampled = true;
        let devices = self.tracks.len().max(1);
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
        track.severity = sample.severity;
        match track.faults.last_mut() {
            Some([_, end]) if self.faulty && track.labels.is_in_fault() => *end = sample.time,
            _ => track.faults.extend(self.faulty.then_some([sample.time; 2])),
        }
        self.outcomes.add(&mut track.labels, sample.time, self.faulty, sample.severity.is_some());

        if let Some((file, path)) = &mut self.scores
            && let Err(error) = file.write(sample)
        {
            self.failure.get_or_insert(Error::new(path, error));
        }
        if let Some(scored) = sample.scored.as_ref().filter(|_| self.charts) {
            track.drawing.add(sample.time, scored, track.call.take(), devices);
        }
    }

    fn lost(&mut self, loss: Loss, detail: fmt::Arguments<'_>) {
        if self.complaint.is_none() && loss != Loss::Retained {
            self.complaint = Some(detail.to_string());
        }
    }
}
