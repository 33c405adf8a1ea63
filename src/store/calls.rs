//! The calls that wait for each webhook.

use std::collections::{BTreeMap, BTreeSet};

use rusqlite::{Connection, params};

use super::{Error, json};
use crate::{alarm::Event, limits};

#[derive(Default)]
pub struct Calls {
    /// By receiver, oldest first.
    waiting: BTreeMap<String, BTreeMap<i64, Event>>,
    unsaved: BTreeSet<(String, i64)>,
    /// Those pushed out of a full queue.
    pub dropped: u64,
}

impl Calls {
    pub fn of(&self, receiver: &str) -> impl DoubleEndedIterator<Item = (i64, &Event)> + Clone {
        self.waiting.get(receiver).into_iter().flatten().map(|(number, event)| (*number, event))
    }

    pub fn count(&self) -> usize {
        self.waiting.values().map(BTreeMap::len).sum()
    }

    pub(super) fn add(&mut self, receiver: &str, number: i64, event: Event) {
        let own = self.waiting.entry(receiver.into()).or_default();
        own.insert(number, event);
        self.unsaved.insert((receiver.into(), number));
        if let Some((&oldest, _)) =
            own.first_key_value().filter(|_| own.len() > limits::WAITING_CALLS)
        {
            self.remove_until(receiver, oldest);
            self.dropped += 1;
        }
    }

    pub fn remove_until(&mut self, receiver: &str, last: i64) {
        let Some(own) = self.waiting.get_mut(receiver) else { return };
        let gone = own.extract_if(..=last, |_, _| true);
        self.unsaved.extend(gone.map(|(number, _)| (receiver.into(), number)));
    }

    /// Drops the calls of every other receiver.
    pub fn retain(&mut self, keeps: impl Fn(&str) -> bool) {
        let gone: Vec<String> = self.waiting.keys().filter(|name| !keeps(name)).cloned().collect();
        gone.iter().for_each(|name| self.remove_until(name, i64::MAX));
    }

    pub(super) fn has_unsaved(&self) -> bool {
        !self.unsaved.is_empty()
    }

    pub(super) fn mark_saved(&mut self, is_saved: bool) {
        let all =
            self.waiting.iter().flat_map(|(name, own)| own.keys().map(|it| (name.clone(), *it)));
        if is_saved { self.unsaved.clear() } else { self.unsaved.extend(all) }
    }

    /// Gives the highest number.
    pub(super) fn load(&mut self, connection: &Connection) -> Result<i64, Error> {
        let (mut query, mut highest) =
            (connection.prepare("SELECT number, receiver, event FROM calls")?, 0);
        for row in query.query_map([], |row| <(i64, String, String)>::try_from(row))? {
            let (number, receiver, event) = row?;
            if !self.unsaved.contains(&(receiver.clone(), number)) {
                self.waiting
                    .entry(receiver)
                    .or_default()
                    .insert(number, serde_json::from_str(&event)?);
            }
            highest = highest.max(number);
        }
        Ok(highest)
    }

    pub(super) fn write(&self, connection: &Connection) -> Result<(), Error> {
        for (receiver, number) in &self.unsaved {
            match self.waiting.get(receiver).and_then(|own| own.get(number)) {
                Some(event) => connection
                    .prepare_cached("REPLACE INTO calls VALUES (?, ?, ?)")?
                    .execute(params![number, receiver, json(event)])?,
                None => connection
                    .prepare_cached("DELETE FROM calls WHERE number = ?")?
                    .execute([number])?,
            };
        }
        Ok(())
    }
}
