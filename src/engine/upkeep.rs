//! What is done to a device in service: planned work, and changes of its model.

use std::sync::Arc;

use super::{Monitor, OwnModel, context::Context, device::Device, fleet::Fleet};
use crate::{
    alarm::{Blamed, Cause, Kind, Record, Signature},
    time::{Length, Time},
};

/// What is known of a device when its state is to be accepted.
pub struct Case {
    pub device: String,
    pub profile: Arc<super::Profile>,
    /// The time of the last call of what stands, and the occurrence of its `condition` alarm.
    pub called: Option<Time>,
    pub occurrence: Option<String>,
    pub blamed: Vec<Blamed>,
}

#[derive(Clone)]
pub struct ModelChange {
    /// `None` goes back to the monitor's file, or to learning.
    pub model: Option<OwnModel>,
    pub version: u32,
    pub message: String,
    pub signature: Signature,
    /// The occurrence of the `condition` alarm that it ends.
    pub accepts: Option<String>,
}

pub struct Upkeep<'a> {
    pub(super) fleet: &'a mut Fleet,
    pub(super) monitors: &'a [Monitor],
    pub(super) context: Context<'a>,
}

impl Upkeep<'_> {
    fn find(&self, name: &str) -> Result<usize, String> {
        self.fleet.find(name).ok_or_else(|| format!("there is no device {name}"))
    }

    /// The fingerprint of the model file that a device's monitor has for it.
    pub fn file(&self, name: &str) -> Result<Option<u64>, String> {
        let monitor = self.fleet.devices[self.find(name)?].monitor;
        let monitor = monitor.ok_or_else(|| format!("no monitor hears {name}"))?;
        Ok(self.monitors[monitor].profile(name).map(|profile| profile.fingerprint))
    }

    /// What accepting a device's state starts from, if `occurrence` is still the current one.
    pub fn case(&self, name: &str, occurrence: Option<&str>) -> Result<Case, String> {
        let (device, alarm_table) =
            (&self.fleet.devices[self.find(name)?], &self.context.shared.alarm_table);
        occurrence.map(|id| alarm_table.occurrence(name, id)).transpose()?;
        let scorer = device.pipeline.as_ref().map(|pipeline| &pipeline.scorer);
        let scorer = scorer.filter(|scorer| !scorer.profile.modes.is_empty());
        let profile = scorer.ok_or_else(|| format!("{name} has no model yet"))?.profile.clone();
        let [condition, data] =
            Kind::ALL.map(|kind| alarm_table.record(name, kind).filter(|it| it.event.active));
        let standing =
            condition.or(data.filter(|it| it.event.cause.is_some_and(Cause::is_acceptable)));
        let blamed = condition.map(Record::blamed).unwrap_or_default();
        if scorer.is_some_and(|scorer| scorer.condition.bounds.any_is_out()) {
            return Err(format!(
                "{name} is beyond a fixed limit, which only the configuration can change"
            ));
        }
        Ok(Case {
            device: name.into(),
            profile,
            called: standing.map(|record| record.called.unwrap_or(record.event.since)),
            occurrence: condition.map(|record| record.event.occurrence.clone()),
            blamed: blamed.into_iter().filter(|blamed| !blamed.is_limit).collect(),
        })
    }

    pub fn change_model(&mut self, name: &str, change: ModelChange) {
        let (context, ModelChange { model, version, message, signature, accepts }) =
            (&mut self.context, change);
        let (shared, now) = (&mut *context.shared, context.now);
        match model {
            Some(model) => _ = shared.own_models.insert(name.into(), model),
            None => _ = shared.own_models.remove(name),
        }
        let mut records =
            vec![shared.alarm_table.announce_model(name, (version, &message), &signature, now)];
        // A call that came meanwhile was not accepted.
        if accepts.is_some_and(|id| shared.alarm_table.occurrence(name, &id).is_ok()) {
            records.extend(shared.alarm_table.accept(name, &signature, now));
        }
        records.iter().for_each(|record| context.publish(record));
        let Some(index) = self.fleet.find(name) else { return };
        let device: &mut Device = &mut self.fleet.devices[index];
        device.attach(device.monitor.map(|it| (it, &self.monitors[it])), context);
        let scorer = device.pipeline.as_mut().map(|pipeline| &mut pipeline.scorer);
        scorer.into_iter().for_each(|scorer| scorer.quality.forget_context());
        device.remembered(self.monitors).into_iter().for_each(|it| context.out.appeared(name, it));
    }

    /// What a device has learned could not be trained on.
    pub fn note_unfit(&mut self, name: &str, why: &str) {
        let Some(device) = self.fleet.find(name).map(|it| &mut self.fleet.devices[it]) else {
            return;
        };
        let course = device.monitor.and_then(|it| self.monitors[it].course.as_ref());
        let Some((learning, course)) = device.learning.as_mut().zip(course) else { return };
        let more = Length(learning.go_on(course));
        if let Some(scorer) = device.pipeline.as_mut().map(|pipeline| &mut pipeline.scorer) {
            scorer
                .quality
                .set_unfit(format!("not watched: {why}; it tries again after {more} more"));
        }
    }

    /// Keeps a device quiet for this long, or ends that.
    pub fn maintain(
        &mut self,
        name: &str,
        length: Option<Length>,
        signature: &Signature,
    ) -> Result<(), String> {
        self.find(name)?;
        let records =
            self.context.shared.alarm_table.maintain(name, length, signature, self.context.now)?;
        records.iter().for_each(|record| self.context.publish(record));
        Ok(())
    }
}
