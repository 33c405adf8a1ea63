//! What is to go out, most important first: the status, events in order, retained state, scores.

mod connection;
mod shorten;

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use tracing::warn;

use super::{
    mqtt::{Client, Link},
    status::{self, Status},
};
use crate::{
    alarm::State,
    config::Setup,
    store::{AlarmKey, Message, Store},
};
use connection::{Connection, Flight, Item, Outcome};

/// Scores that may wait. Beyond that the oldest go.
const CASUAL_MESSAGES: usize = 32_768;
/// Events that are kept for the day when the broker proves that it passes them on.
const UNPROVEN_EVENTS: usize = 1000;
/// A broker that does not state its limit on packets hangs up on, or drops, one that is over it.
/// After so many such failures, messages are cut to a size that any broker takes.
const SIZE_FAILURES: u32 = 2;
const SAFE_BYTES: usize = 800;

pub struct Outbox {
    setup: Setup,
    connection: Option<Connection>,
    /// The store's outbox has been gone through up to this number.
    sent_until: i64,
    /// Whether samples arrive, and whether alarms are stored.
    wanted: Status,
    told: Option<Status>,
    status_is_due: bool,
    stale_states: BTreeSet<AlarmKey>,
    casual: VecDeque<(String, Vec<u8>)>,
    /// Topics that were refused, and whether each is being tried again.
    refusals: BTreeMap<String, bool>,
    refusal: String,
    refused_states: Vec<AlarmKey>,
    unproven: BTreeMap<i64, Message>,
    size_failures: u32,
    may_subscribe: bool,
    link_trouble: Option<String>,
    pub confirmed: u64,
    pub refused: u64,
    pub casual_dropped: u64,
}

impl Outbox {
    pub fn new(setup: Setup) -> Self {
        Self {
            setup,
            connection: None,
            sent_until: i64::MIN,
            wanted: Status::default(),
            told: None,
            status_is_due: false,
            stale_states: BTreeSet::new(),
            casual: VecDeque::new(),
            refusals: BTreeMap::new(),
            refusal: String::new(),
            refused_states: Vec::new(),
            unproven: BTreeMap::new(),
            size_failures: 0,
            may_subscribe: true,
            link_trouble: None,
            confirmed: 0,
            refused: 0,
            casual_dropped: 0,
        }
    }

    pub fn client(&self) -> Option<&Client> {
        self.connection.as_ref().map(|connection| &connection.client)
    }

    /// Why alarms may not be getting out.
    pub fn trouble(&self) -> Option<String> {
        let prefix = &self.setup.prefix;
        match &self.connection {
            None => self.link_trouble.clone(),
            Some(_) if !self.refusals.is_empty() => Some(format!(
                "the broker refuses our messages ({}); let this user write to {prefix}/#",
                self.refusal
            )),
            Some(connection) => (connection.echoes == Some(false)).then(|| {
                format!(
                    "nothing shows that alarms arrive, as MQTT 3.1.1 hides a refusal; let this user both \
                     write and read {prefix}/events/# and {prefix}/status/#"
                )
            }),
        }
    }

    pub fn set_status(&mut self, status: Status) {
        self.wanted = status;
    }

    /// Tells the status again, and with it what a broker that retains nothing would have retained.
    pub fn beat(&mut self, store: &Store) {
        self.status_is_due = true;
        if self.client().is_some_and(|client| !client.abilities.retains) {
            let open = store.alarms().iter().filter(|(_, it)| it.event.state != State::Normal);
            self.stale_states.extend(open.map(|(key, _)| key.clone()));
        }
    }

    pub fn restate(&mut self, key: AlarmKey) {
        self.stale_states.insert(key);
    }

    pub fn send_casually(&mut self, topic: String, payload: Vec<u8>) {
        if self.casual.len() == CASUAL_MESSAGES {
            self.casual.pop_front();
            self.casual_dropped += 1;
        }
        self.casual.push_back((topic, payload));
    }

    pub fn on_link(&mut self, link: Link, store: &mut Store) {
        match link {
            Link::Up(client) => {
                let (prefix, status) = (&self.setup.prefix, status::topic(&self.setup));
                self.connection =
                    Some(Connection::new(client, prefix, &status, self.may_subscribe));
                // The broker may have lost everything.
                (self.told, self.stale_states) = (None, store.alarms().keys().cloned().collect());
                self.retry();
            }
            Link::Down(why) => {
                if let Some(connection) = self.connection.take() {
                    let is_large = |flight: &Flight| flight.message.payload.len() > SAFE_BYTES;
                    self.size_failures += u32::from(connection.flights().any(is_large));
                    // Some brokers hang up on a subscription that they do not allow.
                    self.may_subscribe = !connection.is_subscribing;
                }
                self.casual_dropped += std::mem::take(&mut self.casual).len() as u64;
                self.link_trouble = Some(why);
            }
            Link::Notice(notice) => {
                let refused = self.connection.as_mut().and_then(|it| it.take(notice));
                refused.into_iter().for_each(|landed| self.land(landed, store));
            }
        }
    }

