//! Decides how each channel is treated, from what it did in training.

use std::ops::Range;

use faer::Mat;

use super::components::Eigen;
use super::profile::{Profile, Scale, Treatment};
use super::projection::LEAST_VARIANCE;
use super::runs::{count, lagged, split, thinned};
use super::signals::Signals;
use super::tally::Tally;
use super::{Channel, ChannelKind, ChannelNote, Diagnostics, FitError, parallel};

const BLOCKS: usize = 5;
/// A channel that moves in a smaller share of its steps is steady.
const STEADY_MOVES: f64 = 0.1;
/// A channel wanders if it is this smooth and has this share of its variance between blocks.
const WANDER_SMOOTHNESS: f64 = 0.75;
const WANDER_SHARE: f64 = 0.15;
/// With this many tags that rest for a whole block and yet move, a constant one may be another.
const RESTING_TAGS: usize = 3;
/// A steady channel may always move by this share of its value.
const STEADY_TOLERANCE: f64 = 0.01;

/// A training channel that the model keeps.
pub(super) struct Kept {
    pub index: usize,
    pub profile: Profile,
    pub has_holes: bool,
    /// It wanders, but together with others, so the PCA sees its level.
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

        let wanders = |&index: &usize| {
            let whole = &wholes[index];
            let between: f64 =
                parts(index).map(|it| it.count * (it.mean() - whole.mean()).powi(2)).sum();
            !self.textbook
                && self.channels[index].kind == ChannelKind::Process
                && self.unusable(index, whole, rows).is_none()
                && !self.is_steady(whole)
                && whole.smoothness() > WANDER_SMOOTHNESS
                && between > WANDER_SHARE * whole.count * whole.variance()
        };
        let wandering: Vec<_> = (0..wholes.len()).filter(wanders).collect();
        let alone = self.unexplained(wandering.clone(), &wholes)?;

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
            let (treatment, why) = if whole.is_constant() {
                (Treatment::Steady, Some("it is constant, so any real move raises a warning"))
            } else if self.is_steady(whole) {
                (Treatment::Steady, Some("it hardly ever moves, so only its range is watched"))
            } else if alone.contains(&index) {
                (Treatment::Change, Some("it wanders, so its changes and its range are watched"))
            } else {
                (Treatment::Level, None)
            };
            diagnostics.treated.extend(why.map(note));
            let profile = profile(treatment, self.scales[index], whole, rests(&index));
            let follows_load = treatment == Treatment::Level && wandering.contains(&index);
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

    /// Leaves out the channels that wander together, as with a load: what the others leave of
    /// such a channel is small and does not wander, and that relation is worth watching.
    fn unexplained(&self, wandering: Vec<usize>, wholes: &[Tally]) -> Result<Vec<usize>, FitError> {
        const SAMPLED_ROWS: usize = 5000;
        const ROWS_A_CHANNEL: usize = 5;
        const LEFT_VARIANCE: f64 = 0.1;
        const LEFT_SMOOTHNESS: f64 = 0.5;
        let known = |row: usize| wandering.iter().all(|&i| !self.levels.sample(row)[i].is_nan());
        let pairs = lagged(self.stretches, 1);
        let rows: Vec<_> =
            thinned(&pairs, SAMPLED_ROWS).filter(|&row| known(row) && known(row - 1)).collect();
        if wandering.len() < 2 || rows.len() < ROWS_A_CHANNEL * wandering.len() {
            return Ok(wandering);
        }
        let [now, before] = [0, 1].map(|lag| {
            Mat::from_fn(rows.len(), wandering.len(), |row, column| {
                let (level, whole) = (
                    self.levels.sample(rows[row] - lag)[wandering[column]],
                    &wholes[wandering[column]],
                );
                (f64::from(level) - whole.mean()) / (whole.variance() * rows.len() as f64).sqrt()
            })
        });
        let precision = Eigen::of((now.transpose() * &now).as_ref())?
            .rebuilt(|value| value.max(LEAST_VARIANCE).recip());
        let steps = (now - before) * &precision;
        let stays = |&(column, _): &(usize, usize)| {
            let weight = precision[(column, column)];
            let smoothness = 1.0 - steps.col(column).squared_norm_l2() / (2.0 * weight);
            weight.recip() > LEFT_VARIANCE || smoothness > LEFT_SMOOTHNESS
        };
        Ok(wandering.into_iter().enumerate().filter(stays).map(|(_, index)| index).collect())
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
    Profile {
        treatment,
        scale,
        mean: whole.mean() as f32,
        deviation: whole.variance().sqrt() as f32,
        range: [whole.least, whole.most],
        leeway: leeway.map(|leeway| leeway.clamp(1e-9, 1e9) as f32),
        slew: (SLEW_STEPS * whole.step_deviation()) as f32,
        longest_rest: (treatment != Treatment::Steady && !rests)
            .then_some(whole.longest_rest as u32),
    }
}
