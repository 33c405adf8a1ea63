//! Collects the engine's output for the publisher, and logs it.

use std::{collections::HashMap, fmt, time::Instant};

use tracing::{debug, info, warn};

use super::{
    archivist::Archivist,
    clock::wall_time,
    messages::{Dispatch, Scores},
};
use crate::{
    alarm::{Kind, Record},
    decode::sparkplug::{Address, payload::Payload},
    detect::ComponentTrace,
    engine::{Kept, Loss, Output, Remembered, Sample, health},
    names::printable,
    time::Time,
    train::TrainOptions,
};

const LOG_SPACING_SECONDS: u64 = 10;
const REBIRTH_SPACING_SECONDS: u64 = 10;

pub struct Outlet {
    pub archivist: Archivist,
    /// The devices that are to be trained, and those that have been called about, with the times.
    pub lessons: Vec<(String, Time, TrainOptions)>,
    pub calls: Vec<(String, Time)>,
    pub pending: Vec<Dispatch>,
    pub requests_rebirth: bool,
    /// When each kind of loss was last logged, and how many have gone unlogged since.
    logged: [Option<(Instant, u64)>; Loss::ALL.len()],
    rebirths: HashMap<String, Instant>,
}

impl Outlet {
    pub fn new(archivist: Archivist) -> Self {
        let (lessons, calls, pending, logged, rebirths) = Default::default();
        Self { archivist, lessons, calls, pending, requests_rebirth: false, logged, rebirths }
    }
}

impl Output for Outlet {
    fn keep(&mut self, kept: Kept<'_>) {
        self.archivist.keep(kept);
    }

    fn learned(&mut self, device: &str, since: Time, options: &TrainOptions) {
        self.lessons.push((device.into(), since, options.clone()));
    }

    fn event(&mut self, record: &Record) {
        let event = &record.event;
        info!(
            "{}",
            printable(&format!(
                "{} {}: {:?}, {:?}: {}",
                event.device,
                event.alarm.name(),
                event.change,
                event.severity,
                event.message
            ))
        );
        if event.alarm == Kind::Condition && record.called == Some(event.time) {
            self.calls.push((event.device.clone(), event.time));
        }
        self.pending.push(Dispatch::Event(Box::new(record.clone())));
    }

    fn sample(&mut self, sample: &Sample<'_>) {
        let Some(scored) = sample.scored.as_ref().filter(|scored| scored.due) else { return };
        let (traces, detector) =
            (scored.tracker.components().collect::<Vec<_>>(), &scored.mode.detector);
        let list = |part: fn(&ComponentTrace) -> f64| {
            traces.iter().map(|trace| part(trace) as f32).collect()
        };
        self.pending.push(Dispatch::Scores(Box::new(Scores {
            device: sample.device.into(),
            time: sample.time,
            t2: scored.score.t2 as f32,
            t2_limit: detector.t2_limit() as f32,
            spe: scored.score.spe as f32,
            spe_limit: detector.spe_limit() as f32,
            health: ((health(scored.score.ratio) * 10.0).round() / 10.0) as f32,
            pc: list(|trace| trace.score),
            ma: list(|trace| trace.mean),
            std: list(|trace| trace.deviation),
        })));
    }

    fn lost(&mut self, loss: Loss, detail: fmt::Arguments<'_>) {
        let logged = &mut self.logged[loss as usize];
        if let Some((_, unlogged)) =
            logged.as_mut().filter(|(at, _)| at.elapsed().as_secs() < LOG_SPACING_SECONDS)
        {
            *unlogged += 1;
            return;
        }
        let unlogged = logged.replace((Instant::now(), 0)).map_or(0, |(_, unlogged)| unlogged);
        let more = if unlogged > 0 {
            format!(" (and {unlogged} more since the last such line)")
        } else {
            String::new()
        };
        let line = printable(&format!("not used ({}): {detail}{more}", Loss::ALL[loss as usize].1));
        if matches!(loss, Loss::Retained | Loss::Irrelevant | Loss::Duplicate | Loss::TooFrequent) {
            debug!("{line}")
        } else {
            warn!("{line}")
        }
    }

    fn appeared(&mut self, device: &str, remembered: Remembered) {
        self.pending.push(Dispatch::Device(device.into(), Some(remembered)));
    }

    fn doubts_node(&mut self, node: &str) {
        let request = rebirth_request(node).filter(|_| self.requests_rebirth);
        self.pending.extend(request.map(|(topic, payload)| Dispatch::Publish(topic, payload)));
    }

    fn forgotten(&mut self, device: &str) {
        self.pending.push(Dispatch::Device(device.into(), None));
    }

    fn needs_birth(&mut self, node: &str) {
        if self
            .rebirths
            .get(node)
            .is_some_and(|at| at.elapsed().as_secs() < REBIRTH_SPACING_SECONDS)
        {
            return;
        }
        let first = self.rebirths.insert(node.into(), Instant::now()).is_none();
        match rebirth_request(node).filter(|_| self.requests_rebirth) {
            Some((topic, payload)) => self.pending.push(Dispatch::Publish(topic, payload)),
            None if first => warn!(
                "missed the births, or some messages, of {}; set `request_rebirth = true` under [sparkplug], or make that edge node reconnect",
                printable(node)
            ),
            None => {}
        }
    }
}

/// The topic and payload that ask `group/node` for its births.
pub fn rebirth_request(node: &str) -> Option<(String, Vec<u8>)> {
    let (group, node) = node.split_once('/')?;
    let payload =
        prost::Message::encode_to_vec(&Payload::rebirth_request(wall_time().millis() as u64));
    Some((Address { group, kind: "NCMD", node, device: None }.topic(), payload))
}
