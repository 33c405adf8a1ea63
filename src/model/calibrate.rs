//! Scores every training row with a model that has not seen it, and sets limits from that.

use std::ops::Range;

use super::averages::{Averages, CLIP, Kind, Layout, Statistic, WINDOWS};
use super::limits::{Limits, Percentiles, Tail};
use super::matrix::{LANES, Lanes, add_scaled, dot, lanes, larger, vectorised};
use super::parallel;
use super::projection::{Projected, Projection};
use super::runs::{Runs, batches, count, split};
use super::signals::Signals;

const BATCH: usize = 192;
const BLOCKS_A_FOLD: usize = 4;
/// A record of n rows cannot rule out a slow wander of the surprise with a variance of this
/// over n. Only a wander beyond it is believed when it is seen, and then it is added.
const UNSEEN_WANDER: f64 = 10.0;
/// The least that matters: a burst in deviations, and a spread over its typical value.
const BURST_FLOOR: f64 = 4.5;
const SPREAD_FLOOR: f64 = 2.5;
const TOTAL_SPREAD_FLOOR: f64 = 1.3;

/// Projects the rows a batch at a time.
#[inline(always)]
pub(super) fn project_rows(
    signals: &Signals,
    projection: &Projection,
    runs: &[Range<usize>],
    mut take: impl FnMut(&Projected),
) {
    let (mut rows, mut projected) = (Vec::new(), Projected::default());
    for batch in batches(runs, BATCH) {
        signals.stack(batch, projection.lags(), &mut rows);
        projection.standardise(&mut rows);
        projection.project(&rows, &mut projected);
        take(&projected);
    }
}

/// For each row in turn.
#[derive(Default)]
pub(super) struct Series {
    pub t2: Vec<f32>,
    pub spe: Vec<f32>,
    /// The squared length of the surprise.
    pub surprise: Vec<f32>,
}

impl Series {
    #[inline(always)]
    pub fn add(&mut self, projected: &Projected, width: usize) {
        self.t2.extend(&projected.t2);
        self.spe.extend(&projected.spe);
        for surprise in projected.surprises.chunks(width) {
            self.surprise.push(dot(surprise, surprise));
        }
    }
}

/// What the statistics did in one block of rows.
struct Block {
    rows: f64,
    maxima: Vec<Lanes>,
    sums: Vec<Lanes>,
    /// Of the clipped surprise.
    surprise_sums: Vec<f32>,
}

/// `projections` has, for each fold, the model of all the others.
pub(super) fn calibrate(
    signals: &Signals,
    folds: &[Runs],
    projections: &[Projection],
) -> (Limits, Series) {
    let rows: usize = folds.iter().map(|runs| count(runs)).sum();
    let block_rows = rows as f64 / (folds.len() * BLOCKS_A_FOLD) as f64;
    let windows = WINDOWS.iter().filter(|&&window| window as f64 <= block_rows).count().max(1);
    let layout = Layout { width: signals.width, windows };
    let scored = parallel::map(folds.iter().zip(projections), |(runs, projection)| {
        vectorised(
            #[inline(always)]
            || score_fold(signals, projection, runs, layout),
        )
    });

    let (mut series, mut blocks, mut wander) = (Series::default(), vec![], vec![0.0; layout.width]);
    for (fold, fold_blocks) in scored {
        for (column, wander) in wander.iter_mut().enumerate() {
            let sum: f32 = fold_blocks.iter().map(|block| block.surprise_sums[column]).sum();
            *wander += (f64::from(sum) / fold.t2.len() as f64).powi(2) / folds.len() as f64;
        }
        series.t2.extend(fold.t2);
        series.spe.extend(fold.spe);
        series.surprise.extend(fold.surprise);
        blocks.extend(fold_blocks);
    }
    wander.iter_mut().for_each(|wander| *wander = wander.max(UNSEEN_WANDER / rows as f64));
    let tails = (layout.statistics().enumerate())
        .map(|(lane, it)| it.map_or_else(Tail::default, |it| tail(it, lane, &blocks, &wander)))
        .collect();
    let (t2, spe) = (percentiles(&series.t2), percentiles(&series.spe));
    (Limits::Calibrated { t2, spe, windows, block_rows, tails }, series)
}

