//! Which channels are to blame, what they read over the rows that told, and what they should have.

use super::recent::{Recent, Stretch};
use super::{Episode, Rules};
use crate::chart::board::{Board, State};
use crate::chart::size::{Sizes, WINDOWS};
use crate::chart::spread;
use crate::constants::{CLIP, SMALLEST_BURST};
use crate::expect::Expectation;
use crate::expect::channel::{Role, Unit};
use crate::maths::lanes::{LANES, Lanes};

/// A channel's part in what is wrong, in its own units.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Contribution {
    pub channel: usize,
    pub share: f64,
    /// NaN if it is missing.
    pub value: f64,
    pub expected: f64,
    /// What the value gains on the expected one with each row, if it does so steadily.
    pub growth: Option<f64>,
    /// How many times its usual noise it has, if that is what is wrong with it.
    pub swing: Option<f64>,
}

/// A device's latest row.
pub(crate) struct Scene<'a> {
    pub expectation: &'a Expectation,
    pub board: &'a Board,
    pub rules: &'a Rules,
    pub episode: Option<&'a Episode>,
    pub charts: &'a State,
    pub ratios: &'a [Lanes],
    pub deviations: &'a [Lanes],
    pub expected: &'a [Lanes],
    pub recent: &'a Recent,
    /// NaN where one is missing.
    pub readings: &'a [f64],
}

/// How much speaks against each channel: its highest ratio, or how far off its last rows are.
/// The second decides where only a joint chart is out.
pub(super) fn weights(
    expectation: &Expectation,
    rules: &Rules,
    ratios: &[Lanes],
    recent: &Recent,
) -> Vec<f32> {
    let (channels, ratios) = (&expectation.channels, ratios.as_flattened());
    let off = |at: usize| {
        let evidence = recent.furthest(at).evidence;
        // Plainly off, it outweighs any channel that has not crossed a limit of its own.
        (evidence / 2.0 / (rules.units[at] + CLIP)).max(1.0 - (SMALLEST_BURST / evidence).powi(4))
    };
    let weight = |at: usize| match channels[at].role {
        Role::Measured | Role::Feature(_) => ratios[at].max(off(at)),
        Role::SetPoint => ratios[at],
        Role::Context => 0.0,
    };
    let mut weights: Vec<f32> = (0..channels.len()).map(weight).collect();
    // One band's fault leaks into all the features' innovations. So their evidence goes to those
    // that have really moved, as far as any clearly has.
    let features = || (0..channels.len()).filter(|&at| channels[at].role.is_feature());
    let furthest = features().map(|at| recent.size(at)).fold(0.0, f32::max);
    if furthest > SMALLEST_BURST {
        let most = features().map(|at| weights[at]).fold(0.0, f32::max);
        features().for_each(|at| weights[at] = most * recent.size(at) / furthest);
    }
    weights
}

