//! What the daemon's threads say to each other.

use serde::{Deserialize, Serialize};
use tokio::sync::{mpsc, oneshot};

use crate::{
    alarm::{Command, Event, Record, Signature},
    config::{self, Config},
    engine::{Counts, Detail, DeviceState, ModelChange, Remembered, Snapshot},
    notify::Receiver,
    rows::kept::KeptRow,
    time::{Length, Time},
};

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Query {
    Status,
    Command {
        device: String,
        command: Command,
    },
    Forget {
        device: String,
        by: Option<String>,
    },
    Accept {
        device: String,
        occurrence: Option<String>,
        signature: Signature,
    },
    Rollback {
        device: String,
        to: Option<u32>,
        signature: Signature,
    },
    /// Without a length, it ends.
    Maintain {
        device: String,
        length: Option<Length>,
        signature: Signature,
    },
    /// Is answered once the archive has every row so far.
    Flush,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Response {
    Status(Box<Snapshot>),
    /// With the event that it caused, if any.
    Done(Option<Box<Event>>),
    /// With the version that is in force, and what has changed.
    Remodelled(u32, String),
    Refused(String),
}

/// Who is to hear how the work on a model went.
pub enum Asker {
    Local(oneshot::Sender<Response>),
    Broker,
    Learning,
}

/// To the engine's thread.
pub enum Request {
    Query(Query, oneshot::Sender<Response>),
    Detail(String, oneshot::Sender<Option<Detail>>),
    Unwritten(String, oneshot::Sender<Vec<KeptRow>>),
    Metrics(oneshot::Sender<Metrics>),
    /// A command that came through the broker, for a device.
    Remote(String, Command),
    /// The work on a device's model is over.
    Remodelled(String, Box<Result<ModelChange, String>>, Asker),
    Reloaded(Box<Result<Config, config::Error>>),
    Stop,
}

/// Sends a request and waits for its answer. There is none if the daemon is stopping.
pub async fn ask<T>(
    requests: &mpsc::Sender<Request>,
    request: impl FnOnce(oneshot::Sender<T>) -> Request,
) -> Option<T> {
    let (sender, answer) = oneshot::channel();
    requests.send(request(sender)).await.ok()?;
    answer.await.ok()
}

/// From the engine's thread to the publisher's.
pub enum Dispatch {
    Event(Box<Record>),
    Scores(Box<Scores>),
    /// `None` if it is forgotten.
    Device(String, Option<Remembered>),
    /// Takes whatever the broker retains of a device that the store does not know.
    Unretain(String),
    /// A topic and a payload, sent at QoS 0.
    Publish(String, Vec<u8>),
    /// Whether samples can arrive. It is repeated as a heartbeat.
    Listening(bool),
    Receivers(Vec<Receiver>),
    /// To be sent once all before it is committed.
    Answer(oneshot::Sender<Response>, Response),
    Stop,
}

#[derive(Debug, Serialize)]
pub struct Scores {
    #[serde(skip)]
    pub device: String,
    pub time: Time,
    pub t2: f32,
    pub t2_limit: f32,
    pub spe: f32,
    pub spe_limit: f32,
    pub health: f32,
    pub pc: Vec<f32>,
    pub ma: Vec<f32>,
    pub std: Vec<f32>,
}

/// What the publisher lets the rest of the daemon see.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Report {
    pub connected: bool,
    pub broker_trouble: Option<String>,
    pub store_trouble: Option<String>,
    pub node_trouble: Option<String>,
    pub webhook_trouble: Option<String>,
    pub calls_waiting: u64,
    pub calls_dropped: u64,
    pub outbox: u64,
    pub confirmed: u64,
    pub refused: u64,
    pub events_dropped: u64,
    pub scores_dropped: u64,
}

#[derive(Clone, Debug, Default)]
pub struct ArchiveReport {
    pub trouble: Option<String>,
    /// In bytes.
    pub held: u64,
    pub written: u64,
    pub rows_dropped: u64,
}

pub struct Metrics {
    pub archive: ArchiveReport,
    pub counts: Counts,
    pub census: [u64; DeviceState::ALL.len()],
    pub publisher: Report,
    pub listening: bool,
    pub overloaded: bool,
    pub connections: u64,
    pub commands_refused: u64,
    pub reloads_refused: u64,
}
