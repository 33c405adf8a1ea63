//! The devices that are known, and which monitor each belongs to.

use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::{
    Monitor, Profile,
    context::Context,
    judge::Judge,
    pipeline::Pipeline,
    pulse::{Hearing, Pulse},
};
use crate::{detect::Memory, time::Micros};

/// What is kept of a device across a restart.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Remembered {
    pub monitor: String,
    /// The pause between its bursts.
    pub pace: Micros,
    /// Of the model file that `averages` belong to.
    pub fingerprint: u64,
    /// For each mode.
    pub averages: Vec<Option<Memory>>,
}

pub struct Device {
    pub name: Arc<str>,
    pub monitor: Option<usize>,
    /// Whether it has spoken to that monitor since the configuration was loaded.
    pub claimed: bool,
    pub pulse: Pulse,
    /// Absent without a monitor or a model.
    pub pipeline: Option<Pipeline>,
}

impl Device {
    pub fn profile(&self) -> Option<&Profile> {
        self.pipeline.as_ref().map(|pipeline| &*pipeline.judge.profile)
    }

    /// Puts it under the monitor at `index`, or under none, keeping what can be kept.
    pub fn attach(&mut self, monitor: Option<(usize, &Monitor)>, context: &mut Context<'_>) {
        self.monitor = monitor.map(|(index, _)| index);
        let judge = monitor.and_then(|(_, monitor)| {
            let profile = monitor.profile(&self.name)?.clone();
            Some(Judge::new(self.name.clone(), profile, monitor.scores_every, &context.shared.book))
        });
        self.pipeline = match (self.pipeline.take(), judge) {
            (Some(pipeline), Some(judge)) => Some(pipeline.replace_judge(judge, context)),
            (_, judge) => judge.map(Pipeline::new),
        };
    }

    pub fn remembered(&self, monitors: &[Monitor]) -> Option<Remembered> {
        let judge = &self.pipeline.as_ref().filter(|_| self.pulse.has_spoken)?.judge;
        Some(Remembered {
            monitor: monitors[self.monitor?].key.clone(),
            pace: self.pulse.pace,
            fingerprint: judge.profile.fingerprint,
            averages: judge.condition.memories(),
        })
    }
}

#[derive(Default)]
pub struct Fleet {
    pub devices: Vec<Device>,
    index: HashMap<Arc<str>, usize>,
}

impl Fleet {
    pub fn find(&self, name: &str) -> Option<usize> {
        self.index.get(name).copied()
    }

    /// Those whose silence is being timed.
    pub fn listening(&mut self) -> impl Iterator<Item = &mut Device> {
        self.devices.iter_mut().filter(|device| device.pulse.hearing == Hearing::Listening)
    }

    pub fn add(&mut self, name: &str, steady: Micros) -> usize {
        let name: Arc<str> = name.into();
        self.index.insert(name.clone(), self.devices.len());
        self.devices.push(Device {
            name,
            monitor: None,
            claimed: false,
            pulse: Pulse::new(steady),
            pipeline: None,
        });
        self.devices.len() - 1
    }

    pub fn forget(&mut self, index: usize, by: Option<&str>, context: &mut Context<'_>) {
        let gone = self.devices.swap_remove(index);
        self.index.remove(&gone.name);
        if let Some(moved) = self.devices.get(index) {
            self.index.insert(moved.name.clone(), index);
        }
        context.forget(&gone.name, by);
    }
}
