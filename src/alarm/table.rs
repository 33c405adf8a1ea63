//! Every alarm that has ever been raised, with its latest event.

use std::collections::{BTreeMap, BTreeSet, btree_map::Entry};

use super::{
    Action, Blamed, Change, Command, Event, Finding, Kind, Record, Signature,
    lifecycle::Input,
    record::{Ids, blank},
};
use crate::{
    detect::Severity,
    limits,
    time::{DAY, Length, Micros, Now, Time},
};

/// The most channels or devices that an event lists.
const LISTED: usize = 100;

/// Each method returns the changed record, whose event is to be published.
#[derive(Debug)]
pub struct AlarmTable {
    alarms: [BTreeMap<String, Record>; 2],
    ids: Ids,
}

impl AlarmTable {
    /// `id_prefix` must differ from run to run.
    pub fn new(id_prefix: String, stored: Vec<Record>) -> Self {
        let mut alarm_table =
            Self { alarms: Default::default(), ids: Ids { prefix: id_prefix, issued: 0 } };
        for record in stored {
            alarm_table.alarms[record.event.alarm as usize]
                .insert(record.event.device.clone(), record);
        }
        alarm_table
    }

    pub fn record(&self, device: &str, kind: Kind) -> Option<&Record> {
        self.alarms[kind as usize].get(device)
    }

    /// The alarm that a command names.
    pub fn occurrence(&self, device: &str, id: &str) -> Result<&Record, String> {
        let mut records = Kind::ALL.into_iter().filter_map(|kind| self.record(device, kind));
        let record = records.find(|record| record.event.occurrence == id);
        record.ok_or_else(|| format!("{id} is not the current occurrence of an alarm of {device}"))
    }

    pub fn latest(&self, device: &str, kind: Kind) -> Option<&Event> {
        self.record(device, kind).map(|record| &record.event)
    }

    pub fn active(&self, device: &str, kind: Kind) -> Option<&Event> {
        self.latest(device, kind).filter(|event| event.active)
    }

    /// A device's `condition` alarm, if it stands.
    pub fn standing(&self, device: &str) -> Option<&Record> {
        self.record(device, Kind::Condition).filter(|record| record.event.active)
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
            diagnosis: event.diagnosis,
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
        let record = self.occurrence(device, &command.occurrence)?;
        let input = match command.command {
            Action::Acknowledge => Input::Acknowledge,
            Action::Unshelve => Input::Unshelve,
            Action::Shelve => Input::Shelve {
                covers: record.event.severity.max(record.shelf_covers.unwrap_or(Severity::Warning)),
                until: now.wall + shelf(command.length)?,
            },
            Action::Accept => return Err("only a machine's state can be accepted".into()),
        };
        let kind = record.event.alarm;
        Ok(self.operate((device, kind), input, &command.signature(), now))
    }

    /// Begins planned work of this length, or ends it. Gives the alarms that have changed.
    pub fn maintain(
        &mut self,
        device: &str,
        length: Option<Length>,
        signature: &Signature,
        now: Now,
    ) -> Result<Vec<Record>, String> {
        let input = match length {
            Some(_) => Input::Maintain { until: now.wall + shelf(length)? },
            None if self.is_in_maintenance(device) => Input::Unshelve,
            None => return Err(format!("{device} is not in maintenance")),
        };
        let change = |kind: Kind| {
            let alarms = &mut self.alarms[kind as usize];
            let event =
                &mut alarms.entry(device.into()).or_insert_with(|| blank(device, kind)).event;
            if !event.active {
                event.message = if length.is_some() { "in maintenance" } else { "normal" }.into();
            }
            self.operate((device, kind), input, signature, now).cloned()
        };
        Ok(Kind::ALL.into_iter().filter_map(change).collect())
    }

    pub fn is_in_maintenance(&self, device: &str) -> bool {
        Kind::ALL.iter().any(|&kind| self.latest(device, kind).is_some_and(|it| it.maintenance))
    }

    /// Ends a `condition` alarm whose cause is normal from now on. Gives each step.
    pub fn accept(&mut self, device: &str, signature: &Signature, now: Now) -> Vec<Record> {
        let step = |input| self.operate((device, Kind::Condition), input, signature, now).cloned();
        [Input::Acknowledge, Input::Clear].into_iter().filter_map(step).collect()
    }

    /// An event that says that a device has another model, and leaves its alarm as it is.
    pub fn announce_model(
        &mut self,
        device: &str,
        (version, message): (u32, &str),
        signature: &Signature,
        now: Now,
    ) -> Record {
        let standing = self.record(device, Kind::Condition).cloned();
        let event = standing.unwrap_or_else(|| blank(device, Kind::Condition)).event;
        let time = self.dated(device, now.wall);
        Record::of(Event {
            id: self.ids.next(),
            time,
            since: if event.occurrence.is_empty() { time } else { event.since },
            change: Change::Model,
            message: message.into(),
            contributors: Vec::new(),
            model_version: Some(version),
            by: signature.by.clone(),
            reason: signature.reason.clone(),
            ..event
        })
    }

    fn operate(
        &mut self,
        (device, kind): (&str, Kind),
        input: Input,
        Signature { by, reason }: &Signature,
        now: Now,
    ) -> Option<&Record> {
        let time = self.dated(device, now.wall);
        let record =
            self.alarms[kind as usize].get_mut(device)?.apply(input, time, &mut self.ids)?;
        (record.event.by, record.event.reason) = (by.clone(), reason.clone());
        match input {
            Input::Shelve { until, .. } | Input::Maintain { until } => {
                (record.shelf_length, record.shelf_ends) =
                    (Some(until - now.wall), Some(now.steady + (until - now.wall)));
            }
            Input::Clear => record.event.message.insert_str(0, "accepted as normal: "),
            _ => {}
        }
        Some(record)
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
            let signature =
                Signature { by: None, reason: Some("its time on the shelf ran out".into()) };
            self.operate((&device, kind), Input::Unshelve, &signature, now)
                .into_iter()
                .for_each(&mut changed);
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

fn shelf(length: Option<Length>) -> Result<Micros, String> {
    let length = length.map(|it| it.0).filter(|it| (1..=limits::SHELF_DAYS * DAY).contains(it));
    length.ok_or_else(|| format!("shelving needs `for`, of at most {} days", limits::SHELF_DAYS))
}
