//! How far each statistic of the averages strays on unseen rows, as a law that can be continued
//! to any false-alarm rate. Maxima over blocks are used, because rows are not independent.

use serde::{Deserialize, Serialize};

use super::averages::{Kind, Layout, Statistic, WINDOWS};
use super::matrix::Lanes;
use super::quantile::median;

/// A record of n rows cannot rule out a slow wander of the surprise with a variance of this
/// over n, so at least that much is allowed for.
const UNSEEN_WANDER: f64 = 10.0;
/// The least that matters: a burst in deviations, and a spread over its typical value.
const BURST_FLOOR: f64 = 4.5;
const SPREAD_FLOOR: f64 = 2.5;
const TOTAL_SPREAD_FLOOR: f64 = 1.3;
/// The standard error of a scale from 20 maxima is a quarter of it. Bursts and spreads follow
/// the tails of the noise, of which nothing else is known, so their scales are raised by that.
const SCALE_MARGIN: f64 = 1.25;
/// A tail that is heavier than normal noise's in the record goes on to get heavier, so the excess
/// is allowed for this many times over.
const EXCESS_GROWTH: f64 = 2.0;

/// A Gumbel law for a statistic's maximum over a block of unseen rows.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(from = "[f32; 4]", into = "[f32; 4]")]
pub(crate) struct Tail {
    /// The statistic's mean.
    pub typical: f32,
    /// The commonest maximum.
    pub mode: f32,
    /// Each such step further out is e times rarer.
    pub scale: f32,
    /// A smaller value does not matter, however rare.
    pub floor: f32,
}

impl Tail {
    /// What one block in e^`steps` exceeds.
    pub fn limit(self, steps: f64) -> f64 {
        (f64::from(self.mode) + f64::from(self.scale) * steps).max(self.floor.into())
    }
}

impl From<[f32; 4]> for Tail {
    fn from([typical, mode, scale, floor]: [f32; 4]) -> Self {
        Self { typical, mode, scale, floor }
    }
}

impl From<Tail> for [f32; 4] {
    fn from(tail: Tail) -> Self {
        [tail.typical, tail.mode, tail.scale, tail.floor]
    }
}

/// A power law for a column's largest squared surprise in a block: the mode and the scale of
/// its logarithm. Heavy tails bring bursts by chance, too rarely for the record to show any.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Spikes(pub [f32; 2]);

impl Spikes {
    pub(super) fn fit(blocks: &[Block], column: usize) -> Self {
        let logarithm = |block: &Block| f64::from(block.largest_squares[column].max(1.0)).ln();
        let maxima = Maxima::of(blocks.iter().map(logarithm));
        Self([maxima.mode(maxima.scale) as f32, maxima.scale as f32])
    }

    /// The burst that chance spikes make in one block in e^`steps`.
    pub fn burst_limit(self, steps: f64, block_rows: f64) -> f64 {
        // Of the three in a burst: spikes are seldom quite independent.
        const INDEPENDENT_SPIKES: f64 = 2.5;
        let [mode, scale] = self.0.map(f64::from);
        let rarity_of_each = (steps + block_rows.ln()) / INDEPENDENT_SPIKES;
        (mode + scale * (rarity_of_each - block_rows.ln())).exp()
    }
}

/// What the statistics did in one block of rows.
pub(super) struct Block {
    pub rows: f64,
    pub maxima: Vec<Lanes>,
    pub sums: Vec<Lanes>,
    /// Of the clipped surprise.
    pub surprise_sums: Vec<f32>,
    /// Of the surprise.
    pub largest_squares: Vec<f32>,
}

/// The mean of the blocks' maxima, and the Gumbel scale that their deviation implies.
#[derive(Clone, Copy)]
struct Maxima {
    mean: f64,
    scale: f64,
}

impl Maxima {
    fn of(maxima: impl ExactSizeIterator<Item = f64> + Clone) -> Self {
        const SCALE_A_DEVIATION: f64 = 0.7797;
        let count = maxima.len() as f64;
        let mean = maxima.clone().sum::<f64>() / count;
        let squares: f64 = maxima.map(|most| (most - mean).powi(2)).sum();
        Self { mean, scale: SCALE_A_DEVIATION * (squares / (count - 1.0)).sqrt() }
    }

    /// Of a law with this mean and that scale.
    fn mode(self, scale: f64) -> f64 {
        const EULER: f64 = 0.5772;
        self.mean - EULER * scale
    }
}

/// One statistic over all the blocks.
#[derive(Clone, Copy)]
struct Seen {
    lane: usize,
    statistic: Statistic,
    typical: f64,
    maxima: Maxima,
}

/// What the columns show together, which is known far better than any one of them.
struct Pooled<'a> {
    /// The variance of each column's fold means.
    wander: &'a [f64],
    unseen_wander: f64,
    /// Five folds can hide a column's wander, so each is allowed twice the median column's.
    usual_wander: f64,
    /// For each window, how far the median column's shift is heavier than normal, as a share.
    heaviness: Vec<f64>,
}

