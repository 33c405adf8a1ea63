//! Which monitor a device belongs to, and which devices are turned away.

use super::{Engine, Loss, Output, SYSTEM_MARK, context::Context, intake::Route, pulse::Hearing};
use crate::{
    alarm::{Cause, Finding, Kind},
    decode::{Batch, Reading},
    limits,
    names::{excerpt, list},
    time::Now,
};

impl Engine {
    /// Words for it, if none of `readings` is an input of the device's model.
    pub(super) fn lacks(
        &self,
        monitor: usize,
        readings: &[Reading],
        batch: &Batch,
    ) -> Option<String> {
        let name = batch.device_of(&readings[0]);
        let profile = self.plan.monitors[monitor].profile(name)?;
        let is_input = |reading: &Reading| {
            let element = format!("{}.", batch.text(reading.channel));
            let is_array = matches!(reading.value, crate::decode::Value::Array(_));
            profile.by_name.contains_key(batch.bytes(reading.channel))
                || (is_array && profile.inputs.iter().any(|input| input.starts_with(&element)))
        };
        (!readings.iter().any(is_input)).then(|| {
            let sent: Vec<String> = readings
                .iter()
                .take(20)
                .map(|reading| excerpt(batch.text(reading.channel)))
                .collect();
            format!(
                "{} sends {}, but the model needs {}",
                excerpt(name),
                list(&sent),
                list(&profile.sources())
            )
        })
    }

    /// Finds or makes the device of `readings`, which has not yet spoken to this monitor.
    pub(super) fn admit(
        &mut self,
        route: Route<'_>,
        readings: &[Reading],
        batch: &Batch,
        now: Now,
        out: &mut dyn Output,
    ) -> Option<usize> {
        let name = batch.device_of(&readings[0]);
        let topic_names_it = self.plan.monitors[route.monitor]
            .decoders
            .iter()
            .any(|decoder| decoder.source().topic.names_device());
        // A gateway's topic also carries equipment of other kinds, which is nobody's fault.
        if !topic_names_it
            && self
                .fleet
                .find(name)
                .is_none_or(|index| self.fleet.devices[index].monitor != Some(route.monitor))
            && let Some(why) = self.lacks(route.monitor, readings, batch)
        {
            Context { shared: &mut self.shared, out, now }
                .lose(Loss::Irrelevant, format_args!("{why}"));
            self.receptions[route.monitor].complaint = Some(why);
            return None;
        }
        if !route.message.retained {
            return self.claim(route.monitor, name, now, out);
        }
        let monitor = &self.plan.monitors[route.monitor];
        if self.fleet.find(name).is_none() && monitor.accepts(name) && self.refusal(name).is_none()
        {
            let index = self.fleet.add(name, now.steady);
            self.fleet.devices[index].pulse.hearing = Hearing::Unexpected;
            self.fleet.devices[index].attach(
                Some((route.monitor, monitor)),
                &mut Context { shared: &mut self.shared, out, now },
            );
        }
        self.fleet
            .find(name)
            .filter(|&index| self.fleet.devices[index].monitor == Some(route.monitor))
    }

    fn refusal(&self, name: &str) -> Option<String> {
        match self.fleet.find(name).map(|index| &self.fleet.devices[index]) {
            Some(device) => device.monitor.filter(|_| device.claimed).map(|owner| {
                format!(
                    "{} already watches a device of that name; list `devices` in both",
                    self.plan.monitors[owner].name
                )
            }),
            None if name.is_empty()
                || name.len() > limits::NAME_BYTES
                || name.starts_with(SYSTEM_MARK) =>
            {
                Some(format!(
                    "a name has 1 to {} bytes and does not start with {SYSTEM_MARK}",
                    limits::NAME_BYTES
                ))
            }
            None if self.fleet.devices.len() >= limits::DEVICES => {
                Some(format!("there are {} devices already", limits::DEVICES))
            }
            None => None,
        }
    }

    /// The device of that name under `monitor`, which it joins if it is free to.
    pub(super) fn claim(
        &mut self,
        monitor: usize,
        name: &str,
        now: Now,
        out: &mut dyn Output,
    ) -> Option<usize> {
        let found = self.fleet.find(name);
        if found.is_some_and(|index| {
            self.fleet.devices[index].claimed && self.fleet.devices[index].monitor == Some(monitor)
        }) {
            return found;
        }
        let (refusal, system) = (self.refusal(name), self.monitor_device(monitor));
        let context = &mut Context { shared: &mut self.shared, out, now };
        if !self.plan.monitors[monitor].accepts(name) {
            context.lose(
                Loss::Irrelevant,
                format_args!("{} is not among the monitor's devices", excerpt(name)),
            );
            return None;
        }
        if let Some(why) = refusal {
            let message = format!("{} is not watched: {why}", excerpt(name));
            context.lose(Loss::RefusedDevice, format_args!("{message}"));
            if !self.receptions[monitor].crowd {
                context.settle(
                    &system,
                    Kind::Data,
                    now.wall,
                    Some(Finding::data(Cause::Refused, message, Vec::new())),
                );
            }
            return None;
        }
        let index = found.unwrap_or_else(|| self.fleet.add(name, now.steady));
        let device = &mut self.fleet.devices[index];
        let moved = device.monitor != Some(monitor);
        if moved {
            device.attach(Some((monitor, &self.plan.monitors[monitor])), context);
        }
        if moved || !device.pulse.has_spoken {
            context.out.appeared(name, &self.plan.monitors[monitor].key);
        }
        device.claimed = true;
        let reception = &mut self.receptions[monitor];
        if !std::mem::replace(&mut reception.has_devices, true) && !reception.crowd {
            context.settle(&system, Kind::Data, now.wall, None);
        }
        self.next_sweep = self.next_sweep.min(self.deadline(&self.fleet.devices[index]));
        Some(index)
    }
}
