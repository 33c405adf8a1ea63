//! Scores every training row with a model that has not seen it, and sets limits from that.

use std::ops::Range;

use super::averages::{Averages, CLIP, Kind, Layout, WINDOWS};
use super::limits::{Limits, Percentiles};
use super::matrix::{LANES, dot, lanes, larger, smaller, vectorised};
use super::parallel;
use super::projection::{Projected, Projection};
use super::runs::{Runs, batches, count, split};
use super::signals::Signals;
use super::tails::{self, Block, Spikes};

const BATCH: usize = 192;
const BLOCKS_A_FOLD: usize = 4;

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

/// `projections` has, for each fold, the model of all the others. `load_share` is the `wander` of
/// [`Limits::Calibrated`].
pub(super) fn calibrate(
    signals: &Signals,
    folds: &[Runs],
    projections: &[Projection],
    load_share: f64,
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
    let tails = tails::fit(layout, &blocks, &wander);
    let (t2, spe) = (percentiles(&series.t2), percentiles(&series.spe));
    let spikes = (0..layout.width).map(|column| Spikes::fit(&blocks, column)).collect();
    let limits =
        Limits::Calibrated { t2, spe, wander: load_share, windows, block_rows, tails, spikes };
    (limits, series)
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
            largest_squares: vec![0.0; layout.width],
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
                    let seen = block.surprise_sums.iter_mut().zip(&mut block.largest_squares);
                    for ((sum, largest), value) in seen.zip(averages.row(layout, Kind::Burst)) {
                        *sum += larger(smaller(*value, CLIP), -CLIP);
                        *largest = larger(value * value, *largest);
                    }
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

fn percentiles(series: &[f32]) -> Percentiles {
    let mut values = series.to_vec();
    Percentiles([0.5, 0.9, 0.99].map(|share| {
        let rank = ((values.len() - 1) as f64 * share).round() as usize;
        f64::from(*values.select_nth_unstable_by(rank, f32::total_cmp).1)
    }))
}
