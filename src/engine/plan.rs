//! What the engine is to watch.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use super::{MonitorKey, Profile, Tuning};
use crate::{
    decode::{Decoder, sparkplug::Address},
    rows::choices::RowChoices,
    time::{Micros, SECOND},
    train::TrainOptions,
    trained::Trained,
};

/// By default a device is silent after what its model calls a gap, but no sooner than this.
const STALE_AT_LEAST: Micros = 30 * SECOND;

#[derive(Clone)]
pub enum Models {
    Shared(Arc<Profile>),
    ByDevice(BTreeMap<String, Arc<Profile>>),
}

impl Models {
    fn all(&self) -> Vec<&Arc<Profile>> {
        match self {
            Self::Shared(profile) => vec![profile],
            Self::ByDevice(profiles) => profiles.values().collect(),
        }
    }

    pub fn of(&self, device: &str) -> Option<&Arc<Profile>> {
        match self {
            Self::Shared(profile) => Some(profile),
            Self::ByDevice(profiles) => profiles.get(device),
        }
    }
}

/// A model that one device has learned, or that was amended for it.
#[derive(Clone)]
pub struct OwnModel {
    pub trained: Arc<Trained>,
    pub fingerprint: u64,
    /// That of the monitor's model file at the time. Another file takes this model's place.
    pub file: Option<u64>,
}

/// How a monitor's devices learn.
#[derive(Clone, Debug)]
pub struct Course {
    pub length: Micros,
    pub options: TrainOptions,
    pub rows: RowChoices,
}

pub struct Monitor {
    pub name: String,
    pub key: MonitorKey,
    pub decoders: Vec<Decoder>,
    pub models: Models,
    pub tuning: Tuning,
    /// With this, a device that has no model learns one.
    pub course: Option<Course>,
    /// If not empty, these devices are expected, and others are left to other monitors.
    pub devices: Vec<String>,
    /// Whether those devices, or any at all, are missed if they never speak.
    pub expects: bool,
    pub stale_after: Option<Micros>,
    pub scores_every: Micros,
    pub forget_after: Option<Micros>,
}

#[derive(Default)]
pub struct Plan {
    pub instance: String,
    pub monitors: Vec<Monitor>,
    /// The topic prefix, and the Sparkplug group and node, of our own output, which is never input.
    pub own_prefix: String,
    pub own_node: Option<(String, String)>,
    /// The values that the archive has room for, for all the devices that learn.
    pub learning_values: usize,
    /// Those in force when the engine starts.
    pub own_models: HashMap<String, OwnModel>,
}

impl Plan {
    /// The name under which the daemon raises alarms about a part of itself.
    pub(super) fn system_device(&self, part: &str) -> String {
        format!("{}{}.{part}", super::SYSTEM_MARK, self.instance)
    }

    pub(super) fn is_own(&self, topic: &str) -> bool {
        let below =
            topic.strip_prefix(self.own_prefix.as_str()).filter(|_| !self.own_prefix.is_empty());
        let branches = ["/events/", "/alarms/", "/scores/", "/status/", "/commands/", "/refusals/"];
        let is_node = |(group, node): &(String, String)| {
            Address::parse(topic).is_some_and(|at| at.group == group && at.node == node)
        };
        below.is_some_and(|below| branches.iter().any(|branch| below.starts_with(branch)))
            || self.own_node.as_ref().is_some_and(is_node)
    }
}

impl Monitor {
    /// Watches whatever `decoders` yield, with default settings.
    pub fn of(models: Models, decoders: Vec<Decoder>) -> Self {
        Self {
            name: "monitor-1".into(),
            key: MonitorKey::default(),
            decoders,
            tuning: models.all().first().map(|it| it.tuning.clone()).unwrap_or_default(),
            course: None,
            models,
            devices: Vec::new(),
            expects: true,
            stale_after: None,
            scores_every: 0,
            forget_after: None,
        }
    }

    pub fn accepts(&self, device: &str) -> bool {
        self.devices.is_empty() || self.devices.iter().any(|name| name == device)
    }

    pub fn profile(&self, device: &str) -> Option<&Arc<Profile>> {
        self.models.of(device)
    }

    pub fn profiles(&self) -> Vec<&Arc<Profile>> {
        self.models.all()
    }

    /// A device's own model, unless a new file has taken its place, or else the file.
    pub(super) fn in_force(&self, device: &str, own: Option<&OwnModel>) -> Option<Arc<Profile>> {
        let file = self.profile(device);
        let own = own.filter(|own| file.is_none_or(|file| own.file == Some(file.fingerprint)));
        let tuned = |own: &OwnModel| {
            Profile::new(own.trained.clone(), own.fingerprint, self.tuning.clone())
        };
        own.and_then(|own| tuned(own).ok()).map(Arc::new).or(file.cloned())
    }

    /// The devices that should speak, whether or not they ever have.
    pub(super) fn expected(&self) -> Vec<String> {
        let named = self.decoders.iter().filter_map(|decoder| decoder.source().device.clone());
        match &self.models {
            _ if !self.expects => Vec::new(),
            Models::ByDevice(profiles) if self.devices.is_empty() => {
                named.chain(profiles.keys().cloned()).collect()
            }
            _ => named.chain(self.devices.iter().cloned()).collect(),
        }
    }

    pub(super) fn stale_after(&self, gap: Option<Micros>) -> Micros {
        self.stale_after.unwrap_or(gap.unwrap_or(0).max(STALE_AT_LEAST))
    }
}
