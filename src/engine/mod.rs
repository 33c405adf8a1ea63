//! The one path that a sample takes, live or replayed. Time is an argument, and output a callback.

mod admission;
mod adoption;
mod blame;
mod bounds;
mod condition;
mod context;
mod coverage;
mod device;
mod fleet;
mod intake;
mod keeper;
mod learning;
mod output;
mod pipeline;
mod plan;
mod point;
mod profile;
mod quality;
mod reception;
mod remembered;
mod rota;
mod scorer;
mod silence;
mod snapshot;
mod upkeep;

use std::collections::BTreeSet;

pub use keeper::{EPISODE_ROWS, FINE_STEP, LONG_STEP};
pub use output::{Counts, Kept, Loss, Output, Sample, Scored, health};
pub use plan::{Course, Models, Monitor, OwnModel, Plan};
pub use point::{LEVELS, Point, STATISTICS};
pub use profile::{Bound, Mode, Profile, Tuning};
pub use remembered::{MonitorKey, Remembered};
pub use snapshot::{Detail, DeviceState, DeviceStatus, Snapshot, View};
pub use upkeep::{Case, ModelChange, Upkeep};

use context::{Context, Shared};
use coverage::State;
use fleet::Fleet;
use intake::Intake;

use crate::{
    alarm::{AlarmTable, Command, Event, Finding, Kind},
    decode::{Batch, Decoder, Format, Message, sparkplug::Address},
    rows::{frame::Frame, gather::Workbench},
    time::{Micros, Now, SECOND},
};

/// Starts the names under which the daemon raises alarms about itself.
pub const SYSTEM_MARK: char = '@';
const SWEEP_SPACING: Micros = SECOND / 10;

/// The parts of the daemon that have a `data` alarm of their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Broker,
    Store,
    Overload,
    EdgeNode,
    Archive,
    Notify,
}

impl Part {
    /// Stands for the monitor of devices that have none.
    const NO_MONITOR: &str = "no-monitor";
    pub const NAMES: [&str; 7] =
        ["broker", "store", "load", "edge-node", "archive", "notify", Self::NO_MONITOR];
}

pub struct Engine {
    plan: Plan,
    fleet: Fleet,
    shared: Shared,
    batch: Batch,
    bench: Workbench,
    /// When the link to the broker was lost, if it is down.
    link_lost: Option<Micros>,
}

impl Engine {
    pub fn new(
        mut plan: Plan,
        alarm_table: AlarmTable,
        remembered: Vec<(String, Remembered)>,
        now: Now,
        out: &mut dyn Output,
    ) -> Self {
        let (mut fleet, mut shared) = (Fleet::default(), Shared::new(alarm_table));
        shared.own_models = std::mem::take(&mut plan.own_models);
        for (name, kept) in &remembered {
            let index = fleet.add(name, State::Listening, now.steady);
            let device = &mut fleet.devices[index];
            (device.coverage.has_spoken, device.coverage.pace) = (!kept.is_junk, kept.pace);
            device.stored = Some(!kept.is_junk);
            device.learning = kept.learning.map(|it| Box::new(learning::Learning::new(it)));
        }
        let context = &mut Context { shared: &mut shared, out, now };
        let keys = remembered.iter().map(|(_, kept)| kept.monitor.clone()).collect();
        adoption::adopt(&mut fleet, &plan, keys, context);
        fleet.resume_groups(true, context);
        for (name, kept) in remembered {
            let pipeline =
                fleet.find(&name).and_then(|index| fleet.devices[index].pipeline.as_mut());
            if let Some(pipeline) =
                pipeline.filter(|it| it.scorer.profile.fingerprint == kept.fingerprint)
            {
                pipeline.scorer.condition.recall(kept.averages);
            }
        }
        shared.next_sweep = now.steady;
        Self {
            plan,
            fleet,
            shared,
            batch: Batch::default(),
            bench: Workbench::default(),
            link_lost: None,
        }
    }

