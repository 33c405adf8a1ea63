//! Events and commands, as they travel over MQTT.

use serde::{Deserialize, Serialize};

use crate::{
    detect::Severity,
    rows::channel::Diagnosis,
    time::{Length, Time},
};

/// The name of a lifecycle's state in events.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    #[default]
    Normal,
    Unacknowledged,
    Acknowledged,
    Returned,
    Shelved,
}

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// About the machine.
    #[default]
    Condition,
    /// About its sensors, or the way from them.
    Data,
}

impl Kind {
    pub const ALL: [Self; 2] = [Self::Condition, Self::Data];

    pub fn name(self) -> &'static str {
        match self {
            Self::Condition => "condition",
            Self::Data => "data",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Change {
    Raised,
    Escalated,
    /// Still active, for a new reason.
    Updated,
    Cleared,
    Acknowledged,
    Shelved,
    Unshelved,
    Forgotten,
    /// The device has another model. The alarm itself is as it was.
    Model,
}

/// Why a `data` alarm stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Silent,
    NeverSpoke,
    Dead,
    Unreadable,
    BadQuality,
    Frozen,
    UnknownMode,
    NotScored,
    OutOfOrder,
    OutsideContext,
    NoModel,
    Unfit,
    NoMatch,
    Refused,
    Broker,
    Store,
    Overload,
    Notify,
}

impl Cause {
    /// Whether it comes of a state of the machine that the model can learn.
    pub fn is_acceptable(self) -> bool {
        matches!(self, Self::UnknownMode | Self::OutsideContext)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Contributor {
    pub channel: String,
    pub share: f64,
    /// Absent where it was not a number.
    pub value: Option<f64>,
    pub expected: Option<f64>,
    /// What the value gains on the expected one, where it does so steadily.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub growth_per_hour: Option<f64>,
    /// Where in the stroke it lies.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub degrees: Option<i16>,
    /// The fixed limit that it has crossed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limit: Option<f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Component {
    /// From 1.
    pub number: usize,
    pub name: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    pub id: String,
    pub time: Time,
    pub device: String,
    pub alarm: Kind,
    pub active: bool,
    /// The last one, if it is no longer active.
    pub severity: Severity,
    pub state: State,
    pub change: Change,
    /// The id of the event that last asked for attention. Commands must name it.
    pub occurrence: String,
    /// When it became active.
    pub since: Time,
    pub message: String,
    #[serde(default)]
    pub contributors: Vec<Contributor>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub component: Option<Component>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub diagnosis: Option<Diagnosis>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mode: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<Cause>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub channels: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shelved_until: Option<Time>,
    /// Its shelf is for planned work, and no news ends it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub maintenance: bool,
    /// The version that has come into force.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model_version: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

impl Event {
    /// Whether it is a call that no shelf keeps quiet.
    pub fn annunciates(&self) -> bool {
        self.occurrence == self.id && self.state == State::Unacknowledged
    }
}

/// Who did something, and why.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Signature {
    pub by: Option<String>,
    pub reason: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    #[serde(alias = "ack")]
    Acknowledge,
    Shelve,
    Unshelve,
    Accept,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Command {
    pub command: Action,
    pub occurrence: String,
    /// How long to shelve.
    #[serde(default, rename = "for")]
    pub length: Option<Length>,
    #[serde(default)]
    pub by: Option<String>,
    #[serde(default)]
    pub reason: Option<String>,
}

impl Command {
    pub fn signature(&self) -> Signature {
        Signature { by: self.by.clone(), reason: self.reason.clone() }
    }
}
