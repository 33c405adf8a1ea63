//! Each channel's level from the other channels', by a mixture of local linear models.
//!
//! Stops, curves and recipes each get regimes of their own, and a regime carries on in a straight
//! line beyond its data. The regimes vote on a channel without looking at it, so that a faulty
//! channel cannot choose the regime that excuses it.

use fearless_simd::prelude::*;
use serde::{Deserialize, Serialize};

use crate::constants::{DOUBT, VOTE_FREEDOM};
use crate::maths::lanes::{LANES, Lanes, Vector, Vectors, groups, padded};
use crate::maths::matrix::Matrix;

/// The most that a model file may hold.
pub(crate) const REGIME_LIMIT: usize = 16;
/// Twins leave each other at least this share of their variance, which rounding could take.
const LEAST_LEFT: f32 = 1e-6;

/// One local linear model, in levels.
pub(crate) struct Regime {
    pub means: Vec<f32>,
    /// A row for each channel and a column for each input; 0 for a channel on itself.
    pub slopes: Matrix,
    /// What the inputs leave of each channel.
    pub variances: Vec<f32>,
    /// The logarithm of its weight, times its inputs' density at their mean.
    pub log_density: f32,
    /// Regimes that run into each other share a state; `None` is one that the machine is seldom in.
    pub state: Option<u8>,
}

/// All that is kept for each channel is a padded row for each regime in turn.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Regimes {
    /// The channels that explain, ascending.
    inputs: Vec<usize>,
    slopes: Matrix,
    intercepts: Vec<Lanes>,
    means: Vec<Lanes>,
    variances: Vec<Lanes>,
    log_densities: Vec<f32>,
    states: Vec<Option<u8>>,
    /// One over an input's variance, and 0 for other channels.
    precisions: Vec<Lanes>,
    /// What a regime's distance is multiplied by in the vote on a channel.
    handicaps: Vec<Lanes>,
}

/// How each channel of a row stands against what was expected of it.
#[derive(Clone, Default)]
pub(crate) struct Residuals {
    /// Its level less the expected one; 0 if it is missing.
    pub errors: Vec<Lanes>,
    pub expected: Vec<Lanes>,
    /// How far off it may be by chance in this row.
    pub deviations: Vec<Lanes>,
    /// Errors over deviations.
    pub scores: Vec<Lanes>,
    /// The number of the regime that won the vote.
    pub regimes: Vec<Lanes>,
}

#[derive(Default)]
pub(super) struct Buffers {
    inputs: Vec<f32>,
    expected: Vec<Lanes>,
    /// Each regime's vote on one group of channels, what it expects, and its variance.
    ballots: Vec<[Lanes; 3]>,
}

impl Regimes {
    pub fn new(inputs: Vec<usize>, regimes: &[Regime]) -> Self {
        let width = regimes[0].means.len();
        let stride = LANES * groups(width);
        let rows = |of: &dyn Fn(&Regime, usize) -> f32, padding: f32| {
            let row = |regime| padded((0..width).map(|channel| of(regime, channel)), padding);
            regimes.iter().flat_map(row).collect()
        };
        let intercept = |regime: &Regime, channel: usize| {
            let part = |(column, &input): (usize, &usize)| {
                f64::from(regime.slopes.column(column)[channel]) * f64::from(regime.means[input])
            };
            regime.means[channel] - inputs.iter().enumerate().map(part).sum::<f64>() as f32
        };
        let mut whole = Self {
            slopes: Matrix::from_fn(regimes.len() * stride, inputs.len(), |row, input| {
                let slopes = regimes[row / stride].slopes.column(input);
                slopes.get(row % stride).copied().unwrap_or(0.0)
            }),
            intercepts: rows(&intercept, 0.0),
            means: rows(&|regime, channel| regime.means[channel], 0.0),
            variances: rows(&|regime, channel| regime.variances[channel], 1.0),
            log_densities: regimes.iter().map(|regime| regime.log_density).collect(),
            states: regimes.iter().map(|regime| regime.state).collect(),
            precisions: Vec::new(),
            handicaps: Vec::new(),
            inputs,
        };
        whole.weigh();
        whole
    }

    /// One of the regimes, for so many channels.
    pub fn regime(&self, regime: usize, width: usize) -> Regime {
        let rows = regime * self.stride()..regime * self.stride() + width;
        Regime {
            means: self.means.as_flattened()[rows.clone()].into(),
            slopes: Matrix::from_fn(width, self.inputs.len(), |at, input| {
                self.slopes.column(input)[rows.start + at]
            }),
            variances: self.variances.as_flattened()[rows].into(),
            log_density: self.log_densities[regime],
            state: self.states[regime],
        }
    }

