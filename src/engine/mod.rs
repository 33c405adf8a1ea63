//! The one path that a sample takes, live or replayed. Time is an argument, and output a callback.

mod admission;
mod blame;
mod condition;
mod context;
mod fleet;
mod intake;
mod judge;
mod liveness;
mod output;
mod pipeline;
mod plan;
mod profile;
mod pulse;
mod quality;
mod snapshot;

use std::collections::BTreeSet;

pub use fleet::Remembered;
pub use output::{Counts, Loss, Output, Sample, Scored, health};
pub use plan::{Models, Monitor, Plan};
pub use profile::{Mode, Profile, Tuning};
pub use snapshot::{Detail, DeviceStatus, Point, Snapshot, Standing};

use context::{Context, Shared};
use fleet::Fleet;
use liveness::Reception;
use pipeline::Workbench;
use pulse::Hearing;

use crate::{
    alarm::{Book, Command, Event, Finding, Kind},
    decode::Batch,
    time::{Micros, Now},
};

/// Starts the names under which the daemon raises alarms about itself.
pub const SYSTEM_MARK: char = '@';

/// The parts of the daemon that have a `data` alarm of their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Broker,
    Store,
    Load,
}

impl Part {
    pub const NAMES: [&str; 3] = ["broker", "store", "load"];
}

pub struct Engine {
    plan: Plan,
    /// One for each monitor.
    receptions: Vec<Reception>,
    fleet: Fleet,
    shared: Shared,
    batch: Batch,
    bench: Workbench,
    /// When the link to the broker was lost, if it is down.
    link_lost: Option<Micros>,
    next_sweep: Micros,
}

impl Engine {
    pub fn new(
        plan: Plan,
        book: Book,
        remembered: Vec<(String, Remembered)>,
        now: Now,
        out: &mut dyn Output,
    ) -> Self {
        let shared = Shared {
            book,
            counts: Counts::default(),
            scratch: Default::default(),
            picked: Vec::new(),
            masked: Vec::new(),
            keeps_recent: false,
        };
        let mut engine = Self {
            plan: Plan::default(),
            receptions: Vec::new(),
            fleet: Fleet::default(),
            shared,
            batch: Batch::default(),
            bench: Workbench::default(),
            link_lost: None,
            next_sweep: now.steady,
        };
        for (name, kept) in &remembered {
            let index = engine.fleet.add(name, now.steady);
            engine.fleet.devices[index].pulse.has_spoken = true;
            engine.fleet.devices[index].pulse.pace = kept.pace;
        }
        engine.adopt(
            plan,
            remembered.iter().map(|(_, kept)| kept.monitor.clone()).collect(),
            now,
            out,
        );
        for (name, kept) in &remembered {
            let pipeline = engine
                .fleet
                .find(name)
                .and_then(|index| engine.fleet.devices[index].pipeline.as_mut());
            if let Some(pipeline) =
                pipeline.filter(|pipeline| pipeline.judge.profile.fingerprint == kept.fingerprint)
            {
                pipeline.judge.condition.recall(kept.averages.clone());
            }
        }
        engine.resume_crowds();
        engine
    }

    /// Swaps the configuration. Alarms stay as they are, and so does all else that still applies.
    pub fn reconfigure(&mut self, mut plan: Plan, now: Now, out: &mut dyn Output) {
        let key = |monitor: Option<usize>| {
            monitor.map(|index| self.plan.monitors[index].key.clone()).unwrap_or_default()
        };
        let keys = self.fleet.devices.iter().map(|device| key(device.monitor)).collect();
        let inputs = |plan: &Plan| -> BTreeSet<String> {
            plan.monitors
                .iter()
                .flat_map(Monitor::profiles)
                .flat_map(|profile| profile.inputs.clone())
                .collect()
        };
        let wants_more = !inputs(&plan).is_subset(&inputs(&self.plan));
        // A Sparkplug decoder knows aliases that will not be announced again.
        let mut old: Vec<_> =
            self.plan.monitors.drain(..).flat_map(|monitor| monitor.decoders).collect();
        for decoder in plan.monitors.iter_mut().flat_map(|monitor| &mut monitor.decoders) {
            if let Some(index) =
                old.iter().position(|old| old.source().filter() == decoder.source().filter())
            {
                decoder.inherit(old.remove(index), wants_more);
            }
        }
        self.adopt(plan, keys, now, out);
    }

