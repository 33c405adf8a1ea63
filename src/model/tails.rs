//! How far each statistic of the averages strays on unseen rows, as a law that can be continued
//! to any false-alarm rate. Maxima over blocks are used, because rows are not independent.

use serde::{Deserialize, Serialize};

use super::averages::{Kind, Layout, Statistic, WINDOWS};
use super::matrix::Lanes;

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

/// What the statistics did in one block of rows.
pub(super) struct Block {
    pub rows: f64,
    pub maxima: Vec<Lanes>,
    pub sums: Vec<Lanes>,
    /// Of the clipped surprise.
    pub surprise_sums: Vec<f32>,
}

/// One statistic over all the blocks.
#[derive(Clone, Copy)]
struct Seen {
    typical: f64,
    /// The mean of the maxima, and the Gumbel scale that their deviation implies.
    peak: f64,
    scale: f64,
}

impl Seen {
    fn of(blocks: &[Block], lane: usize, rows: f64) -> Self {
        const SCALE_A_DEVIATION: f64 = 0.7797;
        let maxima = || blocks.iter().map(|block| f64::from(block.maxima.as_flattened()[lane]));
        let peak = maxima().sum::<f64>() / blocks.len() as f64;
        let squares: f64 = maxima().map(|most| (most - peak).powi(2)).sum();
        let sum: f64 = blocks.iter().map(|block| f64::from(block.sums.as_flattened()[lane])).sum();
        let scale = SCALE_A_DEVIATION * (squares / (blocks.len() - 1) as f64).sqrt();
        Self { typical: sum / rows, peak, scale }
    }
}

/// A tail for each lane of the layout. `wander` is the variance of each column's fold means.
pub(super) fn fit(layout: Layout, blocks: &[Block], wander: &[f64]) -> Vec<Tail> {
    let rows: f64 = blocks.iter().map(|block| block.rows).sum();
    let mut tails = vec![Tail::default(); layout.statistics().count()];
    let seen: Vec<_> = (layout.statistics().enumerate())
        .filter_map(|(lane, it)| Some((lane, it?, Seen::of(blocks, lane, rows))))
        .collect();
    let alike =
        |a: &Statistic, b: &Statistic| a.kind == b.kind && a.column.is_some() && b.column.is_some();
    for siblings in seen.chunk_by(|a, b| alike(&a.1, &b.1)) {
        // Among many columns, some scales come out too small by chance, and would cry wolf.
        let mut scales: Vec<f64> = siblings.iter().map(|(_, _, seen)| seen.scale).collect();
        let middle = (scales.len() - 1) / 2;
        let usual = *scales.select_nth_unstable_by(middle, f64::total_cmp).1;
        for &(lane, statistic, seen) in siblings {
            let seen = Seen { scale: seen.scale.max(usual), ..seen };
            tails[lane] = tail(statistic, seen, wander, UNSEEN_WANDER / rows);
        }
    }
    tails
}

/// A scale is never less than normal noise would give, and a shift also allows for wander.
fn tail(statistic: Statistic, seen: Seen, wander: &[f64], unseen_wander: f64) -> Tail {
    const EULER: f64 = 0.5772;
    let Seen { typical, peak, scale } = seen;
    let width = wander.len() as f64;
    // The variance of a window's mean of white noise.
    let white = |window: usize| 1.0 / (2 * WINDOWS[window] - 1) as f64;
    let (scale, offset, floor) = match (statistic.kind, statistic.column) {
        (Kind::Burst, _) => ((SCALE_MARGIN * scale).max(0.7), 0.0, BURST_FLOOR * BURST_FLOOR),
        (Kind::Shift(window), Some(column)) => {
            let normal = 2.0 * typical.max(white(window) / 2.0);
            (scale.max(normal) + 2.0 * wander[column].max(unseen_wander), 0.0, 0.0)
        }
        (Kind::Shift(window), None) => {
            let normal = (typical / width).max(white(window) / 2.0) * (2.0 + width.sqrt() / 4.0);
            let most = wander.iter().copied().fold(unseen_wander, f64::max);
            let beyond_chance = wander.iter().map(|it| (it - unseen_wander).max(0.0)).sum();
            (scale.max(normal) + 2.0 * most, beyond_chance, 0.0)
        }
        (Kind::Spread(window), column) => {
            let (terms, floor) =
                if column.is_some() { (1.0, SPREAD_FLOOR) } else { (width, TOTAL_SPREAD_FLOOR) };
            let typical = typical.max(terms / 4.0);
            let deviation = typical * (2.0 * white(window) / terms).sqrt();
            ((SCALE_MARGIN * scale).max(0.4 * deviation), 0.0, floor * typical)
        }
    };
    [typical, peak + offset - EULER * scale, scale, floor].map(|value| value as f32).into()
}
