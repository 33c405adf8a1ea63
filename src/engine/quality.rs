//! What is wrong with the data in a device's frames.

use super::Profile;
use crate::{
    alarm::{Cause, Event, Finding},
    names::list,
    time::{Length, Micros},
};

/// A channel is bad after this many missing values running, and good again after as many present.
const ROWS_TO_CHANGE: u8 = 5;
/// Rows beyond the lag window that may go unscored before that is a fault.
pub const UNSCORED_ROWS: u32 = 20;

#[derive(Clone, Copy, Debug, Default)]
struct ChannelQuality {
    bad: bool,
    /// Rows running that speak against `bad`.
    contrary: u8,
}

#[derive(Debug, Default)]
pub struct Quality {
    /// Empty while every channel is good.
    channels: Vec<ChannelQuality>,
    frozen: Vec<usize>,
    /// Channels that stood frozen before a restart, with the value that they must move from.
    inherited: Vec<(usize, Option<f64>)>,
    lost_run_channel: Option<usize>,
    unknown_mode: Option<String>,
    /// The step between samples, while that or something else keeps them from being scored.
    not_scored: Option<Micros>,
    /// In words, and the channels.
    outside_context: Option<(String, Vec<String>)>,
    /// Whether `finding` may have changed.
    pub changed: bool,
}

pub fn bad_quality(channels: &[String]) -> String {
    format!("missing or of bad quality: {}", list(channels))
}

impl Quality {
    /// Starts from the `data` alarm that stands, so that only good data clears it.
    pub fn new(profile: &Profile, standing: Option<&Event>) -> Self {
        let mut quality = Self { changed: standing.is_some(), ..Self::default() };
        let Some(event) = standing else { return quality };
        let named =
            |slot: &usize| event.channels.iter().any(|name| name == profile.source_of(*slot));
        let slots = 0..profile.inputs.len();
        match event.cause {
            Some(Cause::BadQuality) => {
                quality.channels =
                    slots.map(|slot| ChannelQuality { bad: named(&slot), contrary: 0 }).collect()
            }
            Some(Cause::Frozen) => {
                quality.inherited = slots.filter(named).map(|slot| (slot, None)).collect()
            }
            Some(Cause::NotScored) => quality.not_scored = Some(0),
            Some(Cause::OutsideContext) => {
                quality.outside_context = Some((event.message.clone(), event.channels.clone()))
            }
            _ => {}
        }
        quality
    }

    pub fn observe(&mut self, values: &[f64]) {
        if !self.inherited.is_empty() {
            let before = self.inherited.len();
            self.inherited.retain_mut(|(slot, stuck)| {
                values[*slot].is_nan() || *stuck.get_or_insert(values[*slot]) == values[*slot]
            });
            self.changed |= self.inherited.len() < before;
        }
        if self.channels.is_empty()
            && !values.iter().fold(false, |missing, value| missing | value.is_nan())
        {
            return;
        }
        self.channels.resize(values.len(), ChannelQuality::default());
        for (channel, value) in self.channels.iter_mut().zip(values) {
            channel.contrary = if value.is_nan() == channel.bad { 0 } else { channel.contrary + 1 };
            if channel.contrary == ROWS_TO_CHANGE {
                *channel = ChannelQuality { bad: !channel.bad, contrary: 0 };
                self.changed = true;
            }
        }
        if self.channels.iter().all(|channel| !channel.bad && channel.contrary == 0) {
            self.channels.clear();
        }
    }

    pub fn set_frozen(&mut self, count: usize, slots: impl FnOnce() -> Vec<usize>) {
        if count != self.frozen.len() {
            (self.frozen, self.changed) = (slots(), true);
        }
    }

    pub fn set_lost_run_channel(&mut self, slot: Option<usize>) {
        self.changed |= std::mem::replace(&mut self.lost_run_channel, slot) != slot;
    }

    pub fn set_unknown_mode(&mut self, name: Option<String>) {
        self.changed |= name != self.unknown_mode;
        self.unknown_mode = name;
    }

    pub fn set_not_scored(&mut self, step: Option<Micros>) {
        self.changed |= step.is_some() != self.not_scored.is_some();
        self.not_scored = step;
    }

    pub fn is_outside_context(&self) -> bool {
        self.outside_context.is_some()
    }

    pub fn set_outside_context(&mut self, is: bool, tell: impl FnOnce() -> (String, Vec<String>)) {
        if is != self.is_outside_context() {
            (self.outside_context, self.changed) = (is.then(tell), true);
        }
    }

    pub fn finding(&self, profile: &Profile) -> Option<Finding> {
        let bad =
            profile.sources_of((0..self.channels.len()).filter(|&slot| self.channels[slot].bad));
        let mut frozen: Vec<usize> = self
            .frozen
            .iter()
            .copied()
            .chain(self.lost_run_channel)
            .chain(self.inherited.iter().map(|(slot, _)| *slot))
            .collect();
        frozen.sort_unstable();
        frozen.dedup();
        let mut frozen = profile.sources_of(frozen);
        frozen.retain(|name| !bad.contains(name));

        let mut faults: Vec<(Cause, String, Vec<String>)> = Vec::new();
        if let (Some(name), Some(mode)) = (&self.unknown_mode, &profile.operation.mode) {
            let known: Vec<&str> =
                profile.modes.iter().filter_map(|mode| mode.name.as_deref()).collect();
            let message = format!(
                "not watched: there is no model for {} {name}, only for {}",
                mode.channel,
                list(&known)
            );
            faults.push((Cause::UnknownMode, message, vec![mode.channel.clone()]));
        }
        if !bad.is_empty() {
            faults.push((Cause::BadQuality, bad_quality(&bad), bad));
        }
        if !frozen.is_empty() {
            faults.push((
                Cause::Frozen,
                format!("frozen or no longer reported: {}", list(&frozen)),
                frozen,
            ));
        }
        if let Some(step) = self.not_scored {
            let message = match step > profile.timing.gap.0 {
                true => format!(
                    "not watched: samples are {} apart, and the model needs one every {}",
                    Length(step),
                    profile.timing.period
                ),
                false => "not watched: too much data is missing, or its times jump".into(),
            };
            faults.push((Cause::NotScored, message, Vec::new()));
        }
        if let Some((message, channels)) = self.outside_context.clone() {
            faults.push((Cause::OutsideContext, message, channels));
        }
        let message = faults.iter().map(|fault| fault.1.as_str()).collect::<Vec<_>>().join("; ");
        let cause = faults.first()?.0;
        Some(Finding::data(cause, message, faults.into_iter().flat_map(|fault| fault.2).collect()))
    }
}
