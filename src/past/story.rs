//! One device's events, gathered into episodes.

use serde::Serialize;

use crate::{
    alarm::{Change, Event, Kind},
    detect::Severity,
    time::Time,
};

/// One alarm, from its start until all was normal again.
#[derive(Clone, Debug, Serialize)]
pub struct Episode {
    pub kind: Kind,
    pub start: Time,
    /// When its severity became `alarm`.
    pub alarm: Option<Time>,
    pub end: Option<Time>,
    /// Never empty.
    pub stages: Vec<Event>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Story {
    pub episodes: Vec<Episode>,
    pub models: Vec<Event>,
}

impl Story {
    pub fn add(&mut self, event: Event) {
        if event.change == Change::Model {
            return self.models.push(event);
        }
        let alarm = (event.active && event.severity == Severity::Alarm).then_some(event.time);
        match self.episodes.iter_mut().rfind(|episode| episode.kind == event.alarm) {
            Some(last) if last.end.is_none() || !event.active => {
                last.alarm = last.alarm.or(alarm);
                last.end = last.end.or((!event.active).then_some(event.time));
                last.stages.push(event);
            }
            _ if event.active => {
                let (kind, start) = (event.alarm, event.since);
                self.episodes.push(Episode { kind, start, alarm, end: None, stages: vec![event] });
            }
            _ => {}
        }
    }

    pub fn of(&self, kind: Kind) -> impl Iterator<Item = &Episode> + Clone {
        self.episodes.iter().filter(move |episode| episode.kind == kind)
    }
}

impl Episode {
    pub fn message(&self) -> &str {
        &self.stages[0].message
    }

    /// Those after its first.
    pub fn later_calls(&self) -> impl Iterator<Item = &Event> + Clone {
        self.stages[1..]
            .iter()
            .filter(|it| matches!(it.change, Change::Escalated | Change::Updated))
    }
}
