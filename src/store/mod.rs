//! Alarm state, journal and outbox, committed together.
//!
//! Memory holds the truth and SQLite a copy, so a failing disk costs durability and nothing else.

pub mod backup;
mod calls;
mod schema;
pub mod versions;

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    path::{Path, PathBuf},
};

use rusqlite::{Connection, params};

pub use calls::Calls;
pub use schema::Error;

use crate::{
    alarm::{Change, Event, Kind, Record},
    engine::{MonitorKey, Remembered},
    limits,
    names::escape,
    time::Time,
};

pub type AlarmKey = (String, Kind);

/// A message that waits for its PUBACK. The topic lacks the prefix.
#[derive(Clone, Debug, PartialEq)]
pub struct Message {
    pub topic: String,
    pub payload: String,
    pub retain: bool,
}

impl Message {
    /// The retained state of an alarm.
    pub fn state(event: &Event) -> Self {
        let payload = if event.change == Change::Forgotten { String::new() } else { json(event) };
        Self::retained(&event.device, event.alarm, payload)
    }

    fn retained(device: &str, kind: Kind, payload: String) -> Self {
        Self { topic: format!("alarms/{}/{}", escape(device), kind.name()), payload, retain: true }
    }
}

fn json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("these types have no map with other keys than text")
}

/// What the file does not have yet.
#[derive(Default)]
struct Unsaved {
    alarms: BTreeSet<AlarmKey>,
    messages: BTreeSet<i64>,
    devices: BTreeMap<String, Option<String>>,
    journal: VecDeque<(String, String)>,
}

pub struct Store {
    folder: PathBuf,
    connection: Option<Connection>,
    alarms: BTreeMap<AlarmKey, Record>,
    /// Each device's monitor, so that a new file can be told of devices that are silent.
    monitors: BTreeMap<String, MonitorKey>,
    outbox: BTreeMap<i64, Message>,
    next_letter: i64,
    pub calls: Calls,
    unsaved: Unsaved,
    /// Events pushed out of a full outbox, or too large for the broker.
    pub overflowed: u64,
}

pub struct Opened {
    pub store: Store,
    pub devices: Vec<(String, Remembered)>,
    /// Why the earlier state could not be read.
    pub trouble: Option<Error>,
}

impl Store {
    /// Fails only for a store from a later release, which must not be overwritten.
    pub fn open(folder: &Path, now: Time) -> Result<Opened, Error> {
        let empty = || Self {
            folder: folder.into(),
            connection: None,
            alarms: BTreeMap::new(),
            monitors: BTreeMap::new(),
            outbox: BTreeMap::new(),
            next_letter: now.0,
            calls: Calls::default(),
            unsaved: Unsaved::default(),
            overflowed: 0,
        };
        let mut store = empty();
        let mut loaded = schema::open(folder).and_then(|connection| {
            let devices = store.load(&connection)?;
            store.connection = Some(connection);
            Ok(devices)
        });
        if matches!(loaded, Err(Error::Unavailable(_))) && folder.join(schema::FILE).exists() {
            loaded =
                schema::open_on_a_full_disk(folder).and_then(|connection| store.load(&connection));
        }
        match loaded {
            Ok(devices) => Ok(Opened { store, devices, trouble: None }),
            Err(error @ Error::TooNew(_)) => Err(error),
            Err(error) => {
                if matches!(error, Error::Damaged(_)) {
                    schema::set_aside(folder);
                }
                Ok(Opened { store: empty(), devices: Vec::new(), trouble: Some(error) })
            }
        }
    }

    fn load(&mut self, connection: &Connection) -> Result<Vec<(String, Remembered)>, Error> {
        for record in connection
            .prepare("SELECT record FROM alarms")?
            .query_map([], |row| row.get::<_, String>(0))?
        {
            let record: Record = serde_json::from_str(&record?)?;
            self.alarms.insert((record.event.device.clone(), record.event.alarm), record);
        }
        self.load_outbox(connection)?;
        let mut devices = Vec::new();
        for row in connection
            .prepare("SELECT device, remembered FROM devices")?
            .query_map([], |row| Ok((row.get::<_, String>(0)?, row.get::<_, String>(1)?)))?
        {
            let (device, remembered) = row?;
            let remembered: Remembered = serde_json::from_str(&remembered)?;
            self.monitors.insert(device.clone(), remembered.monitor.clone());
            devices.push((device, remembered));
        }
        Ok(devices)
    }

