//! The outgoing connection: events in order, retained state, status and scores.

use std::collections::{BTreeSet, HashMap, VecDeque};

use serde_json::json;
use tracing::warn;

use super::mqtt::{Client, Delivery, Link, Notice, Will};
use crate::{
    config::Setup,
    store::{AlarmKey, Letter, Store},
};

/// Messages sent and not yet confirmed. Below Mosquitto's default limit of 20.
const WINDOW: usize = 16;
/// Scores that may wait. Beyond that the oldest go.
const CASUAL_MESSAGES: usize = 32_768;

enum Item {
    Status,
    Letter(i64),
    State(AlarmKey),
}

struct Connection {
    client: Client,
    /// Handed to the client, and waiting for a packet id.
    queued: VecDeque<Item>,
    unconfirmed: HashMap<u16, Item>,
    /// The outbox has been sent up to this number.
    sent_until: i64,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Status {
    pub online: bool,
    pub durable: bool,
}

pub struct Post {
    setup: Setup,
    connection: Option<Connection>,
    status: Status,
    status_is_stale: bool,
    stale_states: BTreeSet<AlarmKey>,
    casual: VecDeque<(String, Vec<u8>)>,
    refused_states: Vec<AlarmKey>,
    /// Why alarms cannot get out.
    pub trouble: Option<String>,
    pub confirmed: u64,
    pub refused: u64,
    pub casual_dropped: u64,
}

fn status_topic(setup: &Setup) -> String {
    format!("{}/status/{}", setup.prefix, setup.instance)
}

pub fn will(setup: &Setup) -> Will {
    let payload = json!({"online": false, "instance": setup.instance}).to_string().into_bytes();
    Will { topic: status_topic(setup), payload, retain: true }
}

impl Post {
    pub fn new(setup: Setup) -> Self {
        Self {
            setup,
            connection: None,
            status: Status::default(),
            status_is_stale: false,
            stale_states: BTreeSet::new(),
            casual: VecDeque::new(),
            refused_states: Vec::new(),
            trouble: None,
            confirmed: 0,
            refused: 0,
            casual_dropped: 0,
        }
    }

    pub fn client(&self) -> Option<&Client> {
        self.connection.as_ref().map(|connection| &connection.client)
    }

    pub fn set_status(&mut self, status: Status) {
        let was_online = self.status.online;
        self.status_is_stale |=
            std::mem::replace(&mut self.status, status) != status && (status.online || was_online);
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
        match (link, &mut self.connection) {
            (Link::Up(client), _) => {
                self.connection = Some(Connection {
                    client,
                    queued: VecDeque::new(),
                    unconfirmed: HashMap::new(),
                    sent_until: i64::MIN,
                });
                // The broker may have lost everything.
                self.stale_states = store.alarms().keys().cloned().collect();
                (self.status_is_stale, self.trouble) = (self.status.online, None);
            }
            (Link::Down(why), _) => {
                self.casual_dropped += std::mem::take(&mut self.casual).len() as u64;
                (self.connection, self.trouble) = (None, Some(why));
            }
            (Link::Notice(Notice::Sent(packet @ 1..)), Some(connection)) => {
                connection
                    .unconfirmed
                    .extend(connection.queued.pop_front().map(|item| (packet, item)));
            }
            (Link::Notice(Notice::Acknowledged(packet, refusal)), Some(connection)) => {
                match (connection.unconfirmed.remove(&packet), refusal) {
                    (Some(Item::Letter(number)), None) => {
                        store.delivered(number);
                        self.confirmed += 1;
                    }
                    (Some(item), Some(reason)) => {
                        self.refused += 1;
                        self.refused_states.extend(if let Item::State(key) = item {
                            Some(key)
                        } else {
                            None
                        });
                        let why = format!(
                            "the broker refuses our messages ({reason}); let this user write to {}/#",
                            self.setup.prefix
                        );
                        if self.trouble.replace(why.clone()).is_none() {
                            warn!("{why}");
                        }
                    }
                    _ => {}
                }
            }
            (Link::Notice(_), _) => {}
        }
    }

    /// Tries again what the broker has refused. With nothing of that left, the trouble is over.
    pub fn retry(&mut self, store: &Store) {
        let Some(connection) = self.connection.as_mut().filter(|connection| connection.is_idle())
        else {
            return;
        };
        if self.trouble.is_some() {
            if store.outbox().is_empty() && self.refused_states.is_empty() {
                self.trouble = None;
            }
            connection.sent_until = i64::MIN;
            self.stale_states.extend(self.refused_states.drain(..));
            self.status_is_stale = true;
        }
    }

    /// Whether the broker has answered for everything that matters.
    pub fn is_idle(&self) -> bool {
        self.connection.as_ref().is_none_or(Connection::is_idle)
    }

    /// Sends what there is room for, most important first.
    pub fn pump(&mut self, store: &Store) {
        let Some(connection) = &mut self.connection else { return };
        let prefix = &self.setup.prefix;
        if self.status_is_stale {
            let payload = json!({
                "online": self.status.online,
                "instance": self.setup.instance,
                "durable": self.status.durable,
                "version": env!("CARGO_PKG_VERSION"),
                "time": super::wall_time(),
            });
            let letter = Letter {
                topic: format!("status/{}", self.setup.instance),
                payload: payload.to_string(),
                retain: true,
            };
            self.status_is_stale = !connection.send(prefix, &letter, Item::Status);
        }
        for (&number, letter) in store.outbox().range(connection.sent_until + 1..) {
            if !connection.send(prefix, letter, Item::Letter(number)) {
                return;
            }
            connection.sent_until = number;
        }
        while let Some(key) = self.stale_states.first() {
            if store.alarms().get(key).is_some_and(|record| {
                !connection.send(prefix, &Letter::state(&record.event), Item::State(key.clone()))
            }) {
                return;
            }
            self.stale_states.pop_first();
        }
        while self.casual.front().is_some_and(|(topic, payload)| {
            connection.client.publish(topic.clone(), payload.clone(), Delivery::Once)
        }) {
            self.casual.pop_front();
        }
    }
}

impl Connection {
    fn is_idle(&self) -> bool {
        self.queued.is_empty() && self.unconfirmed.is_empty()
    }

    fn send(&mut self, prefix: &str, letter: &Letter, item: Item) -> bool {
        let delivery = if letter.retain { Delivery::Retained } else { Delivery::Confirmed };
        let sent = self.queued.len() + self.unconfirmed.len() < WINDOW
            && self.client.publish(
                format!("{prefix}/{}", letter.topic),
                letter.payload.clone().into_bytes(),
                delivery,
            );
        self.queued.extend(sent.then_some(item));
        sent
    }
}
