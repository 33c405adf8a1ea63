//! The daemon as a Sparkplug B edge node, with one device for each machine.

mod tags;

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    path::PathBuf,
};

use prost::Message;
use serde::Deserialize;
use tokio::sync::{mpsc, watch};
use tracing::warn;

use super::{
    clock::wall_time,
    messages::{Dispatch, Request},
    mqtt::{self, Client, Delivery, Link, Notice, Session, Will},
};
use crate::{
    alarm::Kind,
    config::{Endpoint, Setup},
    decode::sparkplug::{
        Address,
        payload::{BIRTH_SEQUENCE, Metric, MetricValue, Payload, REBIRTH, datatype},
    },
    decode::topic::SPARKPLUG,
    names::tag_name,
    store::Store,
};
use tags::Tags;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Errand {
    NodeBirth,
    Birth(String),
    Alarm(String, Kind),
    Scores(String),
    Death(String),
}

/// A primary host's STATE message.
#[derive(Deserialize)]
struct HostState {
    online: bool,
    timestamp: u64,
}

#[derive(Clone)]
struct Identity {
    group: String,
    node: String,
}

impl Identity {
    fn topic(&self, kind: &str, device: Option<&str>) -> String {
        Address { group: &self.group, kind, node: &self.node, device }.topic()
    }

    fn death(&self, birth_sequence: u8) -> Will {
        let now = wall_time().millis() as u64;
        let payload = Payload {
            timestamp: Some(now),
            metrics: vec![birth_sequence_metric(birth_sequence, now)],
            seq: None,
        };
        Will { topic: self.topic("NDEATH", None), payload: payload.encode_to_vec(), retain: false }
    }
}

fn birth_sequence_metric(number: u8, now: u64) -> Metric {
    Metric::new(BIRTH_SEQUENCE, datatype::INT64, Some(MetricValue::Long(number.into())), now)
}

pub struct EdgeNode {
    identity: Identity,
    host_topic: Option<String>,
    host_seen: u64,
    requests: mpsc::Sender<Request>,
    client: Option<Client>,
    /// Of the next connection, and then of the present one.
    birth_sequence: u8,
    sequence: u8,
    is_born: bool,
    /// Whether the broker has handed that birth back, which shows that it was not denied.
    is_seen: bool,
    link_trouble: String,
    machines: BTreeMap<String, Tags>,
    /// Each is sent with the state of that moment, so none needs to wait twice.
    errands: VecDeque<Errand>,
    waiting: BTreeSet<Errand>,
    /// Kept there so that a dead process's will cannot be taken for its successor's.
    sequence_file: PathBuf,
}

impl EdgeNode {
    pub fn start(
        setup: &Setup,
        endpoint: watch::Receiver<Endpoint>,
        requests: mpsc::Sender<Request>,
        devices: Vec<String>,
        store: &Store,
    ) -> Option<(Self, mpsc::Receiver<Link>)> {
        let identity =
            Identity { group: setup.sparkplug.group.clone()?, node: setup.sparkplug.node.clone()? };
        let sequence_file = setup.state_dir.join("sparkplug-bdseq");
        let last =
            std::fs::read_to_string(&sequence_file).ok().and_then(|text| text.parse::<u8>().ok());
        let birth_sequence = last.map_or(0, |last| last.wrapping_add(1));
        let (mut numbers, dying) =
            ((0..=u8::MAX).cycle().skip(birth_sequence.into()), identity.clone());
        let links =
            mqtt::spawn(endpoint, Session::clean(setup.client_id("sparkplug")), move || {
                numbers.next().map(|number| dying.death(number))
            });
        let mut machines: BTreeMap<String, Tags> =
            devices.into_iter().map(|name| (name, Tags::default())).collect();
        for record in store.alarms().values() {
            machines.entry(record.event.device.clone()).or_default().set_alarm(&record.event);
        }
        let node = Self {
            identity,
            host_topic: setup
                .sparkplug
                .primary_host
                .as_ref()
                .map(|host| format!("{SPARKPLUG}/STATE/{host}")),
            host_seen: 0,
            requests,
            client: None,
            birth_sequence,
            sequence: 0,
            is_born: false,
            is_seen: false,
            link_trouble: String::new(),
            machines,
            errands: VecDeque::new(),
            waiting: BTreeSet::new(),
            sequence_file,
        };
        Some((node, links))
    }