#[inline(always)]
fn score_fold(
    signals: &Signals,
    projection: &Projection,
    runs: &[Range<usize>],
    layout: Layout,
) -> (Series, Vec<Block>) {
    let zeros = vec![[0.0; LANES]; layout.size()];
    let known = vec![[1.0; LANES]; layout.groups()];
    let (mut averages, mut statistics) = (Averages::new(layout), zeros.clone());
    let mut clipped = vec![0.0; layout.width];
    let (mut series, mut blocks) = (Series::default(), Vec::new());
    // Empty averages would flatter the first block, so a rehearsal fills them.
    let rehearsals = (count(runs) / (2 * WINDOWS[layout.windows - 1])).max(1);
    let rehearsal = split(runs, rehearsals).swap_remove(0);
    for (index, runs) in std::iter::once(rehearsal).chain(split(runs, BLOCKS_A_FOLD)).enumerate() {
        let mut block = Block {
            rows: count(&runs) as f64,
            maxima: zeros.clone(),
            sums: zeros.clone(),
            surprise_sums: vec![0.0; layout.width],
        };
        project_rows(
            signals,
            projection,
            &runs,
            #[inline(always)]
            |projected| {
                series.add(projected, layout.width);
                for surprise in projected.surprises.chunks(layout.width) {
                    averages.update((layout, projection.lags()), surprise, &known, &mut statistics);
                    let seen = block.maxima.iter_mut().zip(&mut block.sums);
                    for ((most, sum), value) in seen.zip(&statistics) {
                        *most = lanes(|i| larger(value[i], most[i]));
                        *sum = lanes(|i| sum[i] + value[i]);
                    }
                    for (clipped, value) in
                        clipped.iter_mut().zip(averages.row(layout, Kind::Burst))
                    {
                        *clipped = value.clamp(-CLIP, CLIP);
                    }
                    add_scaled(&mut block.surprise_sums, 1.0, &clipped);
                }
            },
        );
        if index == 0 {
            series = Series::default();
        } else {
            blocks.push(block);
        }
    }
    (series, blocks)
}

/// Fits a Gumbel law to the blocks' maxima by its moments. A scale from so few maxima may come
/// out too small by chance, so it is at least what normal noise would give. `wander` is the
/// variance of each column's slow wander, which a shift must also allow for.
fn tail(statistic: Statistic, lane: usize, blocks: &[Block], wander: &[f64]) -> Tail {
    const EULER: f64 = 0.5772;
    const SCALE_A_DEVIATION: f64 = 0.7797;
    let maxima = || blocks.iter().map(|block| f64::from(block.maxima.as_flattened()[lane]));
    let peak = maxima().sum::<f64>() / blocks.len() as f64;
    let squares: f64 = maxima().map(|most| (most - peak).powi(2)).sum();
    let seen = SCALE_A_DEVIATION * (squares / (blocks.len() - 1) as f64).sqrt();
    let typical = blocks.iter().map(|it| f64::from(it.sums.as_flattened()[lane])).sum::<f64>()
        / blocks.iter().map(|block| block.rows).sum::<f64>();

    let width = wander.len() as f64;
    // The variance of a window's mean of white noise.
    let white = |window: usize| 1.0 / (2 * WINDOWS[window] - 1) as f64;
    let (scale, offset, floor) = match (statistic.kind, statistic.column) {
        (Kind::Burst, _) => (seen.max(0.7), 0.0, BURST_FLOOR * BURST_FLOOR),
        (Kind::Shift(window), Some(column)) => {
            let normal = 2.0 * typical.max(white(window) / 2.0);
            (seen.max(normal) + 2.0 * wander[column], 0.0, 0.0)
        }
        (Kind::Shift(window), None) => {
            let normal = (typical / width).max(white(window) / 2.0) * (2.0 + width.sqrt() / 4.0);
            let most = wander.iter().copied().fold(0.0, f64::max);
            (seen.max(normal) + 2.0 * most, wander.iter().sum(), 0.0)
        }
        (Kind::Spread(window), column) => {
            let (terms, floor) =
                if column.is_some() { (1.0, SPREAD_FLOOR) } else { (width, TOTAL_SPREAD_FLOOR) };
            let typical = typical.max(terms / 4.0);
            let deviation = typical * (2.0 * white(window) / terms).sqrt();
            (seen.max(0.4 * deviation), 0.0, floor * typical)
        }
    };
    let mode = peak + offset - EULER * scale;
    [typical, mode, scale, floor].map(|value| value as f32).into()
}

fn percentiles(series: &[f32]) -> Percentiles {
    let mut values = series.to_vec();
    Percentiles([0.5, 0.9, 0.99].map(|share| {
        let rank = ((values.len() - 1) as f64 * share).round() as usize;
        f64::from(*values.select_nth_unstable_by(rank, f32::total_cmp).1)
    }))
}
