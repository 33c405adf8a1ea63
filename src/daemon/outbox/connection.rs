//! One outgoing connection, and what became of each message on it.
//!
//! MQTT 5 says when it refuses a message. 3.1.1 confirms one that it denies, so there an event
//! counts only once it has been read back.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use crate::{
    daemon::mqtt::{Client, Delivery, Notice},
    store::{AlarmKey, Message},
};

/// Messages sent and not yet confirmed. Below Mosquitto's default limit of 20.
const WINDOW: usize = 16;
const ECHO_PATIENCE: Duration = Duration::from_secs(3);
/// Scores go in batches of at most this size, two at a time, so that little is ever ahead of an alarm.
const BATCH_BYTES: usize = 4096;
const BATCH_MESSAGES: usize = 24;

#[derive(Clone, PartialEq)]
pub enum Item {
    Status,
    Message(i64),
    State(AlarmKey),
}

pub enum Outcome {
    Delivered,
    /// The broker took it, and nothing shows that it passed it on.
    Unproven,
    Refused(String),
}

pub struct Flight {
    pub item: Item,
    pub message: Message,
    /// Unknown until it has left. At QoS 0 it has none.
    packet: Option<u16>,
    /// When the broker confirmed it.
    taken: Option<Instant>,
    awaits_echo: bool,
}

pub struct Connection {
    pub client: Client,
    prefix: String,
    status: String,
    flights: VecDeque<Flight>,
    /// For each fence that the broker has yet to pass, whether it ends a batch of scores.
    fences: VecDeque<bool>,
    /// The bytes and messages in the open batch of scores.
    batch: (usize, usize),
    /// Whether the broker hands our messages back, once that is known.
    pub echoes: Option<bool>,
    /// The broker has yet to answer the request to read them back.
    pub is_subscribing: bool,
}

impl Connection {
    /// On 3.1.1 it reads its events and `status` back, if it `may_subscribe`.
    pub fn new(client: Client, prefix: &str, status: &str, may_subscribe: bool) -> Self {
        let filters = [format!("{prefix}/events/+"), format!("{prefix}/{status}")];
        let is_old = !client.abilities.says_why;
        let is_subscribing = is_old && may_subscribe && client.subscribe(&filters);
        Self {
            client,
            prefix: prefix.into(),
            status: format!("{prefix}/{status}"),
            flights: VecDeque::new(),
            fences: VecDeque::new(),
            batch: (0, 0),
            echoes: (is_old && !is_subscribing).then_some(false),
            is_subscribing,
        }
    }

    pub fn flights(&self) -> impl Iterator<Item = &Flight> {
        self.flights.iter()
    }

    /// The most that a payload on this topic may have.
    pub fn room(&self, topic: &str) -> usize {
        const HEADERS: usize = 24;
        self.client.abilities.packet_bytes.saturating_sub(HEADERS + self.prefix.len() + topic.len())
    }

    /// One message at a time is under way on a topic, so that none can overtake a refused one.
    pub fn can_send(&self, topic: &str) -> bool {
        self.flights.len() < WINDOW
            && self.flights.iter().all(|flight| flight.message.topic != topic)
    }

    pub fn send(&mut self, message: Message, item: Item, expiry: Option<u32>) -> bool {
        let delivery =
            if message.retain { Delivery::Retained(expiry) } else { Delivery::Confirmed };
        let topic = format!("{}/{}", self.prefix, message.topic);
        if !self.can_send(&message.topic)
            || !self.client.publish(topic, message.payload.clone().into(), delivery)
        {
            return false;
        }
        if !self.client.abilities.confirms {
            self.fence(false);
        }
        let is_read = item == Item::Status || message.topic.starts_with("events/");
        let awaits_echo = is_read && !self.client.abilities.says_why;
        self.flights.push_back(Flight { item, message, packet: None, taken: None, awaits_echo });
        true
    }

    /// At QoS 0, if there is room.
    pub fn send_casually(&mut self, topic: &str, payload: &[u8]) -> bool {
        if topic.len() + payload.len() > self.room("") {
            return true;
        } else if self.fences.iter().filter(|is_batch| **is_batch).count() >= 2
            || !self.client.publish(topic.into(), payload.into(), Delivery::Once)
        {
            return false;
        }
        self.batch = (self.batch.0 + payload.len(), self.batch.1 + 1);
        if self.batch.0 >= BATCH_BYTES || self.batch.1 >= BATCH_MESSAGES {
            self.batch = (0, 0);
            self.fence(true);
        }
        true
    }

    /// Any broker answers an UNSUBSCRIBE, and only once it has read all before it.
    fn fence(&mut self, is_batch: bool) {
        let is_sent = self.client.unsubscribe(&format!("{}/fence", self.prefix));
        self.fences.extend(is_sent.then_some(is_batch));
    }

    /// Gives the message that this notice refuses, if any.
    pub fn take(&mut self, notice: Notice) -> Option<(Flight, Outcome)> {
        let now = Some(Instant::now());
        match notice {
            Notice::Sent(packet @ 1..) => {
                self.flights.iter_mut().find(|it| it.packet.is_none())?.packet = Some(packet)
            }
            Notice::Acknowledged(packet, refusal) => {
                let at = self
                    .flights
                    .iter()
                    .position(|it| it.packet == Some(packet) && it.taken.is_none())?;
                self.flights[at].taken = now;
                return refusal
                    .and_then(|why| Some((self.flights.remove(at)?, Outcome::Refused(why))));
            }
            Notice::Unsubscribed if !self.fences.pop_front()? => {
                self.flights.iter_mut().find(|flight| flight.taken.is_none())?.taken = now;
            }
            Notice::Subscribed(_) => self.is_subscribing = false,
            Notice::Message { topic, payload, retained: false, .. } => {
                let flight =
                    self.flights.iter_mut().find(|it| it.message.payload.as_bytes() == payload);
                // Other daemons' events come too, but only we write to our status.
                if flight.map(|flight| flight.awaits_echo = false).is_some() || topic == self.status
                {
                    self.echoes = Some(true);
                }
            }
            _ => {}
        }
        None
    }

    /// The oldest message whose outcome is known.
    pub fn land(&mut self) -> Option<(Flight, Outcome)> {
        let outcome = |(at, flight): (usize, &Flight)| {
            let waited = flight.taken?.elapsed() >= ECHO_PATIENCE;
            match self.echoes {
                _ if !flight.awaits_echo => Some((at, Outcome::Delivered)),
                Some(false) => Some((at, Outcome::Unproven)),
                Some(true) => waited
                    .then(|| (at, Outcome::Refused("it confirms them, and passes none on".into()))),
                None => waited.then_some((at, Outcome::Unproven)),
            }
        };
        let (at, outcome) = self.flights.iter().enumerate().find_map(outcome)?;
        if matches!(outcome, Outcome::Unproven) {
            self.echoes = Some(false);
        }
        Some((self.flights.remove(at)?, outcome))
    }
}
