//! Fixed high and low limits, which need no model.

use super::{Bound, Profile};
use crate::{
    alarm::{Blamed, Contributor},
    constants::OFF_DELAY,
    names::figure,
    rows::channel::ChannelKind,
};

/// A process value must be out for this many rows running, so that a lone spike raises nothing.
const PROCESS_ROWS: u32 = 3;

#[derive(Clone, Copy, Default)]
struct Watch {
    is_out: bool,
    /// Rows running that speak against that.
    contrary: u32,
    /// The last one beyond the limit.
    value: Option<f64>,
}

/// One device's state of its profile's bounds.
pub struct Bounds(Box<[Watch]>);

impl Bounds {
    /// Those that a standing alarm blames stay out until they are seen to be within.
    pub fn new(profile: &Profile, blamed: &[Blamed]) -> Self {
        let watch = |(_, slot): &(Bound, usize)| Watch {
            is_out: blamed
                .iter()
                .any(|it| it.is_limit && it.channel == profile.inputs.names[*slot]),
            ..Watch::default()
        };
        Self(profile.bounds.iter().map(watch).collect())
    }

    pub fn any_is_out(&self) -> bool {
        self.0.iter().any(|watch| watch.is_out)
    }

    /// Gives whether a limit has been crossed with this row. A machine that stands is under every
    /// low limit, and proves nothing by being under a high one.
    pub fn update(&mut self, profile: &Profile, values: &[f64], is_running: bool) -> bool {
        let (settings, channels) = (&profile.tuning.detection, &profile.format.channels);
        let mut is_crossed = false;
        for (watch, (bound, slot)) in self.0.iter_mut().zip(&profile.bounds) {
            let value = values[*slot];
            let is_out = if bound.is_high { value > bound.limit } else { value < bound.limit };
            if value.is_nan() || !(is_running || (is_out && bound.is_high)) {
                continue;
            }
            watch.value = is_out.then_some(value).or(watch.value);
            watch.contrary = if is_out == watch.is_out { 0 } else { watch.contrary + 1 };
            let is_lone = || {
                channels[*slot].kind == ChannelKind::Process
                    && !channels.iter().any(|it| it.kind.is_of_cycle())
            };
            let delay = || match is_out {
                true => settings.on_delay.unwrap_or(if is_lone() { PROCESS_ROWS } else { 1 }),
                false => settings.off_delay.unwrap_or(OFF_DELAY),
            };
            if watch.contrary > 0 && watch.contrary >= delay() {
                *watch = Watch { is_out, contrary: 0, value: watch.value.filter(|_| is_out) };
                is_crossed |= is_out;
            }
        }
        is_crossed
    }

    fn crossed<'a>(
        &'a self,
        profile: &'a Profile,
    ) -> impl Iterator<Item = (&'a Watch, &'a Bound, &'a String)> {
        let all = self.0.iter().zip(&profile.bounds).filter(|(watch, _)| watch.is_out);
        all.map(|(watch, (bound, slot))| (watch, bound, &profile.inputs.names[*slot]))
    }

    pub fn blamed<'a>(&'a self, profile: &'a Profile) -> impl Iterator<Item = Blamed> {
        let blamed = |channel: &String| Blamed {
            channel: channel.clone(),
            mode: None,
            state: None,
            size: None,
            is_limit: true,
        };
        self.crossed(profile).map(move |(.., channel)| blamed(channel))
    }

    /// Each crossing in words, and as a part of an event.
    pub fn describe(&self, profile: &Profile) -> (Vec<String>, Vec<Contributor>) {
        let seen = self
            .crossed(profile)
            .filter_map(|(watch, bound, name)| Some((watch.value?, bound, name)));
        let seen: Vec<_> = seen.collect();
        let told = |&(value, bound, name): &(f64, &Bound, &String)| {
            let side = if bound.is_high { "over" } else { "under" };
            let part = Contributor {
                channel: name.clone(),
                share: 1.0 / seen.len() as f64,
                value: Some(value),
                expected: None,
                growth_per_hour: None,
                degrees: None,
                limit: Some(bound.limit),
            };
            (format!("{name} is {}, {side} its limit of {}", figure(value, 7), bound.limit), part)
        };
        seen.iter().map(told).unzip()
    }
}
