//! What waiting makes due: the silence of a device, of a group, of a node and of a monitor.

use super::{
    Monitor,
    context::Context,
    coverage::State,
    device::Device,
    fleet::{Fleet, GROUP},
};
use crate::{
    alarm::{Cause, Finding},
    names::list,
    time::{HOUR, Length, MINUTE, Micros},
};

/// A Sparkplug node may be quiet for this long. Halfway, it is asked for its births.
const NODE_STALE: Micros = 20 * MINUTE;
/// A name that never sent anything of use is forgotten when it has been quiet for this long.
const JUNK_LASTS: Micros = HOUR;

pub fn check(fleet: &mut Fleet, monitors: &[Monitor], context: &mut Context<'_>) {
    forget_expired(fleet, monitors, context);
    check_nodes(fleet, context);
    check_devices(fleet, monitors, context);
    for (reception, monitor) in monitors.iter().enumerate() {
        let is_deaf = check_hearing(fleet, reception, monitor, context);
        if fleet.receptions[reception].review_refusals(context) || is_deaf {
            fleet.tell(reception, false, context);
        }
    }
}

fn expiry(device: &Device, monitors: &[Monitor]) -> Option<Micros> {
    let (coverage, monitor) = (&device.coverage, device.monitor.map(|it| &monitors[it]));
    match coverage.state() {
        State::VouchedFor(_) => None,
        _ if coverage.has_spoken => {
            Some(coverage.heard() + monitor.filter(|it| it.devices.is_empty())?.forget_after?)
        }
        State::Unexpected => None,
        _ => (!device.is_configured).then_some(coverage.last_message + JUNK_LASTS),
    }
}

fn forget_expired(fleet: &mut Fleet, monitors: &[Monitor], context: &mut Context<'_>) {
    for index in (0..fleet.devices.len()).rev() {
        match expiry(&fleet.devices[index], monitors) {
            Some(expiry) if expiry <= context.now.steady => fleet.forget(index, None, context),
            expiry => context.wake_at(expiry.unwrap_or(Micros::MAX)),
        }
    }
}

/// A node that hangs keeps its connection, so its death is never announced.
fn check_nodes(Fleet { nodes, devices, .. }: &mut Fleet, context: &mut Context<'_>) {
    let now = context.now.steady;
    nodes.retain(|&key, node| {
        if now >= node.heard + NODE_STALE / 2 && !std::mem::replace(&mut node.was_asked, true) {
            context.out.doubts_node(&node.name);
        }
        if now < node.heard + NODE_STALE {
            context.wake_at(node.heard + if node.was_asked { NODE_STALE } else { NODE_STALE / 2 });
            return true;
        }
        let why = format!(
            "its edge node has sent nothing for {}, and may hang; if it is only quiet, set \
             `request_rebirth = true` under [sparkplug], or a longer `stale_after`",
            Length(NODE_STALE)
        );
        for device in devices.iter_mut().filter(|it| it.coverage.state() == State::VouchedFor(key))
        {
            device.coverage.complaint =
                Some(Box::new(Finding::data(Cause::Silent, why.clone(), device.sources())));
            device.coverage.vouch(None, node.heard);
        }
        false
    });
}

fn check_devices(fleet: &mut Fleet, monitors: &[Monitor], context: &mut Context<'_>) {
    let (now, groups) = (context.now.steady, fleet.receptions.len());
    let [mut overdue, mut fading, mut members] = [(); 3].map(|()| vec![Vec::new(); groups]);
    for (index, device) in fleet.devices.iter().enumerate() {
        let (group, deadline) = (fleet.reception_of(device), device.deadline(monitors));
        match device.coverage.state() {
            State::Listening if now >= deadline => overdue[group].push(index),
            State::Listening => {
                fading[group]
                    .extend((now - device.coverage.heard() >= deadline - now).then_some(index));
                context.wake_at(deadline);
            }
            State::InGroup => members[group].push(index),
            State::VouchedFor(_) | State::Silent | State::Unexpected => {}
        }
    }
    for group in 0..groups {
        // The common cause is over. Whoever stays away gets time to come back, then their own alarm.
        if fleet.receptions[group].outage.take_if(|_| members[group].len() < GROUP).is_some() {
            members[group].iter().for_each(|&index| fleet.devices[index].coverage.leave_group(now));
            fleet.tell(group, false, context);
            context.wake_at(now);
        }
        let what = match group < monitors.len() {
            true => "went quiet together",
            false => {
                "are heard by no monitor any more (`offkilter forget` this name if they are gone for good)"
            }
        };
        fleet.give_up(&overdue[group], &fading[group], what, context);
    }
}

/// Gives whether the monitor has just been found to hear nothing.
fn check_hearing(
    fleet: &mut Fleet,
    index: usize,
    monitor: &Monitor,
    context: &mut Context<'_>,
) -> bool {
    let is_expected =
        |it: &Device| it.monitor == Some(index) && it.coverage.state() != State::Unexpected;
    let reception = &mut fleet.receptions[index];
    if reception.has_devices || !monitor.expects || fleet.devices.iter().any(is_expected) {
        return false;
    }
    let deadline =
        reception.since + monitor.stale_after(monitor.profiles().first().map(|it| it.timing.gap.0));
    if context.now.steady < deadline {
        context.wake_at(deadline);
        return false;
    }
    let topics =
        list(&Vec::from_iter(monitor.decoders.iter().map(|it| it.source().topic.as_str())));
    let (cause, message) = match &reception.complaint {
        Some(why) => (Cause::Unreadable, format!("nothing usable on {topics}: {why}")),
        None => (
            Cause::NoMatch,
            format!("no message on {topics}; check the topic, and that the broker lets us read it"),
        ),
    };
    let before = reception.deafness.replace(Finding::data(cause, message, Vec::new()));
    before.is_none_or(|before| before.cause != Some(cause))
}
