//! Puts the known devices under a new configuration.

use super::{
    MonitorKey, Part, Plan, context::Context, coverage::State, fleet::Fleet, reception::Reception,
};
use crate::alarm::Event;

/// `keys` has the monitor that each device last belonged to.
pub fn adopt(fleet: &mut Fleet, plan: &Plan, mut keys: Vec<MonitorKey>, context: &mut Context<'_>) {
    let steady = context.now.steady;
    let names = plan.monitors.iter().map(|monitor| monitor.name.as_str()).chain([Part::NO_MONITOR]);
    fleet.receptions = names.map(|name| Reception::new(plan.system_device(name), steady)).collect();
    fleet.devices.iter_mut().for_each(|device| device.is_configured = false);
    for monitor in &plan.monitors {
        for name in monitor.expected() {
            let index =
                fleet.find(&name).unwrap_or_else(|| fleet.add(&name, State::Listening, steady));
            keys.resize(fleet.devices.len(), MonitorKey::default());
            keys[index].clone_from(&monitor.key);
            fleet.devices[index].is_configured = true;
        }
    }

    for (index, key) in keys.iter().enumerate().rev() {
        let device = &mut fleet.devices[index];
        // It was only ever expected, by a configuration that is gone.
        if device.stored.is_none()
            && !device.is_configured
            && device.coverage.state() != State::Unexpected
        {
            fleet.forget(index, None, context);
            continue;
        }
        let candidates =
            plan.monitors.iter().enumerate().filter(|(_, monitor)| {
                monitor.key.topic == key.topic && monitor.accepts(&device.name)
            });
        device.attach(candidates.min_by_key(|(_, monitor)| monitor.key != *key), context);
        device.claimed = false;
    }

    let parts = Part::NAMES.map(|part| plan.system_device(part));
    let is_stray = |event: &&Event| {
        !parts.contains(&event.device)
            && fleet.receptions.iter().all(|reception| reception.name != event.device)
            && fleet.find(&event.device).is_none()
    };
    let strays =
        context.shared.alarm_table.events().filter(is_stray).map(|event| event.device.clone());
    strays.collect::<Vec<_>>().iter().for_each(|name| context.forget(name, None));
    context.shared.learning_room = plan.learning_values;
    context.wake_at(steady);
}