    pub fn each(&self, width: usize) -> Vec<Regime> {
        (0..self.count()).map(|regime| self.regime(regime, width)).collect()
    }

    pub fn count(&self) -> usize {
        self.states.len()
    }

    pub fn inputs(&self) -> &[usize] {
        &self.inputs
    }

    pub fn state(&self, regime: f32) -> Option<u8> {
        self.states[regime as usize]
    }

    pub fn has_state(&self, state: u8) -> bool {
        self.states.contains(&Some(state))
    }

    /// Lanes in one regime's padded row.
    fn stride(&self) -> usize {
        self.slopes.rows() / self.count()
    }

    /// Student's t falls by this power of the distance. It is whole, to spare logarithms.
    fn power(&self) -> u32 {
        ((VOTE_FREEDOM + self.inputs.len() as f32) / 2.0) as u32
    }

    fn weigh(&mut self) {
        let (stride, power) = (self.stride(), self.power() as f32);
        let densest = self.log_densities.iter().copied().fold(f32::MIN, f32::max);
        let (mut precisions, mut handicaps) = (Vec::new(), Vec::new());
        for (at, variance) in self.variances.as_flattened().iter().enumerate() {
            let is_input = self.inputs.binary_search(&(at % stride)).is_ok();
            // The density of the other inputs alone.
            let own = if is_input { variance.ln() / 2.0 } else { 0.0 };
            precisions.push(if is_input { variance.recip() } else { 0.0 });
            handicaps.push(((densest - self.log_densities[at / stride] - own) / power).exp());
        }
        (self.precisions, self.handicaps) = (padded(precisions, 0.0), padded(handicaps, 0.0));
    }

    /// The same regimes, with these channels explaining nothing. Each is replaced, wherever it
    /// stood, by what the remaining inputs say of it.
    pub fn without(&self, channels: &[usize]) -> Self {
        let (mut rest, stride) = (self.clone(), self.stride());
        for &gone in channels {
            let Ok(column) = rest.inputs.binary_search(&gone) else { continue };
            rest.inputs.remove(column);
            let on_gone = rest.slopes.remove_column(column);
            let mut gains = vec![1.0; on_gone.len()];
            for (column, &input) in rest.inputs.iter().enumerate() {
                for start in (0..gains.len()).step_by(stride) {
                    let shared = on_gone[start + input] * rest.slopes.column(column)[start + gone];
                    gains[start + input] = (1.0 - shared).max(LEAST_LEFT).recip();
                }
            }
            let substitute = |values: &mut [f32]| {
                let weights = on_gone.chunks(stride).zip(gains.chunks(stride));
                for (values, (on_gone, gains)) in values.chunks_mut(stride).zip(weights) {
                    let own = values[gone];
                    for ((value, slope), gain) in values.iter_mut().zip(on_gone).zip(gains) {
                        *value = (*value + slope * own) * gain;
                    }
                }
            };
            substitute(rest.intercepts.as_flattened_mut());
            for (slopes, &input) in rest.slopes.columns_mut().zip(&rest.inputs) {
                substitute(slopes);
                slopes[input..].iter_mut().step_by(stride).for_each(|own| *own = 0.0);
            }
            let variances = rest.variances.as_flattened_mut().chunks_mut(stride);
            for (regime, variances) in variances.enumerate() {
                let own = variances[gone];
                rest.log_densities[regime] += own.ln() / 2.0;
                for (variance, at) in variances.iter_mut().zip(regime * stride..) {
                    *variance += on_gone[at] * on_gone[at] * own * gains[at];
                }
            }
        }
        rest.weigh();
        rest
    }

