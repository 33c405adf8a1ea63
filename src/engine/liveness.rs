//! Silence: of a device, of many at once, and of a monitor that hears nothing.

use super::{Engine, Output, context::Context, fleet::Device, pulse::Hearing};
use crate::{
    alarm::{Cause, Finding, Kind},
    names::list,
    time::{Length, MINUTE, Micros, Now, SECOND},
};

/// This many devices going quiet together have one cause, and get one event.
const CROWD: usize = 5;
const SWEEP_SPACING: Micros = SECOND / 10;
/// How long a device that no monitor claims may stay quiet.
const ORPHAN_STALE: Micros = 10 * MINUTE;

/// What a monitor has heard since the configuration was loaded.
#[derive(Debug, Default)]
pub struct Reception {
    pub since: Micros,
    pub has_devices: bool,
    pub complaint: Option<String>,
    /// Whether its alarm stands for a crowd of silent devices.
    pub crowd: bool,
}

impl Device {
    /// Raises its own `data` alarm for having nothing usable to say.
    fn give_up(&mut self, context: &mut Context<'_>) {
        let quiet = Length(context.now.steady - self.pulse.heard);
        let channels = self.profile().map(|profile| profile.sources()).unwrap_or_default();
        let finding = match self.pulse.complaint.as_deref() {
            Some(complaint) => complaint.clone(),
            None if self.monitor.is_none() => Finding::data(
                Cause::Silent,
                "no monitor hears it any more; if it is gone for good, `offkilter forget` it"
                    .into(),
                channels,
            ),
            None if self
                .pulse
                .murmured
                .is_some_and(|murmured| 2 * (murmured - self.pulse.heard) > quiet.0) =>
            {
                let message = format!(
                    "not watched: its messages have made no sample for {quiet}; check their times"
                );
                Finding::data(Cause::NotScored, message, Vec::new())
            }
            None if self.pulse.has_spoken => {
                Finding::data(Cause::Silent, format!("no data for {quiet}"), channels)
            }
            None => Finding::data(
                Cause::NeverSpoke,
                format!("configured, but not heard from in {quiet}"),
                channels,
            ),
        };
        self.fall_silent(Hearing::Silent, context);
        context.settle(&self.name, Kind::Data, context.now.wall, Some(finding));
    }

    fn fall_silent(&mut self, hearing: Hearing, context: &mut Context<'_>) {
        if let Some(pipeline) = &mut self.pipeline {
            pipeline.interrupt(context);
            pipeline.judge.has_new_row = false;
        }
        (self.pulse.hearing, self.pulse.vouched_for) = (hearing, false);
    }
}

impl Engine {
    /// The steady time at which `tick` next has work.
    pub fn next_deadline(&self) -> Micros {
        self.next_sweep
    }

    /// Does what waiting has made due. Call it only when no message is queued: under a backlog
    /// every device looks silent.
    pub fn tick(&mut self, now: Now, out: &mut dyn Output) {
        if now.steady < self.next_sweep {
            return;
        }
        self.next_sweep = Micros::MAX;
        let context = &mut Context { shared: &mut self.shared, out, now };
        for pipeline in self.fleet.devices.iter_mut().filter_map(|device| device.pipeline.as_mut())
        {
            pipeline.advance(context);
            self.next_sweep = self.next_sweep.min(pipeline.deadline().unwrap_or(Micros::MAX));
        }
        if self.link_lost.is_none() {
            self.check_devices(now, out);
            self.check_monitors(now, out);
        }
        self.next_sweep = self.next_sweep.max(now.steady + SWEEP_SPACING);
    }

    /// While the broker is out of reach, the clocks of silence stand still.
    pub fn set_link(&mut self, up: bool, now: Now, out: &mut dyn Output) {
        if self.link_lost.is_none() == up {
            return;
        }
        let lost = std::mem::replace(&mut self.link_lost, (!up).then_some(now.steady));

        let context = &mut Context { shared: &mut self.shared, out, now };
        for device in self.fleet.listening() {
            if device.pulse.vouched_for {
                device.pulse.heard = now.steady;
            }
            device.pulse.vouched_for = false;

            // A held value must not outlast a death that we could not hear.
            if device.profile().is_some_and(|profile| profile.timing.by_exception) {
                device.fall_silent(Hearing::Listening, context);
            }
        }
        self.excuse(lost.map_or(0, |lost| now.steady - lost), now);
        self.next_sweep = now.steady;
    }