    /// `keys` has the monitor that each device last belonged to.
    fn adopt(&mut self, plan: Plan, mut keys: Vec<String>, now: Now, out: &mut dyn Output) {
        (self.plan, self.bench, self.next_sweep) = (plan, Workbench::default(), now.steady);
        self.shared.keeps_recent = self.plan.keeps_recent;
        self.receptions = self
            .plan
            .monitors
            .iter()
            .map(|_| Reception { since: now.steady, ..Reception::default() })
            .collect();
        let mut expected = Vec::new();
        for monitor in &self.plan.monitors {
            for name in monitor.expected() {
                let index =
                    self.fleet.find(&name).unwrap_or_else(|| self.fleet.add(&name, now.steady));
                keys.resize(self.fleet.devices.len(), String::new());
                keys[index].clone_from(&monitor.key);
                expected.push(index);
            }
        }
        expected.sort_unstable();
        let parts = Part::NAMES.iter().map(|part| self.system_device(part));
        let systems: Vec<String> = parts
            .chain((0..self.plan.monitors.len()).map(|index| self.monitor_device(index)))
            .collect();

        let context = &mut Context { shared: &mut self.shared, out, now };
        for (index, key) in keys.iter().enumerate().rev() {
            let device = &mut self.fleet.devices[index];
            if !device.pulse.has_spoken
                && !device.claimed
                && expected.binary_search(&index).is_err()
                && device.pulse.hearing != Hearing::Unexpected
            {
                self.fleet.forget(index, None, context);
                continue;
            }
            let candidates = self.plan.monitors.iter().enumerate().filter(|(_, monitor)| {
                monitor.key.lines().next() == key.lines().next() && monitor.accepts(&device.name)
            });
            let monitor = candidates.min_by_key(|(_, monitor)| monitor.key != *key);
            device.attach(monitor, context);
            device.claimed = false;
            match (device.pulse.hearing, device.monitor) {
                (Hearing::InCrowd, Some(monitor)) => self.receptions[monitor].crowd = true,
                (Hearing::InCrowd, None) => device.pulse.hearing = Hearing::Listening,
                _ => {}
            }
        }
        let is_stray = |event: &&Event| {
            !systems.contains(&event.device) && self.fleet.find(&event.device).is_none()
        };
        let strays: Vec<String> = context
            .shared
            .book
            .events()
            .filter(is_stray)
            .map(|event| event.device.clone())
            .collect();
        strays.iter().for_each(|name| context.forget(name, None));
    }

    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    pub fn counts(&self) -> &Counts {
        &self.shared.counts
    }

    pub fn book(&self) -> &Book {
        &self.shared.book
    }

    /// What to store of each device that has spoken since `steady`.
    pub fn remember(&self, steady: Micros) -> impl Iterator<Item = (String, Remembered)> {
        let active = self.fleet.devices.iter().filter(move |device| device.pulse.heard >= steady);
        active.filter_map(|device| {
            Some((device.name.to_string(), device.remembered(&self.plan.monitors)?))
        })
    }

    /// Returns the event that the command caused, if it had not been carried out already.
    pub fn command(
        &mut self,
        device: &str,
        command: &Command,
        now: Now,
        out: &mut dyn Output,
    ) -> Result<Option<Event>, String> {
        let Some(record) = self.shared.book.command(device, command, now.wall)? else {
            return Ok(None);
        };
        self.shared.counts.events += 1;
        out.event(record);
        Ok(Some(record.event.clone()))
    }

    pub fn expire_shelves(&mut self, now: Now, out: &mut dyn Output) {
        self.shared.book.expire_shelves(now.wall, |record| {
            self.shared.counts.events += 1;
            out.event(record);
        });
    }

    /// Drops a device and its alarms. It comes back with its next message.
    pub fn forget(
        &mut self,
        device: &str,
        by: Option<&str>,
        now: Now,
        out: &mut dyn Output,
    ) -> Result<(), String> {
        let index =
            self.fleet.find(device).ok_or_else(|| format!("there is no device {device}"))?;
        self.fleet.forget(index, by, &mut Context { shared: &mut self.shared, out, now });
        self.next_sweep = now.steady;
        Ok(())
    }

    /// Raises the alarm of a part of the daemon, or clears it.
    pub fn report(&mut self, part: Part, finding: Option<Finding>, now: Now, out: &mut dyn Output) {
        let name = self.system_device(Part::NAMES[part as usize]);
        Context { shared: &mut self.shared, out, now }.settle(&name, Kind::Data, now.wall, finding);
    }

    fn system_device(&self, part: &str) -> String {
        format!("{SYSTEM_MARK}{}.{part}", self.plan.instance)
    }

    fn monitor_device(&self, monitor: usize) -> String {
        self.system_device(&self.plan.monitors[monitor].name)
    }
}
