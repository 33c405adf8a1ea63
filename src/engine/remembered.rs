//! What is kept of a device across a restart.

use serde::{Deserialize, Serialize};

use crate::{
    detect::Memory,
    time::{Micros, Time},
};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Remembered {
    pub monitor: MonitorKey,
    /// None of its messages was of use.
    #[serde(default)]
    pub is_junk: bool,
    /// The pause between its bursts.
    pub pace: Micros,
    /// Of the model file that `averages` belong to.
    pub fingerprint: u64,
    /// For each mode.
    pub averages: Vec<Option<Memory>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub learning: Option<Progress>,
}

/// What a device remembers its monitor by. Unlike a position, that survives editing the file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub struct MonitorKey {
    /// The first of its topics.
    pub topic: String,
    pub model: String,
}

/// The store keeps it as two lines.
impl From<String> for MonitorKey {
    fn from(stored: String) -> Self {
        let (topic, model) = stored.split_once('\n').unwrap_or((&stored, ""));
        Self { topic: topic.into(), model: model.into() }
    }
}

impl From<MonitorKey> for String {
    fn from(MonitorKey { topic, model }: MonitorKey) -> Self {
        format!("{topic}\n{model}")
    }
}

/// Of its learning, in sample time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    pub since: Option<Time>,
    pub(super) covered: Micros,
    /// What is needed beyond the course's length, after data that was unfit.
    pub(super) more: Micros,
}