    /// Why SCADA cannot see the node.
    pub fn trouble(&self) -> Option<String> {
        let why = match (&self.client, &self.host_topic) {
            (None, _) => self.link_trouble.clone(),
            (_, Some(host)) if !self.is_born => {
                format!("it waits for its primary host to say on {host} that it is online")
            }
            _ if !self.is_seen => format!(
                "the broker does not pass its birth on; let this user write and read {}",
                self.identity.topic("+", Some("#"))
            ),
            _ => return None,
        };
        Some(format!("the Sparkplug node is not born: {why}"))
    }

    pub fn observe(&mut self, dispatch: &Dispatch) {
        match dispatch {
            Dispatch::Event(record) if record.event.change != crate::alarm::Change::Model => {
                self.machine(&record.event.device).set_alarm(&record.event);
                self.queue(Errand::Alarm(record.event.device.clone(), record.event.alarm));
            }
            Dispatch::Scores(scores) => {
                self.machine(&scores.device).set_scores(scores);
                self.queue(Errand::Scores(scores.device.clone()));
            }
            Dispatch::Device(name, Some(_)) => _ = self.machine(name),
            Dispatch::Device(name, None) if self.machines.remove(name).is_some() => {
                self.queue(Errand::Death(name.clone()))
            }
            _ => {}
        }
    }

    fn machine(&mut self, name: &str) -> &mut Tags {
        if !self.machines.contains_key(name) {
            self.errands.retain(|errand| !matches!(errand, Errand::Death(dead) if dead == name));
            self.waiting.remove(&Errand::Death(name.into()));
            self.queue(Errand::Birth(name.into()));
        }
        self.machines.entry(name.into()).or_default()
    }

    fn queue(&mut self, errand: Errand) {
        if self.is_born && self.waiting.insert(errand.clone()) {
            self.errands.push_back(errand);
        }
    }

    fn be_born(&mut self) {
        self.is_seen = false;
        self.errands = std::iter::once(Errand::NodeBirth)
            .chain(self.machines.keys().cloned().map(Errand::Birth))
            .collect();
        (self.waiting, self.is_born) = (self.errands.iter().cloned().collect(), true);
    }

    pub fn on_link(&mut self, link: Link) {
        match link {
            Link::Up(client) => {
                // A full disk is reported by the store; the number then merely repeats.
                let _ = std::fs::write(&self.sequence_file, self.birth_sequence.to_string());
                let commands = [("NCMD", None), ("DCMD", Some("+")), ("NBIRTH", None)]
                    .map(|(kind, device)| self.identity.topic(kind, device));
                client.subscribe(
                    &commands.into_iter().chain(self.host_topic.clone()).collect::<Vec<_>>(),
                );
                self.client = Some(client);
            }
            Link::Down(why) => {
                self.link_trouble = why;
                self.birth_sequence =
                    self.birth_sequence.wrapping_add(self.client.take().is_some().into());
                self.is_born = false;
            }
            Link::Notice(Notice::Subscribed(granted)) => {
                if granted.contains(&false) {
                    warn!(
                        "the broker does not let the Sparkplug node read its commands or its host's state"
                    );
                }
                if self.host_topic.is_none() {
                    self.be_born();
                }
            }
            Link::Notice(Notice::Message { topic, payload, retained, .. }) => {
                self.on_message(&String::from_utf8_lossy(&topic), &payload, retained)
            }
            // Only NDEATH asks for a PUBACK. A session ends with it, and the next has a new bdSeq.
            Link::Notice(Notice::Acknowledged(..)) => {
                _ = self.client.as_ref().map(Client::disconnect)
            }
            Link::Notice(_) => {}
        }
    }