    /// Takes a time in which we were not listening off everybody's silence.
    pub fn excuse(&mut self, deaf: Micros, now: Now) {
        for device in self.fleet.listening() {
            device.pulse.excuse(deaf.min(now.steady - device.pulse.heard));
        }
        for reception in &mut self.receptions {
            reception.since = now.steady.min(reception.since + deaf);
        }
    }

    /// The steady time at which a device counts as silent.
    pub(super) fn deadline(&self, device: &Device) -> Micros {
        let Some(monitor) = device.monitor.map(|monitor| &self.plan.monitors[monitor]) else {
            return device.pulse.heard + ORPHAN_STALE;
        };
        let stale = monitor
            .stale_after
            .unwrap_or_else(|| monitor.stale_after(device.profile()).max(device.pulse.patience()));
        device.pulse.deadline(
            stale,
            device.profile().map_or(0, |profile| profile.timing.gap.0 + profile.timing.wait.0),
        )
    }

    fn check_devices(&mut self, now: Now, out: &mut dyn Output) {
        let monitors = self.plan.monitors.len();
        let (mut overdue, mut fading) =
            (vec![Vec::new(); monitors + 1], vec![Vec::new(); monitors + 1]);
        let (mut crowds, mut expired) = (vec![0; monitors + 1], Vec::new());
        for (index, device) in self.fleet.devices.iter().enumerate() {
            let (group, quiet, deadline) = (
                device.monitor.unwrap_or(monitors),
                now.steady - device.pulse.heard,
                self.deadline(device),
            );
            let forget_after =
                device.monitor.map(|monitor| &self.plan.monitors[monitor]).and_then(|monitor| {
                    monitor
                        .forget_after
                        .filter(|_| monitor.devices.is_empty() && device.pulse.has_spoken)
                });
            match device.pulse.hearing {
                Hearing::Listening if device.pulse.vouched_for => continue,
                _ if forget_after.is_some_and(|after| quiet >= after) => {
                    expired.push(device.name.clone())
                }
                Hearing::Listening if now.steady >= deadline => overdue[group].push(index),
                Hearing::Listening => {
                    fading[group].extend((quiet >= deadline - now.steady).then_some(index));
                    self.next_sweep = self.next_sweep.min(deadline);
                }
                Hearing::InCrowd => crowds[group] += 1,
                Hearing::Silent | Hearing::Unexpected => {}
            }
            self.next_sweep = self
                .next_sweep
                .min(forget_after.map_or(Micros::MAX, |after| device.pulse.heard + after));
        }
        // So many without a monitor mean that it was removed on purpose.
        if overdue[monitors].len() + fading[monitors].len() >= CROWD
            && !overdue[monitors].is_empty()
        {
            expired.extend(
                overdue[monitors]
                    .drain(..)
                    .chain(fading[monitors].drain(..))
                    .map(|index| self.fleet.devices[index].name.clone()),
            );
        }
        for group in 0..=monitors {
            if self.receptions.get(group).is_some_and(|reception| reception.crowd)
                && crowds[group] < CROWD
            {
                self.disperse_crowd(group, now, out);
            }
            self.report_silence(&overdue[group], &fading[group], "went quiet together", now, out);
        }
        for name in expired {
            if let Some(index) = self.fleet.find(&name) {
                self.fleet.forget(index, None, &mut Context { shared: &mut self.shared, out, now });
            }
        }
    }