    /// `levels` are 0 where `known` is, and no such channel may be an input.
    #[inline(always)]
    pub(super) fn predict(
        &self,
        simd: impl Simd,
        (levels, known): (&[Lanes], &[Lanes]),
        Buffers { inputs, expected, ballots }: &mut Buffers,
        out: &mut Residuals,
    ) {
        let (groups, count) = (levels.len(), self.count());
        inputs.clear();
        inputs.extend(self.inputs.iter().map(|&input| levels.as_flattened()[input]));
        expected.resize(count * groups, [0.0; LANES]);
        self.slopes.times(simd, inputs, expected.as_flattened_mut());

        let mut distances = [0.0; REGIME_LIMIT];
        for (regime, distance) in distances[..count].iter_mut().enumerate() {
            let mut sums = simd.all(0.0);
            for (at, &level) in (regime * groups..).zip(levels) {
                let (level, own) = (
                    simd.vector(level),
                    simd.vector(expected[at]) + simd.vector(self.intercepts[at]),
                );
                sums += (level - simd.vector(self.means[at]))
                    * (level - own)
                    * simd.vector(self.precisions[at]);
                expected[at] = own.into();
            }
            *distance = sums.reduce_sum();
        }

        // The doubt leaves a variance as it is where the other inputs lie at their usual distance.
        let others = self.inputs.len().saturating_sub(1);
        let (sure, doubt) = match others {
            0 => (1.0, 0.0),
            _ => (1.0 / (1.0 + DOUBT), DOUBT / (1.0 + DOUBT) / others as f32),
        };
        let power = self.power();
        out.resize(groups);
        ballots.resize(count, [[0.0; LANES]; 3]);
        for (group, &level) in levels.iter().enumerate() {
            let (level, mut winner) = (simd.vector(level), simd.all(0.0));
            let (mut nearest, mut least) = (simd.all(f32::MAX), simd.all(f32::MAX));
            for (regime, ballot) in ballots.iter_mut().enumerate() {
                let at = regime * groups + group;
                let own = simd.vector(expected[at]);
                let part = (level - own) * (level - own) * simd.vector(self.precisions[at]);
                let away = (distances[regime] - part).max(simd.all(0.0));
                let far = simd.vector(self.handicaps[at]) * (VOTE_FREEDOM + away);
                winner = far.simd_lt(nearest).select(simd.all(regime as f32), winner);
                (nearest, least) = (nearest.min(far), least.min(away));
                let variance = simd.vector(self.variances[at]) * (sure + doubt * away);
                *ballot = [far.into(), own.into(), variance.into()];
            }
            let (mut mean, mut variance) = (simd.vector(ballots[0][1]), simd.vector(ballots[0][2]));
            if count > 1 {
                let [mut total, mut sum, mut squares] = [simd.all(0.0); 3];
                // Far from every regime, it says less which of them is the nearest.
                let usual = simd.all(others.max(1) as f32);
                let near = usual / least.max(usual);
                for [vote, own, _] in ballots.iter_mut() {
                    let odds = nearest / simd.vector(*vote);
                    let flat = raised(odds, power / 2);
                    let rest = if power.is_multiple_of(2) { flat } else { flat * odds };
                    let weight = flat * (1.0 + near * (rest - 1.0));
                    (*vote, total) = (weight.into(), total + weight);
                    sum += weight * simd.vector(*own);
                }
                mean = sum / total;
                for &[vote, own, variance] in ballots.iter() {
                    let apart = simd.vector(own) - mean;
                    squares += simd.vector(vote) * apart.mul_add(apart, variance);
                }
                variance = squares / total;
            }
            let (error, deviation) = ((level - mean) * simd.vector(known[group]), variance.sqrt());
            out.scores[group] = (error / deviation).into();
            (out.errors[group], out.deviations[group]) = (error.into(), deviation.into());
            (out.expected[group], out.regimes[group]) = (mean.into(), winner.into());
        }
    }

    pub fn is_sound(&self, width: usize) -> bool {
        let size = self.count() * groups(width);
        let every = |rows: &[Lanes], holds: fn(f32) -> bool| {
            rows.len() == size && rows.as_flattened().iter().all(|it| it.is_finite() && holds(*it))
        };
        (1..=REGIME_LIMIT).contains(&self.count())
            && self.log_densities.len() == self.count()
            && self.log_densities.iter().all(|it| it.is_finite())
            && self.inputs.is_sorted_by(|a, b| a < b)
            && self.inputs.last().is_none_or(|last| *last < width)
            && self.slopes.has_shape(size * LANES, self.inputs.len())
            && every(&self.intercepts, |_| true)
            && every(&self.means, |_| true)
            && every(&self.variances, |it| it > 0.0)
            && every(&self.precisions, |it| it >= 0.0)
            && every(&self.handicaps, |it| it > 0.0)
    }
}

impl Residuals {
    #[inline(always)]
    pub fn resize(&mut self, groups: usize) {
        let Self { errors, expected, deviations, scores, regimes } = self;
        if errors.len() != groups {
            for row in [errors, expected, deviations, scores, regimes] {
                row.resize(groups, [0.0; LANES]);
            }
        }
    }
}

/// A power of numbers up to 1. What is negligible becomes 0 before it can become subnormal, and slow.
#[inline(always)]
fn raised<S: Simd>(mut base: Vector<S>, mut power: u32) -> Vector<S> {
    let (negligible, zero, mut result) = (1e-15, base.simd.all(0.0), base.simd.all(1.0));
    while power > 0 {
        if power & 1 == 1 {
            result *= base;
            result = result.simd_gt(negligible).select(result, zero);
        }
        base *= base;
        base = base.simd_gt(negligible).select(base, zero);
        power >>= 1;
    }
    result
}