    fn on_message(&mut self, topic: &str, payload: &[u8], retained: bool) {
        if self.host_topic.as_deref() == Some(topic) {
            // An older time stamp is the will of a session that the host has already replaced.
            let Some(state) = serde_json::from_slice::<HostState>(payload)
                .ok()
                .filter(|state| state.timestamp >= self.host_seen)
            else {
                return;
            };
            let is_new_session =
                std::mem::replace(&mut self.host_seen, state.timestamp) != state.timestamp;
            match state.online {
                true if !self.is_born || is_new_session => self.be_born(),
                false if self.is_born => _ = self.die(),
                _ => {}
            }
            return;
        }
        let (Some(address), Ok(payload), false) =
            (Address::parse(topic), Payload::decode(payload), retained)
        else {
            return;
        };
        if address.kind == "NBIRTH" {
            self.is_seen = true;
            return;
        }
        let named = |tag: &str| self.machines.keys().find(|name| tag_name(name) == tag).cloned();
        let device = address.device.map(|tag| named(tag).unwrap_or_default());
        for metric in &payload.metrics {
            match &device {
                None if self.is_born
                    && metric.name.as_deref() == Some(REBIRTH)
                    && metric.value == Some(MetricValue::Boolean(true)) =>
                {
                    self.be_born()
                }
                None => {}
                Some(device) => {
                    let command = self.machines.get(device).and_then(|tags| tags.command(metric));
                    if command.is_none_or(|command| {
                        self.requests
                            .try_send(Request::Remote(device.to_string(), command))
                            .is_err()
                    }) {
                        warn!(
                            "a Sparkplug write to {} was not carried out",
                            crate::names::excerpt(metric.name())
                        );
                    }
                }
            }
        }
    }

    fn die(&mut self) -> bool {
        let death = self.identity.death(self.birth_sequence);
        std::mem::take(&mut self.is_born)
            && self.client.as_ref().is_some_and(|client| {
                client.publish(death.topic, death.payload, Delivery::Confirmed)
                    && (client.abilities.confirms || client.disconnect())
            })
    }

    pub async fn leave(&mut self, links: &mut mpsc::Receiver<Link>) {
        if self.die() {
            while let Some(link @ Link::Notice(_)) = links.recv().await {
                self.on_link(link);
            }
        }
    }

    pub fn pump(&mut self) {
        let Some(client) = self.client.as_ref().filter(|_| self.is_born) else { return };
        while let Some(errand) = self.errands.front() {
            let now = wall_time().millis() as u64;
            let (kind, device, told): (_, _, &[Kind]) = match errand {
                Errand::NodeBirth => ("NBIRTH", None, &[]),
                Errand::Birth(device) => ("DBIRTH", Some(device), &Kind::ALL),
                Errand::Alarm(device, kind) => ("DDATA", Some(device), std::slice::from_ref(kind)),
                Errand::Scores(device) => ("DDATA", Some(device), &[]),
                Errand::Death(device) => ("DDEATH", Some(device), &[]),
            };
            let tags = device.and_then(|device| self.machines.get_mut(device));
            let metrics = match (errand, &tags) {
                (Errand::NodeBirth, _) => {
                    self.sequence = 0;
                    let rebirth = Metric::new(
                        REBIRTH,
                        datatype::BOOLEAN,
                        Some(MetricValue::Boolean(false)),
                        now,
                    );
                    Some(vec![birth_sequence_metric(self.birth_sequence, now), rebirth])
                }
                (Errand::Death(_), _) => Some(Vec::new()),
                (_, tags) => tags.as_ref().map(|tags| {
                    let alarms = told.iter().flat_map(|kind| tags.alarm_metrics(*kind, now));
                    tags.score_metrics(now).into_iter().chain(alarms).collect()
                }),
            };
            if let Some(metrics) = metrics {
                let payload =
                    Payload { timestamp: Some(now), metrics, seq: Some(self.sequence.into()) };
                let topic =
                    self.identity.topic(kind, device.map(|device| tag_name(device)).as_deref());
                if !client.publish(topic, payload.encode_to_vec(), Delivery::Once) {
                    return;
                }
                self.sequence = self.sequence.wrapping_add(1);
                tags.into_iter()
                    .for_each(|tags| told.iter().for_each(|kind| tags.mark_told(*kind)));
            }
            self.waiting.remove(errand);
            self.errands.pop_front();
        }
    }
}