/// A tail for each lane of the layout. `wander` is the variance of each column's fold means.
pub(super) fn fit(layout: Layout, blocks: &[Block], wander: &[f64]) -> Vec<Tail> {
    let rows: f64 = blocks.iter().map(|block| block.rows).sum();
    let see = |(lane, statistic): (usize, Option<Statistic>)| {
        let at = move |values: &[Lanes]| f64::from(values.as_flattened()[lane]);
        let typical = blocks.iter().map(|block| at(&block.sums)).sum::<f64>() / rows;
        let maxima = Maxima::of(blocks.iter().map(|block| at(&block.maxima)));
        Some(Seen { lane, statistic: statistic?, typical, maxima })
    };
    let seen: Vec<_> = layout.statistics().enumerate().filter_map(see).collect();
    let columns = |kind: Kind| {
        seen.iter().filter(move |it| it.statistic.kind == kind && it.statistic.column.is_some())
    };
    let heaviness = |window: usize| {
        let ratios = columns(Kind::Shift(window))
            .map(|it| it.maxima.scale / (2.0 * shift_variance(it.typical, window)));
        (median(ratios) - 1.0).max(0.0)
    };
    let pooled = Pooled {
        wander,
        unseen_wander: UNSEEN_WANDER / rows,
        usual_wander: 2.0 * median(wander.iter().copied()),
        heaviness: (0..layout.windows).map(heaviness).collect(),
    };

    let mut tails = vec![Tail::default(); layout.statistics().count()];
    let alike = |a: &Seen, b: &Seen| {
        let (a, b) = (a.statistic, b.statistic);
        a.kind == b.kind && a.column.is_some() && b.column.is_some()
    };
    for siblings in seen.chunk_by(alike) {
        // Among many columns, some scales come out too small by chance, and would cry wolf.
        let usual = median(siblings.iter().map(|it| it.maxima.scale));
        for mut seen in siblings.iter().copied() {
            seen.maxima.scale = seen.maxima.scale.max(usual);
            tails[seen.lane] = pooled.tail(seen);
        }
    }
    tails
}

impl Pooled<'_> {
    /// A scale is never less than normal noise would give, and a shift also allows for wander.
    fn tail(&self, Seen { statistic, typical, maxima, .. }: Seen) -> Tail {
        let terms = if statistic.column.is_some() { 1.0 } else { self.wander.len() as f64 };
        let cautious = SCALE_MARGIN * maxima.scale;
        let (scale, offset, floor) = match statistic.kind {
            Kind::Burst => (cautious.max(0.7), 0.0, BURST_FLOOR * BURST_FLOOR),
            Kind::Shift(window) => {
                // In variances of one column. A sum's tail gets lighter further out, so its
                // maxima vary more than its scale at the limit even in normal noise.
                let (normal, explained) = match statistic.column {
                    Some(_) => (2.0, 1.0),
                    None => (2.5 + terms.sqrt() / 5.0, 1.6),
                };
                let normal = normal * shift_variance(typical / terms, window);
                let excess = (maxima.scale / normal - explained).max(0.0) + self.heaviness[window];
                let (wander, offset) = self.slow_wander(statistic.column);
                (normal * (1.0 + EXCESS_GROWTH * excess) + 2.0 * wander, offset, 0.0)
            }
            Kind::Spread(window) => {
                let floor = statistic.column.map_or(TOTAL_SPREAD_FLOOR, |_| SPREAD_FLOOR);
                let typical = usual_spread(typical, terms);
                let deviation = typical * (2.0 * white_variance(window) / terms).sqrt();
                (cautious.max(0.4 * deviation), 0.0, floor * typical)
            }
        };
        [typical, maxima.mode(scale) + offset, scale, floor].map(|value| value as f32).into()
    }

    /// The variance of the slow wander that a shift allows for, and how far that lifts its mode.
    fn slow_wander(&self, column: Option<usize>) -> (f64, f64) {
        let Self { wander, unseen_wander, usual_wander, .. } = *self;
        if let Some(column) = column {
            return (wander[column].max(usual_wander).max(unseen_wander), 0.0);
        }
        // One cause may move all the columns, and then their wanders add up.
        let beyond_chance: f64 = wander.iter().map(|it| (it - unseen_wander).max(0.0)).sum();
        (wander.iter().copied().fold(unseen_wander.max(beyond_chance), f64::max), beyond_chance)
    }
}

/// Of a window's mean of white noise.
fn white_variance(window: usize) -> f64 {
    1.0 / (2 * WINDOWS[window] - 1) as f64
}

/// Of one column's mean over a window. A column that was all but silent is not trusted to stay so.
fn shift_variance(seen: f64, window: usize) -> f64 {
    seen.max(white_variance(window) / 2.0)
}

/// The same for the spread of so many columns together.
pub(super) fn usual_spread(seen: f64, columns: f64) -> f64 {
    seen.max(columns / 4.0)
}
