//! Which monitor a device belongs to, and which devices are turned away.

use super::{Loss, Monitor, SYSTEM_MARK, context::Context, coverage::State, fleet::Fleet};
use crate::{
    decode::{Batch, Reading},
    limits,
    names::{excerpt, list},
};

/// Names that have sent nothing of use take at most this many places, so that real devices find room.
const ROOM_FOR_JUNK: usize = limits::DEVICES / 2;

/// A device's name, as heard by the monitor with this index.
#[derive(Clone, Copy)]
pub struct Applicant<'a> {
    pub name: &'a str,
    pub monitor: usize,
    /// Whether its message holds something that its model needs.
    pub is_usable: bool,
}

/// Words for it, if none of `readings` is an input of the device's model.
pub fn lacks(monitor: &Monitor, readings: &[Reading], batch: &Batch) -> Option<String> {
    let name = batch.device_of(&readings[0]);
    let inputs = &monitor.profile(name)?.inputs;
    (!readings.iter().any(|reading| inputs.takes(reading, batch))).then(|| {
        let sent = readings.iter().take(20).map(|reading| excerpt(batch.text(reading.channel)));
        let (sent, needed) = (list(&sent.collect::<Vec<_>>()), list(&inputs.sources()));
        format!("{} sends {sent}, but the model needs {needed}", excerpt(name))
    })
}

impl Applicant<'_> {
    fn refusal(&self, fleet: &Fleet, monitors: &[Monitor]) -> Option<String> {
        let name = self.name;
        match fleet.find(name).map(|index| &fleet.devices[index]) {
            Some(device) => device.monitor.filter(|_| device.claimed).map(|owner| {
                let owner = &monitors[owner].name;
                format!("{owner} already watches a device of that name; list `devices` in both")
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
            None if fleet.devices.len() >= limits::DEVICES => {
                Some(format!("there are {} devices already", limits::DEVICES))
            }
            None if !self.is_usable && fleet.devices.len() >= ROOM_FOR_JUNK => Some(format!(
                "it sends nothing usable, and there are {ROOM_FOR_JUNK} devices already"
            )),
            None => None,
        }
    }

    /// The device, if it has spoken to this monitor before.
    #[inline(always)]
    pub fn known(&self, fleet: &mut Fleet) -> Option<usize> {
        fleet.find_speaker(self.name).filter(|&index| {
            fleet.devices[index].claimed && fleet.devices[index].monitor == Some(self.monitor)
        })
    }

    /// The device to hold a retained message's values, of which nothing is expected yet.
    pub fn reserve(
        &self,
        fleet: &mut Fleet,
        monitors: &[Monitor],
        context: &mut Context<'_>,
    ) -> Option<usize> {
        let monitor = &monitors[self.monitor];
        if fleet.find(self.name).is_none()
            && monitor.accepts(self.name)
            && self.refusal(fleet, monitors).is_none()
        {
            let index = fleet.add(self.name, State::Unexpected, context.now.steady);
            fleet.devices[index].attach(Some((self.monitor, monitor)), context);
        }
        fleet.find(self.name).filter(|&index| fleet.devices[index].monitor == Some(self.monitor))
    }

    /// The device, which joins the monitor if it is free to.
    pub fn claim(
        &self,
        fleet: &mut Fleet,
        monitors: &[Monitor],
        context: &mut Context<'_>,
    ) -> Option<usize> {
        let Self { name, monitor, .. } = *self;
        if let Some(index) = self.known(fleet) {
            return Some(index);
        } else if !monitors[monitor].accepts(name) {
            let why = format_args!("{} is not among the monitor's devices", excerpt(name));
            context.lose(Loss::Irrelevant, why);
            return None;
        } else if let Some(why) = self.refusal(fleet, monitors) {
            context
                .lose(Loss::RefusedDevice, format_args!("{} is not watched: {why}", excerpt(name)));
            if fleet.receptions[monitor].refuse(name, &why, context) {
                fleet.tell(monitor, false, context);
            }
            return None;
        }
        let index = fleet
            .find(name)
            .unwrap_or_else(|| fleet.add(name, State::Listening, context.now.steady));
        let device = &mut fleet.devices[index];
        if device.monitor != Some(monitor) {
            device.attach(Some((monitor, &monitors[monitor])), context);
            device.coverage.leave_group(context.now.steady);
            device.stored = None;
        }
        device.claimed = true;
        context.wake_at(device.deadline(monitors));
        let reception = &mut fleet.receptions[monitor];
        reception.deafness = None;
        if reception.admit(name) | !std::mem::replace(&mut reception.has_devices, true) {
            fleet.tell(monitor, false, context);
        }
        Some(index)
    }
}