impl Scene<'_> {
    /// Every channel but the context, largest share first; the shares add up to 1.
    pub fn explain(&self) -> Vec<Contribution> {
        let mut weights = weights(self.expectation, self.rules, self.ratios, self.recent);
        let missing = weights.iter_mut().zip(self.readings).filter(|(_, it)| it.is_nan());
        missing.for_each(|(weight, _)| *weight = 0.0);
        let suspects = self.episode.iter().flat_map(|episode| &episode.suspects);
        for suspect in suspects.clone() {
            weights[suspect.channel] = weights[suspect.channel].max(suspect.size.abs());
        }
        // What was new in the last call leads, however small beside an older fault.
        let news: Vec<_> = suspects.filter(|it| it.was_news).map(|it| it.channel).collect();
        if let Some(most) = news.iter().map(|&at| weights[at]).reduce(f32::max) {
            let rest = |at: &usize| !news.contains(at);
            let furthest =
                (0..weights.len()).filter(rest).map(|at| weights[at]).fold(0.0, f32::max);
            let lead = (1.25 * furthest / most).max(1.0);
            news.iter().for_each(|&at| weights[at] = (lead * weights[at]).max(f32::MIN_POSITIVE));
        }
        let judged = |at: &usize| self.expectation.channels[*at].role != Role::Context;
        let mut parts: Vec<_> =
            (0..weights.len()).filter(judged).map(|at| self.describe(at)).collect();
        // The power keeps the noise of many sound channels from outweighing one faulty one.
        let power =
            |part: &Contribution| f64::from(weights[part.channel].min(1e30)).powi(4) + 1e-300;
        let total: f64 = parts.iter().map(power).sum();
        parts.iter_mut().for_each(|part| part.share = power(part) / total);
        parts.sort_by(|a, b| b.share.total_cmp(&a.share));
        parts
    }

    fn describe(&self, channel: usize) -> Contribution {
        let (model, reading) = (&self.expectation.channels[channel], self.readings[channel]);
        let (sizes, lane) = (&self.charts.sizes[channel / LANES], channel % LANES);
        let deviation = self.deviations.as_flattened()[channel];
        let swing = spread::growth(self.board, self.charts, channel).map(f32::sqrt);
        let noise = swing.unwrap_or(1.0);
        let lasting = self.lasting(channel, sizes, noise * deviation);
        // While a wild channel threw the expected value about, the mean error says nothing of this one.
        let latest = self.recent.latest(channel).error.abs() + SMALLEST_BURST * noise * deviation;
        let lasting =
            lasting.filter(|it| it.error.abs() < latest.max(model.range[1] - model.range[0]));
        let sudden = self.recent.furthest(channel);
        let is_sudden = sudden.evidence > noise * SMALLEST_BURST;
        let mut stretch = match lasting {
            _ if is_sudden => sudden,
            Some(lasting) => lasting,
            None if swing.is_some() => sudden,
            None => self.recent.latest(channel),
        };
        let growth = sizes.slope(lane, stretch.error, deviation);
        let [error, expected] = sizes.by_context.map(|it| it[lane]);
        if !is_sudden && error.abs() > model.smallest.max(2.0 * stretch.error.abs()) {
            // The channels that moved with it would excuse much of its fault.
            (stretch.expected, stretch.error) = (expected, error);
        }
        if self.ratios.as_flattened()[channel] > 1.0 && stretch.evidence < SMALLEST_BURST {
            // Out of its range, along with the channels that explain it.
            let level = stretch.expected + stretch.error;
            if model.beyond_range(level) > 0.0 {
                (stretch.expected, stretch.error) = (model.mean, level - model.mean);
            }
        }

        let at = |levels: f32| model.scale.reading(stretch.expected + levels);
        let (value, expected) = match model.scale.unit {
            Unit::Degrees { .. } => (reading, reading - (at(stretch.error) - at(0.0))),
            Unit::Plain | Unit::Decibels => (at(stretch.error), at(0.0)),
        };
        Contribution {
            channel,
            share: 0.0,
            value: if reading.is_finite() { value } else { f64::NAN },
            expected,
            growth: growth.map(|slope| {
                const ROWS: f32 = 16.0;
                (at(stretch.error + ROWS * slope) - at(stretch.error)) / f64::from(ROWS)
            }),
            swing: swing.filter(|_| !is_sudden && lasting.is_none()).map(f64::from),
        }
    }

    /// The shortest average in which the channel is surely off.
    fn lasting(&self, channel: usize, sizes: &Sizes, deviation: f32) -> Option<Stretch> {
        let expected = self.expected.as_flattened()[channel];
        let averages = sizes.means.iter().zip(WINDOWS).skip(1).map(|(means, window)| {
            let error = means[channel % LANES];
            Stretch { expected, error, evidence: error.abs() / deviation * (2.0 * window).sqrt() }
        });
        averages.into_iter().find(|stretch| stretch.evidence > SMALLEST_BURST)
    }
}