    /// Swaps the configuration. Alarms stay as they are, and so does all else that still applies.
    pub fn reconfigure(&mut self, mut plan: Plan, now: Now, out: &mut dyn Output) {
        let key = |monitor: Option<usize>| {
            monitor.map(|index| self.plan.monitors[index].key.clone()).unwrap_or_default()
        };
        let keys = self.fleet.devices.iter().map(|device| key(device.monitor)).collect();
        let inputs = |plan: &Plan| -> BTreeSet<String> {
            let profiles = plan.monitors.iter().flat_map(Monitor::profiles);
            profiles.flat_map(|profile| profile.inputs.names.clone()).collect()
        };
        let wants_more = !inputs(&plan).is_subset(&inputs(&self.plan));
        // A Sparkplug decoder knows aliases that will not be announced again.
        let mut old: Vec<_> = self.plan.monitors.drain(..).flat_map(|it| it.decoders).collect();
        for decoder in plan.monitors.iter_mut().flat_map(|monitor| &mut monitor.decoders) {
            if let Some(index) =
                old.iter().position(|old| old.source().filter() == decoder.source().filter())
            {
                decoder.inherit(old.remove(index), wants_more);
            }
        }
        (self.plan, self.bench) = (plan, Workbench::default());
        let context = &mut Context { shared: &mut self.shared, out, now };
        adoption::adopt(&mut self.fleet, &self.plan, keys, context);
        for device in self.fleet.devices.iter_mut().filter(|device| device.monitor.is_none()) {
            device.coverage.vouch(None, now.steady);
        }
        self.fleet.resume_groups(false, context);
    }

    pub fn handle(&mut self, message: Message<'_>, now: Now, out: &mut dyn Output) {
        let Self { plan, fleet, shared, batch, bench, .. } = self;
        shared.counts.messages += 1;
        let (context, mut matched) = (&mut Context { shared, out, now }, false);
        for monitor in 0..if plan.is_own(message.topic) { 0 } else { plan.monitors.len() } {
            let mut decoders = plan.monitors[monitor].decoders.iter_mut().enumerate();
            let Some((index, decoder)) = decoders.find(|it| it.1.matches(message.topic)) else {
                continue;
            };
            let (source, format) = (decoder.source(), decoder.source().format);
            matched = true;
            if source.heeds(message.retained) {
                let decoded = decoder.decode(message, Some(now.wall), batch);
                let sender = (format == Format::Sparkplug).then(|| Address::parse(message.topic));
                let monitors = &plan.monitors;
                let mut intake = Intake { monitors, monitor, fleet, bench, context };
                intake.take(
                    (message, monitors[monitor].decoders[index].source()),
                    sender.flatten(),
                    decoded,
                    batch,
                );
            }
        }
        if message.retained || !matched {
            let loss = if matched { Loss::Retained } else { Loss::Irrelevant };
            context.lose(loss, format_args!("{}", message.topic));
        }
    }

    /// Takes a row of history, in the order of the device's inputs, with the text of its mode.
    pub fn handle_row(
        &mut self,
        (monitor, device): (usize, &str),
        row: (Frame<'_>, &str),
        now: Now,
        out: &mut dyn Output,
    ) {
        let Self { plan, fleet, shared, bench, .. } = self;
        let context = &mut Context { shared, out, now };
        Intake { monitors: &plan.monitors, monitor, fleet, bench, context }.take_row(device, row);
    }

    /// Lets go of every row that still waits, as at the end of a history.
    pub fn finish(&mut self, now: Now, out: &mut dyn Output) {
        let context = &mut Context { shared: &mut self.shared, out, now };
        let pipelines = self.fleet.devices.iter_mut().filter_map(|device| device.pipeline.as_mut());
        pipelines.for_each(|pipeline| pipeline.finish(context));
    }

    /// The steady time at which `tick` next has work.
    pub fn next_deadline(&self) -> Micros {
        self.shared.next_sweep
    }

    /// Does what waiting has made due. Call it only when no message is queued: under a backlog
    /// every device looks silent.
    pub fn tick(&mut self, now: Now, out: &mut dyn Output) {
        if now.steady < self.shared.next_sweep {
            return;
        }
        self.shared.next_sweep = Micros::MAX;
        let context = &mut Context { shared: &mut self.shared, out, now };
        for pipeline in self.fleet.devices.iter_mut().filter_map(|it| it.pipeline.as_mut()) {
            pipeline.advance(context);
            context.wake_at(pipeline.deadline().unwrap_or(Micros::MAX));
        }
        if self.link_lost.is_none() {
            silence::check(&mut self.fleet, &self.plan.monitors, context);
            context.release();
        }
        self.shared.next_sweep = self.shared.next_sweep.max(now.steady + SWEEP_SPACING);
    }

    /// While the broker is out of reach, the clocks of silence stand still.
    pub fn set_link(&mut self, up: bool, now: Now, out: &mut dyn Output) {
        if self.link_lost.is_none() == up {
            return;
        }
        let lost = std::mem::replace(&mut self.link_lost, (!up).then_some(now.steady));
        let context = &mut Context { shared: &mut self.shared, out, now };
        context.wake_at(now.steady);
        if let Some(lost) = lost {
            return self.excuse(now.steady - lost, now);
        }
        self.plan
            .monitors
            .iter_mut()
            .flat_map(|it| &mut it.decoders)
            .for_each(Decoder::note_absence);
        for device in self.fleet.devices.iter_mut().filter(|device| device.coverage.is_heard()) {
            device.coverage.vouch(None, now.steady);
            // A held value must not outlast a death that we could not hear.
            if device.profile().is_some_and(|profile| profile.timing.by_exception) {
                device.break_off(context);
            }
        }
    }

    /// Takes a time in which we were not listening off everybody's silence.
    pub fn excuse(&mut self, deaf: Micros, now: Now) {
        for device in self.fleet.devices.iter_mut().filter(|device| device.coverage.is_heard()) {
            device.coverage.excuse(deaf, now.steady);
        }
        for reception in &mut self.fleet.receptions {
            reception.since = now.steady.min(reception.since + deaf);
        }
    }

    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    pub fn counts(&self) -> &Counts {
        &self.shared.counts
    }

    pub fn alarm_table(&self) -> &AlarmTable {
        &self.shared.alarm_table
    }

    pub fn view(&self) -> View<'_> {
        let (instance, is_connected) = (self.plan.instance.as_str(), self.link_lost.is_none());
        View {
            instance,
            is_connected,
            fleet: &self.fleet,
            alarm_table: &self.shared.alarm_table,
            monitors: &self.plan.monitors,
        }
    }

