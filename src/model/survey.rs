//! Decides how each channel is treated, from what it did in training.

use std::ops::Range;

use super::profile::{Profile, Scale, Treatment};
use super::runs::{count, split};
use super::signals::Signals;
use super::tally::Tally;
use super::{Channel, ChannelKind, ChannelNote, Diagnostics, FitError, parallel, shared_load};

const BLOCKS: usize = 5;
/// A channel that moves in a smaller share of its steps is steady.
const STEADY_MOVES: f64 = 0.1;
/// A channel wanders if it is this smooth and has this share of its variance between blocks.
const WANDER_SMOOTHNESS: f64 = 0.75;
const WANDER_SHARE: f64 = 0.15;
/// With this share it may follow a load, however noisy it is.
const DRIFT_SHARE: f64 = 0.05;
/// With this many tags that rest for a whole block and yet move, a constant one may be another.
const RESTING_TAGS: usize = 3;
/// A steady channel may always move by this share of its value.
const STEADY_TOLERANCE: f64 = 0.01;

/// A training channel that the model keeps.
pub(super) struct Kept {
    pub index: usize,
    pub profile: Profile,
    pub has_holes: bool,
    /// It drifts, but together with others, so the PCA sees its level.
    pub follows_load: bool,
}

pub(super) struct Survey<'a> {
    pub channels: &'a [Channel],
    pub scales: &'a [Scale],
    pub levels: &'a Signals,
    pub stretches: &'a [Range<usize>],
    pub textbook: bool,
}

impl Survey<'_> {
    pub fn run(&self, diagnostics: &mut Diagnostics) -> Result<Vec<Kept>, FitError> {
        let rows = count(self.stretches) as f64;
        let blocks = parallel::map(split(self.stretches, BLOCKS), |it| Tally::of(self.levels, &it));
        let parts = |index: usize| blocks.iter().map(move |block| &block[index]);
        let wholes: Vec<_> =
            (0..self.channels.len()).map(|i| parts(i).fold(Tally::EMPTY, Tally::with)).collect();
        let rests = |index: &usize| parts(*index).any(Tally::is_constant);
        let resting = (0..wholes.len()).filter(|&i| !wholes[i].is_constant()).filter(rests).count();

        let share_between_blocks = |index: usize| {
            let whole = &wholes[index];
            let between: f64 =
                parts(index).map(|it| it.count * (it.mean() - whole.mean()).powi(2)).sum();
            between / (whole.count * whole.variance())
        };
        let drifts = |&index: &usize| {
            !self.textbook
                && self.channels[index].kind == ChannelKind::Process
                && self.unusable(index, &wholes[index], rows).is_none()
                && !self.is_steady(&wholes[index])
                && share_between_blocks(index) > DRIFT_SHARE
        };
        let drifting: Vec<_> = (0..wholes.len()).filter(drifts).collect();
        let followers = shared_load::followers(self.levels, self.stretches, &drifting)?;

        let mut kept = Vec::new();
        for (index, whole) in wholes.iter().enumerate() {
            let note = |why: &str| ChannelNote {
                channel: self.channels[index].name.clone(),
                why: why.into(),
            };
            if let Some(why) = self.unusable(index, whole, rows) {
                diagnostics.set_aside.push(note(why));
                continue;
            }
            if whole.is_constant() && resting >= RESTING_TAGS {
                diagnostics.set_aside.push(note(
                    "it is constant, and other tags here rest for long and then move while \
                     healthy, so a move of this one would prove nothing",
                ));
                continue;
            }
            let follows_load = followers.contains(&index);
            let wanders = drifting.contains(&index)
                && share_between_blocks(index) > WANDER_SHARE
                && whole.smoothness() > WANDER_SMOOTHNESS;
            let (treatment, why) = if whole.is_constant() {
                (Treatment::Steady, Some("it is constant, so any real move raises a warning"))
            } else if self.is_steady(whole) {
                (Treatment::Steady, Some("it hardly ever moves, so only its range is watched"))
            } else if follows_load {
                let why = "it follows a load with other channels, so their relation is watched \
                           more closely than their level";
                (Treatment::Level, Some(why))
            } else if wanders {
                (Treatment::Change, Some("it wanders, so its changes and its range are watched"))
            } else {
                (Treatment::Level, None)
            };
            diagnostics.treated.extend(why.map(note));
            let profile = profile(treatment, self.scales[index], whole, rests(&index));
            kept.push(Kept { index, profile, has_holes: whole.count < rows, follows_load });
        }
        Ok(kept)
    }

    fn is_steady(&self, whole: &Tally) -> bool {
        !self.textbook && whole.rises + whole.falls <= STEADY_MOVES * whole.count
    }

    fn unusable(&self, index: usize, whole: &Tally, rows: f64) -> Option<&'static str> {
        const COUNTER_STEPS: f64 = 20.0;
        let one_way = whole.rises.min(whole.falls) == 0.0
            && whole.rises.max(whole.falls) >= COUNTER_STEPS
            && self.channels[index].kind == ChannelKind::Process;
        if whole.count < (rows / 2.0).max(2.0) {
            Some("most of its values are missing")
        } else if self.textbook {
            whole.is_constant().then_some("it is constant")
        } else {
            one_way.then_some("it only ever moves one way, like a counter")
        }
    }
}

fn profile(treatment: Treatment, scale: Scale, whole: &Tally, rests: bool) -> Profile {
    // A short record has seen little of how far a channel goes, and a random walk's reach grows
    // with the root of time.
    const HALF_RANGES: f64 = 3.0;
    const SHORT_ROWS: f64 = 6000.0;
    const SLEW_STEPS: f64 = 10.0;
    let half_range = f64::from(whole.most - whole.least) / 2.0;
    let reach = HALF_RANGES * (1.0 + SHORT_ROWS / whole.count).sqrt() * half_range;
    let leeway = match treatment {
        Treatment::Level => None,
        Treatment::Change => Some(reach),
        Treatment::Steady => Some(reach.max(STEADY_TOLERANCE * (scale.centre * scale.gain).abs())),
    };
    let mut profile = Profile {
        treatment,
        scale,
        mean: whole.mean() as f32,
        deviation: whole.variance().sqrt() as f32,
        range: [whole.least, whole.most],
        leeway: leeway.map(|leeway| leeway.clamp(1e-9, 1e9) as f32),
        slew: (SLEW_STEPS * whole.step_deviation()) as f32,
        longest_rest: (treatment != Treatment::Steady && !rests)
            .then_some(whole.longest_rest as u32),
    };
    // Or a gentle slope would pile up into a jump.
    profile.slew = profile.slew.max(profile.assumed_noise() as f32);
    profile
}
