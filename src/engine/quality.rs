//! What is wrong with the data in a device's frames.

use super::Profile;
use crate::{
    alarm::{Cause, Event, Finding},
    names::list,
    rows::frame::has_missing,
    time::{Length, Micros},
};

/// A channel is bad after this many missing values running, and good again after as many present.
const ROWS_TO_CHANGE: u8 = 5;
/// Rows that may go unjudged before that is a fault, beside those that each start costs.
const UNJUDGED_ROWS: f64 = 20.0;
/// A judged row makes up for this many, so a machine that is judged for less than about a tenth
/// of its running time counts as unwatched. A stop makes up for them slowly.
const JUDGED_WORTH: f64 = 10.0;
const STOPPED_WORTH: f64 = 0.1;
/// Messages out of order, each between two in order, that are a fault.
const DISORDERS: f64 = 10.0;

/// Why a running machine's row was not scored.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unjudged {
    Settling,
    ChangingMode,
    /// It follows the last by so long.
    AfterGap(Micros),
    Incomplete,
}

/// Fills with bad signs and drains with good ones. It is a fault from full until empty.
#[derive(Clone, Copy, Debug, Default)]
struct Bucket {
    level: f64,
    is_fault: bool,
}

impl Bucket {
    const FULL: Self = Self { level: f64::MAX, is_fault: true };

    /// Gives whether it has become a fault, or ceased to be one.
    #[inline(always)]
    fn add(&mut self, amount: f64, size: f64) -> bool {
        self.level = (self.level.min(size) + amount).max(0.0);
        let is_fault = self.level > if self.is_fault { 0.0 } else { size };
        std::mem::replace(&mut self.is_fault, is_fault) != is_fault
    }
}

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
    /// Why what it has learned gave no model.
    unfit: Option<String>,
    unjudged: Bucket,
    /// The rows that it holds, and why the last of them was not scored.
    most_unjudged: f64,
    why_unjudged: Option<Unjudged>,
    disorder: Bucket,
    was_in_order: bool,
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
        let lags = profile.modes.iter().map(|mode| mode.detector.model().lags()).max().unwrap_or(0);
        let settling = profile.operation.settle.0 as f64 / profile.timing.period.0 as f64;
        let most_unjudged = UNJUDGED_ROWS + lags as f64 + 3.0 * settling;
        let mut quality = Self { changed: standing.is_some(), most_unjudged, ..Self::default() };
        let Some(event) = standing else { return quality };
        let named = |slot: &usize| {
            event.channels.iter().any(|name| name == profile.inputs.source_of(*slot))
        };
        let slots = 0..profile.inputs.names.len();
        match event.cause {
            Some(Cause::BadQuality) => {
                quality.channels =
                    slots.map(|slot| ChannelQuality { bad: named(&slot), contrary: 0 }).collect()
            }
            Some(Cause::Frozen) => {
                quality.inherited = slots.filter(named).map(|slot| (slot, None)).collect()
            }
            Some(Cause::Unfit) if profile.modes.is_empty() => {
                quality.unfit = Some(event.message.clone())
            }
            Some(Cause::NotScored) => quality.unjudged = Bucket::FULL,
            Some(Cause::OutOfOrder) => quality.disorder = Bucket::FULL,
            Some(Cause::UnknownMode) => {
                quality.unknown_mode = Some(event.mode.clone().unwrap_or_default())
            }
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
        if self.channels.is_empty() && !has_missing(values) {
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

    pub fn set_unfit(&mut self, why: String) {
        (self.unfit, self.changed) = (Some(why), true);
    }

    /// A new model has another trained range.
    pub fn forget_context(&mut self) {
        self.changed |= self.outside_context.take().is_some();
    }

    pub fn set_unknown_mode(&mut self, name: Option<String>) {
        self.changed |= name != self.unknown_mode;
        self.unknown_mode = name;
    }

    #[inline(always)]
    pub fn count_judged(&mut self) {
        self.changed |= self.unjudged.add(-JUDGED_WORTH, self.most_unjudged);
    }

    pub fn count_stopped(&mut self) {
        self.changed |= self.unjudged.add(-STOPPED_WORTH, self.most_unjudged);
    }

    /// Without a reason of its own, the row is refilling the lag window.
    pub fn count_unjudged(&mut self, why: Option<Unjudged>) {
        self.why_unjudged = why.or(self.why_unjudged);
        self.changed |= self.unjudged.add(1.0, self.most_unjudged);
    }

    /// Two senders under one name take turns, where a late backlog comes in one piece.
    #[inline(always)]
    pub fn count_message(&mut self, is_in_order: bool) {
        let was_in_order = std::mem::replace(&mut self.was_in_order, is_in_order);
        let amount = if is_in_order { -0.01 } else { f64::from(was_in_order) };
        self.changed |= self.disorder.add(amount, DISORDERS);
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
        let bad = profile
            .inputs
            .sources_of((0..self.channels.len()).filter(|&slot| self.channels[slot].bad));
        let mut frozen: Vec<usize> = self
            .frozen
            .iter()
            .copied()
            .chain(self.lost_run_channel)
            .chain(self.inherited.iter().map(|(slot, _)| *slot))
            .collect();
        frozen.sort_unstable();
        frozen.dedup();
        let mut frozen = profile.inputs.sources_of(frozen);
        frozen.retain(|name| !bad.contains(name));

        let mut faults: Vec<(Cause, String, Vec<String>)> = Vec::new();
        faults.extend(self.unfit.clone().map(|why| (Cause::Unfit, why, Vec::new())));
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
        if self.unjudged.is_fault {
            faults.push((
                Cause::NotScored,
                format!("not watched: {}", self.unjudged_words(profile)),
                Vec::new(),
            ));
        }
        if self.disorder.is_fault {
            let message = "its messages keep coming out of order, and the older ones are dropped; \
                           do two senders use this name?";
            faults.push((Cause::OutOfOrder, message.into(), Vec::new()));
        }
        if let Some((message, channels)) = self.outside_context.clone() {
            faults.push((Cause::OutsideContext, message, channels));
        }
        let message = faults.iter().map(|fault| fault.1.as_str()).collect::<Vec<_>>().join("; ");
        let cause = faults.first()?.0;
        let channels = faults.into_iter().flat_map(|fault| fault.2).collect();
        Some(Finding { mode: self.unknown_mode.clone(), ..Finding::data(cause, message, channels) })
    }

    fn unjudged_words(&self, Profile { timing, operation, .. }: &Profile) -> String {
        match self.why_unjudged {
            Some(Unjudged::Settling) => format!(
                "it stops, or changes its mode, again and again before it has settled for {}; check {}",
                operation.settle,
                list(&operation.channels().collect::<Vec<_>>())
            ),
            Some(Unjudged::ChangingMode) => "it keeps stopping, or changing its mode".into(),
            Some(Unjudged::AfterGap(step)) if step > timing.gap.0 => format!(
                "samples are {} apart, and the model needs one every {}",
                Length(step),
                timing.period
            ),
            _ => "too much data is missing, or its times jump".into(),
        }
    }
}
