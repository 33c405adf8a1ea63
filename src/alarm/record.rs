//! One alarm: why it stands, and its latest event.

use serde::{Deserialize, Serialize};

use super::{
    Cause, Change, Component, Contributor, Event, Kind, Lifecycle, State, lifecycle::Input,
};
use crate::{
    detect::Severity,
    rows::channel::Diagnosis,
    time::{Micros, Time},
};

/// Why an alarm should stand.
#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    pub severity: Severity,
    pub message: String,
    pub contributors: Vec<Contributor>,
    pub component: Option<Component>,
    pub diagnosis: Option<Diagnosis>,
    pub mode: Option<String>,
    pub cause: Option<Cause>,
    pub channels: Vec<String>,
    /// It asks for attention even if its cause and channels have been told before.
    pub is_news: bool,
    pub blamed: Vec<Blamed>,
}

/// A channel that must be seen to be normal before a `condition` alarm clears.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Blamed {
    pub channel: String,
    /// The mode and the state of the machine in which its fault showed.
    pub mode: Option<String>,
    pub state: Option<u8>,
    /// Of the fault when it was told.
    pub size: Option<f32>,
    /// It has crossed a fixed limit, and is not the model's to clear.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_limit: bool,
}

impl Finding {
    pub fn condition(severity: Severity, message: String, contributors: Vec<Contributor>) -> Self {
        Self {
            severity,
            message,
            contributors,
            component: None,
            diagnosis: None,
            mode: None,
            cause: None,
            channels: Vec::new(),
            is_news: false,
            blamed: Vec::new(),
        }
    }

    pub fn data(cause: Cause, message: String, channels: Vec<String>) -> Self {
        Self {
            cause: Some(cause),
            channels,
            ..Self::condition(Severity::Warning, message, Vec::new())
        }
    }
}

/// An alarm as it is stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub event: Event,
    /// The highest severity that its shelf keeps quiet.
    pub shelf_covers: Option<Severity>,
    /// Every channel or device named since it became active, so that a flapping one is news only once.
    pub named: Vec<String>,
    #[serde(default)]
    pub blamed: Vec<Blamed>,
    /// The time of its last call.
    #[serde(default)]
    pub called: Option<Time>,
    #[serde(default)]
    pub(super) shelf_length: Option<Micros>,
    /// By the steady clock, as the wall clock may be set back.
    #[serde(skip)]
    pub(super) shelf_ends: Option<Micros>,
}

impl Record {
    /// Of an alarm that is known only by its event.
    pub fn of(event: Event) -> Self {
        let (named, blamed) = (event.channels.clone(), Vec::new());
        Self {
            event,
            shelf_covers: None,
            named,
            blamed,
            called: None,
            shelf_length: None,
            shelf_ends: None,
        }
    }

    /// A store of version 1 has only the event's leading channel to go by.
    pub fn blamed(&self) -> Vec<Blamed> {
        let leader = self.event.contributors.first().filter(|_| self.blamed.is_empty());
        let leader = leader.map(|part| Blamed {
            channel: part.channel.clone(),
            mode: self.event.mode.clone(),
            state: None,
            size: None,
            is_limit: false,
        });
        self.blamed.iter().cloned().chain(leader).collect()
    }

    fn lifecycle(&self) -> Lifecycle {
        let event = &self.event;
        match event.state {
            State::Normal => Lifecycle::Normal,
            State::Unacknowledged => Lifecycle::Unacknowledged(event.severity),
            State::Acknowledged => Lifecycle::Acknowledged(event.severity),
            State::Returned => Lifecycle::Returned,
            State::Shelved if event.maintenance => Lifecycle::InMaintenance {
                active: event.active.then_some(event.severity),
                until: event.shelved_until.unwrap_or_default(),
            },
            State::Shelved => Lifecycle::Shelved {
                active: event.active.then_some(event.severity),
                covers: self.shelf_covers.unwrap_or(event.severity),
                until: event.shelved_until.unwrap_or_default(),
            },
        }
    }

    /// Moves on to a new event, if `input` changes anything.
    pub(super) fn apply(&mut self, input: Input, time: Time, ids: &mut Ids) -> Option<&mut Self> {
        let (lifecycle, change) = self.lifecycle().next(input)?;
        let event = &mut self.event;
        let was_active = std::mem::replace(&mut event.active, lifecycle.active().is_some());
        (event.id, event.time, event.state, event.change) =
            (ids.next(), time, lifecycle.state(), change);
        (event.by, event.reason) = (None, None);
        event.severity = lifecycle.active().unwrap_or(event.severity);
        (self.shelf_covers, event.shelved_until) = match lifecycle {
            Lifecycle::Shelved { covers, until, .. } => (Some(covers), Some(until)),
            Lifecycle::InMaintenance { until, .. } => (None, Some(until)),
            _ => (None, None),
        };
        event.maintenance = matches!(lifecycle, Lifecycle::InMaintenance { .. });
        let is_news = matches!(change, Change::Raised | Change::Escalated | Change::Updated);
        self.called = is_news.then_some(time).or(self.called);
        if (is_news && !event.maintenance)
            || event.state == State::Unacknowledged
            || event.occurrence.is_empty()
        {
            event.occurrence.clone_from(&event.id);
        }
        if event.active && !was_active {
            event.since = time;
            self.named.clear();
        }
        Some(self)
    }
}

#[derive(Debug)]
pub(super) struct Ids {
    pub prefix: String,
    pub issued: u64,
}

impl Ids {
    pub fn next(&mut self) -> String {
        self.issued += 1;
        format!("{}-{}", self.prefix, self.issued)
    }
}

pub(super) fn blank(device: &str, alarm: Kind) -> Record {
    let event = Event {
        id: String::new(),
        time: Time::default(),
        device: device.into(),
        alarm,
        active: false,
        severity: Severity::Warning,
        state: State::Normal,
        change: Change::Cleared,
        occurrence: String::new(),
        since: Time::default(),
        message: String::new(),
        contributors: Vec::new(),
        component: None,
        diagnosis: None,
        mode: None,
        cause: None,
        channels: Vec::new(),
        shelved_until: None,
        maintenance: false,
        model_version: None,
        by: None,
        reason: None,
    };
    Record::of(event)
}