    /// Raises one alarm for each of `silent`, or one for all if, with `fading`, they are a crowd.
    /// They share a monitor.
    pub(super) fn report_silence(
        &mut self,
        silent: &[usize],
        fading: &[usize],
        what: &str,
        now: Now,
        out: &mut dyn Output,
    ) {
        let Some(&first) = silent.first() else { return };
        let monitor =
            self.fleet.devices[first].monitor.filter(|_| silent.len() + fading.len() >= CROWD);
        let name = monitor.map(|monitor| self.monitor_device(monitor));
        let context = &mut Context { shared: &mut self.shared, out, now };
        let Some((monitor, name)) = monitor.zip(name) else {
            return silent.iter().for_each(|&index| self.fleet.devices[index].give_up(context));
        };

        for &index in silent.iter().chain(fading) {
            self.fleet.devices[index].fall_silent(Hearing::InCrowd, context);
        }
        let crowd = self.fleet.devices.iter().filter(|device| {
            device.monitor == Some(monitor) && device.pulse.hearing == Hearing::InCrowd
        });
        let mut names: Vec<String> = crowd.map(|device| device.name.to_string()).collect();
        names.sort();
        let complaint =
            self.fleet.devices[first].pulse.complaint.as_ref().map(|finding| &finding.message);
        let why = complaint
            .or(self.receptions[monitor].complaint.as_ref())
            .map(|why| format!(" ({why})"))
            .unwrap_or_default();
        let message = format!("{} devices {what}: {}{why}", names.len(), list(&names));
        names.truncate(100);
        context.settle(
            &name,
            Kind::Data,
            now.wall,
            Some(Finding { is_news: true, ..Finding::data(Cause::Silent, message, names) }),
        );
        self.receptions[monitor].crowd = true;
    }

    /// After a restart, a standing alarm about a crowd speaks for all until they speak for themselves.
    pub(super) fn resume_crowds(&mut self) {
        for monitor in 0..self.plan.monitors.len() {
            let book = &self.shared.book;
            if book
                .active(&self.monitor_device(monitor), Kind::Data)
                .is_some_and(|event| event.cause == Some(Cause::Silent))
            {
                let members = self.fleet.devices.iter_mut().filter(|device| {
                    device.monitor == Some(monitor)
                        && book.active(&device.name, Kind::Data).is_none()
                });
                members.for_each(|device| device.pulse.hearing = Hearing::InCrowd);
                self.receptions[monitor].crowd = true;
            }
        }
    }

    /// The common cause is over. Whoever stays away gets time to come back, then their own alarm.
    fn disperse_crowd(&mut self, monitor: usize, now: Now, out: &mut dyn Output) {
        let members =
            self.fleet.devices.iter_mut().filter(|device| device.monitor == Some(monitor));
        for device in members.filter(|device| device.pulse.hearing == Hearing::InCrowd) {
            (device.pulse.hearing, device.pulse.heard) = (Hearing::Listening, now.steady);
        }
        self.receptions[monitor].crowd = false;
        self.next_sweep = now.steady;
        let name = self.monitor_device(monitor);
        Context { shared: &mut self.shared, out, now }.settle(&name, Kind::Data, now.wall, None);
    }

    fn check_monitors(&mut self, now: Now, out: &mut dyn Output) {
        for (index, monitor) in self.plan.monitors.iter().enumerate() {
            let reception = &self.receptions[index];
            let expects_somebody = || {
                self.fleet.devices.iter().any(|device| {
                    device.monitor == Some(index) && device.pulse.hearing != Hearing::Unexpected
                })
            };
            if reception.has_devices || expects_somebody() {
                continue;
            }
            let deadline = reception.since
                + monitor.stale_after(monitor.profiles().first().map(|profile| &***profile));
            if now.steady < deadline {
                self.next_sweep = self.next_sweep.min(deadline);
                continue;
            }
            let topics: Vec<&str> =
                monitor.decoders.iter().map(|decoder| decoder.source().topic.as_str()).collect();
            let finding = match &reception.complaint {
                Some(why) => Finding::data(
                    Cause::Unreadable,
                    format!("nothing usable on {}: {why}", list(&topics)),
                    Vec::new(),
                ),
                None => {
                    let message = format!(
                        "no message on {}; check the topic, and that the broker lets us read it",
                        list(&topics)
                    );
                    Finding::data(Cause::NoMatch, message, Vec::new())
                }
            };
            let name = self.monitor_device(index);
            Context { shared: &mut self.shared, out, now }.settle(
                &name,
                Kind::Data,
                now.wall,
                Some(finding),
            );
        }
    }
}
