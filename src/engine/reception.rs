//! What a monitor hears as a whole, and its one `data` alarm: for a group of devices that is out,
//! for devices that it turns away, or for hearing nothing.

use std::collections::BTreeMap;

use super::context::Context;
use crate::{
    alarm::{Cause, Finding, Kind},
    names::{excerpt, list},
    time::{HOUR, MINUTE, Micros},
};

/// The refused names that it keeps. The one heard longest ago makes room for a new one.
const REFUSED_NAMES: usize = 100;
/// A refusal is over when the name has not been heard for this long.
const REFUSAL_LASTS: Micros = HOUR;
/// New refusals are told together, at most this often.
const REFUSAL_SPACING: Micros = MINUTE;

#[derive(Default)]
pub struct Reception {
    /// Of its alarm.
    pub name: String,
    /// Since when it has been listening.
    pub since: Micros,
    pub has_devices: bool,
    /// Why the last message that was no device's was of no use.
    pub complaint: Option<String>,
    /// While a group of devices is out: what they did, and any words on why.
    pub outage: Option<(String, String)>,
    /// That it hears nothing of use.
    pub deafness: Option<Finding>,
    /// When each name was last heard.
    refused: BTreeMap<String, Micros>,
    /// The newest refusal in words, and whether it is yet to be told.
    refusal: (String, bool),
    next_refusal: Micros,
}

impl Reception {
    pub fn new(name: String, since: Micros) -> Self {
        Self { name, since, next_refusal: since, ..Self::default() }
    }

    /// Takes up its standing alarm, which names these beside its own devices.
    pub fn resume(&mut self, others: Vec<&String>, context: &Context<'_>) {
        let Some(event) = context.shared.alarm_table.active(&self.name, Kind::Data) else { return };
        match event.cause {
            Some(Cause::Silent) => {
                self.outage = Some(("went quiet together".into(), String::new()))
            }
            Some(Cause::Refused) => {
                self.refused = others.into_iter().map(|name| (name.clone(), self.since)).collect();
                self.refusal = (event.message.clone(), false);
            }
            _ => {}
        }
    }

    /// Gives whether the alarm should say so now.
    pub fn refuse(&mut self, name: &str, why: &str, context: &mut Context<'_>) -> bool {
        let key = &name[..name.floor_char_boundary(crate::limits::NAME_BYTES)];
        if self.refused.insert(key.into(), context.now.steady).is_none() {
            self.refusal = (format!("{} is not watched: {why}", excerpt(name)), true);
            let oldest = self
                .refused
                .iter()
                .filter(|(name, _)| *name != key)
                .min_by_key(|(_, heard)| **heard);
            if let Some(oldest) =
                oldest.filter(|_| self.refused.len() > REFUSED_NAMES).map(|it| it.0.clone())
            {
                self.refused.remove(&oldest);
            }
        }
        self.review_refusals(context)
    }

    /// Gives whether it had been refused, and was the last.
    pub fn admit(&mut self, name: &str) -> bool {
        self.refused.remove(name).is_some() && self.refused.is_empty()
    }

    /// Gives whether the alarm should be brought up to date.
    pub fn review_refusals(&mut self, context: &mut Context<'_>) -> bool {
        let (now, had_any) = (context.now.steady, !self.refused.is_empty());
        self.refused.retain(|_, heard| now < *heard + REFUSAL_LASTS);
        let Some(oldest) = self.refused.values().min() else { return had_any };
        let is_due = self.refusal.1 && now >= self.next_refusal;
        context.wake_at(if self.refusal.1 && !is_due {
            self.next_refusal
        } else {
            oldest + REFUSAL_LASTS
        });
        is_due
    }

    pub fn tell(&mut self, mut names: Vec<String>, mut is_news: bool, context: &mut Context<'_>) {
        names.sort();
        let mut faults = Vec::new();
        if let Some((what, why)) = &self.outage {
            faults.push((
                Cause::Silent,
                format!("{} devices {what}: {}{why}", names.len(), list(&names)),
            ));
        }
        if !self.refused.is_empty() {
            faults.push((Cause::Refused, self.refusal.0.clone()));
            names.extend(self.refused.keys().cloned());
            is_news |= std::mem::take(&mut self.refusal.1);
            self.next_refusal = context.now.steady + REFUSAL_SPACING;
        }
        let message = faults.iter().map(|fault| fault.1.as_str()).collect::<Vec<_>>().join("; ");
        let finding =
            faults.first().map(|it| Finding { is_news, ..Finding::data(it.0, message, names) });
        context.set_alarm(
            &self.name,
            Kind::Data,
            context.now.wall,
            finding.or(self.deafness.clone()),
        );
    }
}
