//! A machine's state as Sparkplug metrics, and the commands that writing them stands for.

use crate::{
    alarm::{Action, Command, Event, Kind, State},
    daemon::messages::Scores,
    decode::sparkplug::payload::{Metric, MetricValue, datatype},
    detect::Severity,
    time::{HOUR, Length, MINUTE},
};

/// How long writing `true` to Shelved shelves.
const SHELF: Length = Length(8 * HOUR);

#[derive(Default)]
pub struct Tags {
    /// Health, T² and SPE.
    scores: Option<[f64; 3]>,
    alarms: [Option<Event>; 2],
    /// The occurrences that the host has been told of. Only those can be acknowledged.
    told: [Option<String>; 2],
}

fn folder(kind: Kind) -> &'static str {
    match kind {
        Kind::Condition => "Condition",
        Kind::Data => "Data",
    }
}

impl Tags {
    pub fn set_scores(&mut self, scores: &Scores) {
        self.scores = Some([scores.health, scores.t2, scores.spe].map(f64::from));
    }

    pub fn set_alarm(&mut self, event: &Event) {
        self.alarms[event.alarm as usize] = Some(event.clone());
    }

    pub fn score_metrics(&self, now: u64) -> Vec<Metric> {
        let metric = |(index, name)| {
            Metric::new(
                name,
                datatype::DOUBLE,
                self.scores.map(|scores: [f64; 3]| MetricValue::Double(scores[index])),
                now,
            )
        };
        ["Health", "T2", "SPE"].into_iter().enumerate().map(metric).collect()
    }

    pub fn alarm_metrics(&self, kind: Kind, now: u64) -> Vec<Metric> {
        let event = self.alarms[kind as usize].as_ref();
        let active = event.filter(|event| event.active);
        let state = event.map_or(State::Normal, |event| event.state);
        let severity =
            active.map_or(0, |event| if event.severity == Severity::Alarm { 2 } else { 1 });
        let channel = active.and_then(|event| {
            event.contributors.first().map(|part| &part.channel).or(event.channels.first())
        });
        let flag = |flag| (datatype::BOOLEAN, MetricValue::Boolean(flag));
        let text = |text: Option<&String>| {
            (datatype::STRING, MetricValue::Text(text.cloned().unwrap_or_default()))
        };
        let shelf = event
            .and_then(|event| event.shelved_until)
            .map_or(0, |until| (until.millis() - now as i64).max(0) / 60_000 + 1);
        let metrics = [
            ("Active", flag(active.is_some())),
            ("Severity", (datatype::INT32, MetricValue::Int(severity))),
            ("Acknowledged", flag(!matches!(state, State::Unacknowledged | State::Returned))),
            ("Shelved", flag(state == State::Shelved)),
            ("Shelve Minutes", (datatype::INT32, MetricValue::Int(shelf as u32))),
            ("Message", text(event.map(|event| &event.message))),
            ("Channel", text(channel)),
        ];
        metrics
            .map(|(name, (datatype, value))| {
                Metric::new(&format!("{}/{name}", folder(kind)), datatype, Some(value), now)
            })
            .into()
    }

    pub fn mark_told(&mut self, kind: Kind) {
        self.told[kind as usize] =
            self.alarms[kind as usize].as_ref().map(|event| event.occurrence.clone());
    }

    pub fn command(&self, written: &Metric) -> Option<Command> {
        let (group, name) = written.name.as_deref()?.split_once('/')?;
        let kind = Kind::ALL.into_iter().find(|kind| folder(*kind) == group)?;
        let (command, length) = match (name, written.value.as_ref()?) {
            ("Acknowledged", MetricValue::Boolean(true)) => (Action::Acknowledge, None),
            ("Shelved", MetricValue::Boolean(true)) => (Action::Shelve, Some(SHELF)),
            ("Shelved", MetricValue::Boolean(false)) | ("Shelve Minutes", MetricValue::Int(0)) => {
                (Action::Unshelve, None)
            }
            ("Shelve Minutes", MetricValue::Int(minutes)) => {
                (Action::Shelve, Some(Length(i64::from(*minutes) * MINUTE)))
            }
            _ => return None,
        };
        Some(Command {
            command,
            length,
            occurrence: self.told[kind as usize].clone()?,
            by: Some("sparkplug".into()),
            reason: None,
        })
    }
}