    pub fn upkeep<'a>(&'a mut self, now: Now, out: &'a mut dyn Output) -> Upkeep<'a> {
        let context = Context { shared: &mut self.shared, out, now };
        Upkeep { fleet: &mut self.fleet, monitors: &self.plan.monitors, context }
    }

    /// What to store of each device that has spoken since `steady`.
    pub fn remember(&self, steady: Micros) -> impl Iterator<Item = (String, Remembered)> {
        let stored = self.fleet.devices.iter().filter(|device| device.stored.is_some());
        let active = stored.filter(move |device| device.coverage.heard() >= steady);
        active.filter_map(|it| Some((it.name.to_string(), it.remembered(&self.plan.monitors)?)))
    }

    /// Takes up one of this daemon's alarms that its store has lost, and the broker has kept.
    pub fn inherit(&mut self, event: Event, now: Now, out: &mut dyn Output) {
        let name = event.device.clone();
        let Some(record) = self.shared.alarm_table.inherit(event) else { return };
        out.event(record);
        let context = &mut Context { shared: &mut self.shared, out, now };
        context.wake_at(now.steady);
        if name.starts_with(SYSTEM_MARK) {
            return self.fleet.resume_groups(false, context);
        }
        let found = self.fleet.find(&name);
        let index = found.unwrap_or_else(|| self.fleet.add(&name, State::Listening, now.steady));
        let device = &mut self.fleet.devices[index];
        (device.pipeline, device.coverage.has_spoken, device.stored) = (None, true, Some(true));
        device.attach(device.monitor.map(|it| (it, &self.plan.monitors[it])), context);
        context.out.appeared(&name, device.remembered(&self.plan.monitors).unwrap_or_default());
    }

    /// Returns the event that the command caused, if it had not been carried out already.
    pub fn command(
        &mut self,
        device: &str,
        command: &Command,
        now: Now,
        out: &mut dyn Output,
    ) -> Result<Option<Event>, String> {
        let Some(record) = self.shared.alarm_table.command(device, command, now)? else {
            return Ok(None);
        };
        self.shared.counts.events += 1;
        out.event(record);
        Ok(Some(record.event.clone()))
    }

    pub fn expire_shelves(&mut self, now: Now, out: &mut dyn Output) {
        self.shared.alarm_table.expire_shelves(now, |record| {
            self.shared.counts.events += 1;
            out.event(record);
        });
    }

    /// Drops a device and its alarms, or all that a monitor's alarm stands for. A device comes
    /// back with its next message.
    pub fn forget(
        &mut self,
        name: &str,
        by: Option<&str>,
        now: Now,
        out: &mut dyn Output,
    ) -> Result<(), String> {
        let reception = self.fleet.receptions.iter().position(|reception| reception.name == name);
        let mut devices = reception.map(|it| self.fleet.group(it)).unwrap_or_default();
        devices.extend(self.fleet.find(name));
        if devices.is_empty() {
            return Err(format!("there is no device {name}"));
        }
        let context = &mut Context { shared: &mut self.shared, out, now };
        devices.into_iter().rev().for_each(|index| self.fleet.forget(index, by, context));
        context.wake_at(now.steady);
        Ok(())
    }

    /// Raises the alarm of a part of the daemon, or clears it.
    pub fn report(&mut self, part: Part, finding: Option<Finding>, now: Now, out: &mut dyn Output) {
        let name = self.plan.system_device(Part::NAMES[part as usize]);
        Context { shared: &mut self.shared, out, now }.set_alarm(
            &name,
            Kind::Data,
            now.wall,
            finding,
        );
    }
}