    fn land(
        &mut self,
        (Flight { item, message, .. }, outcome): (Flight, Outcome),
        store: &mut Store,
    ) {
        let Outcome::Refused(why) = outcome else {
            self.refusals.remove(&message.topic);
            if let Item::Message(number) = item {
                store.delivered(number);
                match outcome {
                    Outcome::Unproven => _ = self.unproven.insert(number, message),
                    _ => self.confirmed += 1,
                }
                if self.unproven.len() > UNPROVEN_EVENTS {
                    self.unproven.pop_first();
                }
            }
            return;
        };
        (self.refused, self.refusal) = (self.refused + 1, why);
        self.size_failures += u32::from(message.payload.len() > SAFE_BYTES);
        self.refused_states.extend(if let Item::State(key) = item { Some(key) } else { None });
        let is_first = self.refusals.is_empty();
        self.refusals.insert(message.topic, false);
        self.trouble().filter(|_| is_first).into_iter().for_each(|why| warn!("{why}"));
    }

    /// Tries again what the broker has refused.
    pub fn retry(&mut self) {
        self.refusals.values_mut().for_each(|is_tried| *is_tried = true);
        self.stale_states.extend(self.refused_states.drain(..));
        self.status_is_due |= self.trouble().is_some();
        self.sent_until = i64::MIN;
    }

    /// Whether the broker has answered for everything that matters.
    pub fn is_idle(&self) -> bool {
        self.connection.as_ref().is_none_or(|connection| connection.flights().next().is_none())
    }

    /// Notes what has arrived.
    pub fn collect(&mut self, store: &mut Store) {
        let doubted = self.connection.as_ref().is_some_and(|it| it.echoes == Some(false));
        while let Some(landed) = self.connection.as_mut().and_then(Connection::land) {
            self.land(landed, store);
        }
        let echoes = self.connection.as_ref().and_then(|connection| connection.echoes);
        if echoes == Some(true) && !self.unproven.is_empty() {
            std::mem::take(&mut self.unproven)
                .into_iter()
                .for_each(|(number, it)| store.put_back(number, it));
            self.stale_states.extend(store.alarms().keys().cloned());
            self.sent_until = i64::MIN;
        } else if echoes == Some(false) && !doubted {
            self.trouble().into_iter().for_each(|why| warn!("{why}"));
        }
        // What has been dropped or forgotten since is refused no longer.
        if store.outbox().is_empty()
            && self.refused_states.is_empty()
            && self.stale_states.is_empty()
            && self.is_idle()
        {
            self.refusals.retain(|topic, _| *topic == status::topic(&self.setup));
        }
    }

    /// Sends what there is room for.
    pub fn pump(&mut self, store: &mut Store) {
        let Some(connection) = &mut self.connection else { return };
        let status =
            Status { online: self.wanted.online && self.refusals.is_empty(), ..self.wanted };
        // Until it has been online, the will of its last connection says all there is to say.
        let has_changed = self.told.map_or(status.online, |told| told != status);
        if (has_changed || self.status_is_due)
            && connection.can_send(&status::topic(&self.setup))
            && connection.send(
                status.message(&self.setup),
                Item::Status,
                status.online.then_some(status::VALID_SECONDS),
            )
        {
            (self.told, self.status_is_due) = (Some(status), false);
        }

        let is_doubted = self.size_failures >= SIZE_FAILURES;
        let fitted = |connection: &Connection, message: &Message| {
            let (room, safe) = (
                connection.room(&message.topic),
                is_doubted.then(|| shorten::to_fit(message, SAFE_BYTES)),
            );
            shorten::to_fit(safe.flatten().as_ref().unwrap_or(message), room)
        };
        while let Some((&number, message)) = store.outbox().range(self.sent_until + 1..).next() {
            let is_under_way =
                connection.flights().any(|flight| flight.item == Item::Message(number));
            if self.refusals.get(&message.topic) != Some(&false) && !is_under_way {
                if !connection.can_send(&message.topic) {
                    return;
                }
                match fitted(connection, message) {
                    Some(message)
                        if connection.send(message.clone(), Item::Message(number), None) => {}
                    Some(_) => return,
                    None => store.drop_message(number),
                }
            }
            self.sent_until = number;
        }
        while let Some(key) = self.stale_states.first() {
            let state = store
                .alarms()
                .get(key)
                .and_then(|it| fitted(connection, &Message::state(&it.event)));
            if state.is_some_and(|state| !connection.send(state, Item::State(key.clone()), None)) {
                return;
            }
            self.stale_states.pop_first();
        }
        if store.outbox().is_empty() && connection.flights().next().is_none() {
            self.size_failures = 0;
        }
        while self
            .casual
            .pop_front_if(|(topic, payload)| connection.send_casually(topic, payload))
            .is_some()
        {}
    }
}
