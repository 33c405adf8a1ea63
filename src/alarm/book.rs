//! Every alarm that has ever been raised, with its latest event.

use std::collections::{BTreeMap, BTreeSet, btree_map::Entry};

use serde::{Deserialize, Serialize};

use super::{
    Action, Cause, Change, Command, Component, Contributor, Event, Kind, Lifecycle, State,
    lifecycle::Input,
};
use crate::{
    detect::Severity,
    limits,
    time::{DAY, Micros, Now, Time},
};

/// The most channels or devices that an event lists.
const LISTED: usize = 100;

/// Why an alarm should stand.
#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    pub severity: Severity,
    pub message: String,
    pub contributors: Vec<Contributor>,
    pub component: Option<Component>,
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
}

impl Finding {
    pub fn data(cause: Cause, message: String, channels: Vec<String>) -> Self {
        let severity = Severity::Warning;
        Self {
            severity,
            message,
            contributors: Vec::new(),
            component: None,
            mode: None,
            cause: Some(cause),
            channels,
            is_news: false,
            blamed: Vec::new(),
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
    #[serde(default)]
    shelf_length: Option<Micros>,
    /// By the steady clock, as the wall clock may be set back.
    #[serde(skip)]
    shelf_ends: Option<Micros>,
}

impl Record {
    /// Of an alarm that is known only by its event.
    pub fn of(event: Event) -> Self {
        let (named, blamed) = (event.channels.clone(), Vec::new());
        Self { event, shelf_covers: None, named, blamed, shelf_length: None, shelf_ends: None }
    }

    /// A store of version 1 has only the event's leading channel to go by.
    fn blamed(&self) -> Vec<Blamed> {
        let leader = self.event.contributors.first().filter(|_| self.blamed.is_empty());
        let leader = leader.map(|part| Blamed {
            channel: part.channel.clone(),
            mode: self.event.mode.clone(),
            state: None,
            size: None,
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
            State::Shelved => Lifecycle::Shelved {
                active: event.active.then_some(event.severity),
                covers: self.shelf_covers.unwrap_or(event.severity),
                until: event.shelved_until.unwrap_or_default(),
            },
        }
    }

    /// Moves on to a new event, if `input` changes anything.
    fn apply(&mut self, input: Input, time: Time, ids: &mut Ids) -> Option<&mut Self> {
        let (lifecycle, change) = self.lifecycle().next(input)?;
        let event = &mut self.event;
        let was_active = std::mem::replace(&mut event.active, lifecycle.active().is_some());
        (event.id, event.time, event.state, event.change) =
            (ids.next(), time, lifecycle.state(), change);
        (event.by, event.reason) = (None, None);
        event.severity = lifecycle.active().unwrap_or(event.severity);
        (self.shelf_covers, event.shelved_until) = match lifecycle {
            Lifecycle::Shelved { covers, until, .. } => (Some(covers), Some(until)),
            _ => (None, None),
        };
        if matches!(change, Change::Raised | Change::Escalated | Change::Updated)
            || event.state == State::Unacknowledged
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
struct Ids {
    prefix: String,
    issued: u64,
}

impl Ids {
    fn next(&mut self) -> String {
        self.issued += 1;
        format!("{}-{}", self.prefix, self.issued)
    }
}

/// Each method returns the changed record, whose event is to be published.
#[derive(Debug)]
pub struct Book {
    alarms: [BTreeMap<String, Record>; 2],
    ids: Ids,
}

impl Book {
    /// `id_prefix` must differ from run to run.
    pub fn new(id_prefix: String, stored: Vec<Record>) -> Self {
        let mut book =
            Self { alarms: Default::default(), ids: Ids { prefix: id_prefix, issued: 0 } };
        for record in stored {
            book.alarms[record.event.alarm as usize].insert(record.event.device.clone(), record);
        }
        book
    }

    pub fn latest(&self, device: &str, kind: Kind) -> Option<&Event> {
        self.alarms[kind as usize].get(device).map(|record| &record.event)
    }

    pub fn active(&self, device: &str, kind: Kind) -> Option<&Event> {
        self.latest(device, kind).filter(|event| event.active)
    }

    /// The severity of a device's standing `condition` alarm, and what it blames.
    pub fn standing(&self, device: &str) -> Option<(Severity, Vec<Blamed>)> {
        let record = self.alarms[Kind::Condition as usize].get(device)?;
        record.event.active.then(|| (record.event.severity, record.blamed()))
    }

    /// All that a device's standing `data` alarm has named.
    pub fn named(&self, device: &str) -> &[String] {
        let record = self.alarms[Kind::Data as usize].get(device);
        record.filter(|record| record.event.active).map_or(&[], |record| &record.named)
    }

    /// No event of a device is dated before the one that it follows.
    fn dated(&self, device: &str, time: Time) -> Time {
        Kind::ALL
            .iter()
            .filter_map(|&kind| self.latest(device, kind))
            .fold(time, |time, it| time.max(it.time))
    }

    /// Takes up an alarm that the store has lost, unless there is a newer one.
    pub fn inherit(&mut self, event: Event) -> Option<&Record> {
        match self.alarms[event.alarm as usize].entry(event.device.clone()) {
            Entry::Vacant(entry) => Some(entry.insert(Record::of(event))),
            Entry::Occupied(_) => None,
        }
    }

    pub fn events(&self) -> impl Iterator<Item = &Event> {
        self.alarms.iter().flat_map(BTreeMap::values).map(|record| &record.event)
    }

    pub fn raise(&mut self, device: &str, time: Time, finding: Finding) -> Option<&Record> {
        let kind = if finding.cause.is_some() { Kind::Data } else { Kind::Condition };
        let time = self.dated(device, time);
        let record =
            self.alarms[kind as usize].entry(device.into()).or_insert_with(|| blank(device, kind));
        let named: BTreeSet<&String> = record.named.iter().collect();
        let fresh: Vec<String> =
            finding.channels.iter().filter(|name| !named.contains(name)).cloned().collect();
        let blamed = record.blamed();
        let is_further = |new: &Blamed| blamed.iter().all(|old| old.channel != new.channel);
        let news = finding.is_news
            || finding.cause != record.event.cause
            || !fresh.is_empty()
            || finding.blamed.iter().any(is_further);
        let record =
            record.apply(Input::Raise { severity: finding.severity, news }, time, &mut self.ids)?;
        // Such a finding may stand for ever while its names keep changing.
        if finding.is_news {
            record.named.clear();
        }
        record.named.extend(if record.named.is_empty() { finding.channels.clone() } else { fresh });
        let event = &mut record.event;
        Finding {
            severity: _,
            message: event.message,
            contributors: event.contributors,
            component: event.component,
            mode: event.mode,
            cause: event.cause,
            channels: event.channels,
            is_news: _,
            blamed: record.blamed,
        } = finding;
        event.channels.truncate(LISTED);
        Some(record)
    }

    pub fn clear(&mut self, device: &str, kind: Kind, time: Time) -> Option<&Record> {
        self.active(device, kind)?;
        let time = self.dated(device, time);
        let record =
            self.alarms[kind as usize].get_mut(device)?.apply(Input::Clear, time, &mut self.ids)?;
        record.event.message = format!("back to normal (was: {})", record.event.message);
        Some(record)
    }

    /// Nothing is returned for a command that had been carried out already.
    pub fn command(
        &mut self,
        device: &str,
        command: &Command,
        now: Now,
    ) -> Result<Option<&Record>, String> {
        let time = self.dated(device, now.wall);
        let mut records = self.alarms.iter_mut().filter_map(|alarms| alarms.get_mut(device));
        let record = records
            .find(|record| record.event.occurrence == command.occurrence)
            .ok_or_else(|| {
                format!(
                    "{} is not the current occurrence of an alarm of {device}",
                    command.occurrence
                )
            })?;
        let input = match (command.command, command.length) {
            (Action::Acknowledge, _) => Input::Acknowledge,
            (Action::Unshelve, _) => Input::Unshelve,
            (Action::Shelve, Some(length))
                if (1..=limits::SHELF_DAYS * DAY).contains(&length.0) =>
            {
                Input::Shelve {
                    covers: record
                        .event
                        .severity
                        .max(record.shelf_covers.unwrap_or(Severity::Warning)),
                    until: now.wall + length.0,
                }
            }
            (Action::Shelve, _) => {
                return Err(format!(
                    "shelving needs `for`, of at most {} days",
                    limits::SHELF_DAYS
                ));
            }
        };
        Ok(record.apply(input, time, &mut self.ids).map(|record| {
            (record.event.by, record.event.reason) = (command.by.clone(), command.reason.clone());
            record.shelf_length = command.length.map(|length| length.0);
            record.shelf_ends = record.shelf_length.map(|length| now.steady + length);
            &*record
        }))
    }

    /// A shelf ends by whichever clock gets there first.
    pub fn expire_shelves(&mut self, now: Now, mut changed: impl FnMut(&Record)) {
        let mut over = Vec::new();
        for record in self.alarms.iter_mut().flat_map(BTreeMap::values_mut) {
            let Some(until) = record.event.shelved_until else { continue };
            let left =
                (until - now.wall).min(record.shelf_length.unwrap_or(limits::SHELF_DAYS * DAY));
            if left <= 0 || *record.shelf_ends.get_or_insert(now.steady + left) <= now.steady {
                over.push((record.event.device.clone(), record.event.alarm));
            }
        }
        for (device, kind) in over {
            let time = self.dated(&device, now.wall);
            let record = self.alarms[kind as usize].get_mut(&device);
            if let Some(record) =
                record.and_then(|it| it.apply(Input::Unshelve, time, &mut self.ids))
            {
                record.event.reason = Some("its time on the shelf ran out".into());
                changed(record);
            }
        }
    }

    /// Removes an alarm for good, with a last event that says so.
    pub fn forget(
        &mut self,
        device: &str,
        kind: Kind,
        time: Time,
        by: Option<&str>,
    ) -> Option<Record> {
        let time = self.dated(device, time);
        let old = self.alarms[kind as usize].remove(device)?.event;
        let mut last = blank(device, kind);
        last.event = Event {
            id: self.ids.next(),
            time,
            change: Change::Forgotten,
            message: "no longer watched".into(),
            by: by.map(String::from),
            severity: old.severity,
            occurrence: old.occurrence,
            since: old.since,
            ..last.event
        };
        Some(last)
    }
}

fn blank(device: &str, alarm: Kind) -> Record {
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
        mode: None,
        cause: None,
        channels: Vec::new(),
        shelved_until: None,
        by: None,
        reason: None,
    };
    Record::of(event)
}