    fn load_outbox(&mut self, connection: &Connection) -> Result<(), Error> {
        let message = |row: &rusqlite::Row<'_>| {
            Ok((
                row.get(0)?,
                Message { topic: row.get(1)?, payload: row.get(2)?, retain: row.get(3)? },
            ))
        };
        for row in connection
            .prepare("SELECT number, topic, payload, retain FROM outbox")?
            .query_map([], message)?
        {
            let (number, message) = row?;
            if !self.unsaved.messages.contains(&number) {
                self.outbox.insert(number, message);
            }
            self.next_letter = self.next_letter.max(number + 1);
        }
        // On a full disk, a store of version 1 is read as it is.
        if schema::version(connection)? > 1 {
            self.next_letter = self.next_letter.max(self.calls.load(connection)? + 1);
        }
        Ok(())
    }

    pub fn alarms(&self) -> &BTreeMap<AlarmKey, Record> {
        &self.alarms
    }

    /// Oldest first.
    pub fn outbox(&self) -> &BTreeMap<i64, Message> {
        &self.outbox
    }

    pub fn record(&mut self, record: Record) {
        let (event, payload) = (&record.event, json(&record.event));
        let key = (event.device.clone(), event.alarm);
        if self.unsaved.journal.len() == limits::JOURNAL_ENTRIES {
            self.unsaved.journal.pop_front();
        }
        self.unsaved.journal.push_back((event.device.clone(), payload.clone()));
        self.post(Message {
            topic: format!("events/{}", escape(&event.device)),
            payload,
            retain: false,
        });
        if event.change == Change::Model {
            return;
        } else if event.change == Change::Forgotten {
            self.post(Message::state(event));
            self.alarms.remove(&key);
        } else {
            self.alarms.insert(key.clone(), record);
        }
        self.unsaved.alarms.insert(key);
    }

    /// Queues a call for a webhook.
    pub fn notify(&mut self, receiver: &str, event: &Event) {
        self.calls.add(receiver, self.next_letter, event.clone());
        self.next_letter += 1;
    }

    fn post(&mut self, message: Message) {
        if let Some((&oldest, _)) =
            self.outbox.first_key_value().filter(|_| self.outbox.len() >= limits::OUTBOX_EVENTS)
        {
            self.drop_message(oldest);
        }
        self.outbox.insert(self.next_letter, message);
        self.unsaved.messages.insert(self.next_letter);
        self.next_letter += 1;
    }

    /// Has the broker drop what it retains of a device.
    pub fn unretain(&mut self, device: &str) {
        Kind::ALL
            .into_iter()
            .for_each(|kind| self.post(Message::retained(device, kind, String::new())));
    }

    /// For a message that was taken for delivered.
    pub fn put_back(&mut self, number: i64, message: Message) {
        self.outbox.insert(number, message);
        self.unsaved.messages.insert(number);
    }

    pub fn drop_message(&mut self, number: i64) {
        self.delivered(number);
        self.overflowed += 1;
    }

    pub fn delivered(&mut self, number: i64) {
        // One that never reached the file needs no deleting.
        if self.outbox.remove(&number).is_some() && !self.unsaved.messages.remove(&number) {
            self.unsaved.messages.insert(number);
        }
    }

    /// `None` forgets the device.
    pub fn remember(&mut self, device: String, remembered: Option<&Remembered>) {
        match remembered {
            Some(remembered) => self.monitors.insert(device.clone(), remembered.monitor.clone()),
            None => self.monitors.remove(&device),
        };
        self.unsaved.devices.insert(device, remembered.map(json));
    }

    pub fn has_unsaved(&self) -> bool {
        let unsaved = &self.unsaved;
        self.connection.is_none()
            || self.calls.has_unsaved()
            || !(unsaved.alarms.is_empty()
                && unsaved.messages.is_empty()
                && unsaved.devices.is_empty())
    }

    /// Writes all changes in one transaction. After a failure they are kept for the next call.
    pub fn commit(&mut self) -> Result<(), Error> {
        let result = self.try_commit();
        if matches!(result, Err(Error::Damaged(_))) {
            self.connection = None;
            schema::set_aside(&self.folder);
        }
        result
    }

    fn try_commit(&mut self) -> Result<(), Error> {
        let kept = self.connection.take().filter(|_| self.folder.join(schema::FILE).exists());
        let is_fresh = kept.is_none();
        let mut connection = kept.map_or_else(|| schema::open(&self.folder), Ok)?;
        if is_fresh {
            self.load_outbox(&connection)?;
            self.unsaved.alarms.extend(self.alarms.keys().cloned());
            self.unsaved.messages.extend(self.outbox.keys());
            self.calls.mark_saved(false);
            for (device, monitor) in &self.monitors {
                let known = || {
                    Some(json(&Remembered { monitor: monitor.clone(), ..Remembered::default() }))
                };
                self.unsaved.devices.entry(device.clone()).or_insert_with(known);
            }
        }
        let written = self.write(&mut connection);
        self.connection = Some(connection);
        written?;
        self.calls.mark_saved(true);
        self.unsaved = Unsaved::default();
        Ok(())
    }

    fn write(&self, connection: &mut Connection) -> Result<(), Error> {
        // Losing anything but an event costs at most a repeat, so only events wait for the flash.
        connection.pragma_update(
            None,
            "synchronous",
            if self.unsaved.journal.is_empty() { "NORMAL" } else { "FULL" },
        )?;
        let transaction = connection.transaction()?;
        let run = |sql: &str, values: &[&dyn rusqlite::ToSql]| {
            transaction.prepare_cached(sql)?.execute(values)
        };
        for key @ (device, kind) in &self.unsaved.alarms {
            match self.alarms.get(key) {
                Some(record) => run(
                    "REPLACE INTO alarms VALUES (?, ?, ?)",
                    params![device, kind.name(), json(record)],
                )?,
                None => run(
                    "DELETE FROM alarms WHERE device = ? AND alarm = ?",
                    params![device, kind.name()],
                )?,
            };
        }
        for number in &self.unsaved.messages {
            match self.outbox.get(number) {
                Some(message) => run(
                    "REPLACE INTO outbox VALUES (?, ?, ?, ?)",
                    params![number, message.topic, message.payload, message.retain],
                )?,
                None => run("DELETE FROM outbox WHERE number = ?", params![number])?,
            };
        }
        for (device, remembered) in &self.unsaved.devices {
            match remembered {
                Some(remembered) => {
                    run("REPLACE INTO devices VALUES (?, ?)", params![device, remembered])?
                }
                None => run("DELETE FROM devices WHERE device = ?", params![device])?,
            };
        }
        self.calls.write(&transaction)?;
        for (device, event) in &self.unsaved.journal {
            run("INSERT INTO journal (device, event) VALUES (?, ?)", params![device, event])?;
        }
        if !self.unsaved.journal.is_empty() {
            run(
                "DELETE FROM journal WHERE number <= (SELECT max(number) FROM journal) - ?",
                params![limits::JOURNAL_ENTRIES as i64],
            )?;
        }
        Ok(transaction.commit()?)
    }
}

/// The last `count` events, oldest first. It works whether or not a daemon is running.
pub fn journal(folder: &Path, device: Option<&str>, count: usize) -> Result<Vec<Event>, Error> {
    let connection = schema::open_to_read(folder)?;
    let mut query = connection.prepare(
        "SELECT event FROM journal WHERE ?1 IS NULL OR device = ?1 ORDER BY number DESC LIMIT ?2",
    )?;
    let rows = query
        .query_map(params![device, count.min(limits::JOURNAL_ENTRIES) as i64], |row| {
            row.get::<_, String>(0)
        })?;
    let mut events = rows
        .map(|event| Ok(serde_json::from_str(&event?)?))
        .collect::<Result<Vec<Event>, Error>>()?;
    events.reverse();
    Ok(events)
}
