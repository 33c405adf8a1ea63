//! Scores every training row with a model that has not seen it, and sets limits from that.

use std::ops::Range;

use super::averages::{Averages, WINDOWS};
use super::limits::Limits;
use super::matrix::vectorised;
use super::projection::{Projected, Projection};
use super::signals::{Runs, Signals, batches, count};

const BATCH: usize = 256;

/// Projects the rows a batch at a time.
pub(super) fn project_rows(
    signals: &Signals,
    projection: &Projection,
    runs: &[Range<usize>],
    mut take: impl FnMut(&Projected),
) {
    let lags = projection.columns() / signals.width - 1;
    let (mut rows, mut projected) = (Vec::new(), Projected::default());
    for batch in batches(runs, BATCH) {
        signals.stack(batch, lags, &mut rows);
        vectorised(
            #[inline(always)]
            || {
                projection.standardise(&mut rows);
                projection.project(&rows, &mut projected);
            },
        );
        take(&projected);
    }
}

/// The limits, and each statistic's series.
pub(super) fn calibrate(
    signals: &Signals,
    folds: &[Runs],
    projections: &[Projection],
) -> (Limits, Vec<Vec<f32>>) {
    let rows: usize = folds.iter().map(|runs| count(runs)).sum();
    let windows = WINDOWS.iter().filter(|&&window| window <= rows / 40).count().max(1);
    let mut averages = Averages::new(signals.width, windows);
    let mut series = vec![Vec::with_capacity(rows); 3 + windows];
    let mut statistics = vec![0.0; series.len()];
    for (runs, projection) in folds.iter().zip(projections) {
        project_rows(signals, projection, runs, |projected| {
            for (row, surprise) in projected.surprises.chunks(signals.width).enumerate() {
                (statistics[0], statistics[1]) = (projected.t2[row], projected.spe[row]);
                averages.update(surprise, &mut statistics[2..]);
                series.iter_mut().zip(&statistics).for_each(|(series, &value)| series.push(value));
            }
        });
    }
    let quantile = |statistic: usize, share: f64| {
        let mut values = series[statistic].clone();
        let rank = ((rows - 1) as f64 * share) as usize;
        f64::from(*values.select_nth_unstable_by(rank, f32::total_cmp).1)
    };
    let limits = Limits::Calibrated {
        t2: 1.5 * quantile(0, 0.99),
        spe: 1.5 * quantile(1, 0.99),
        energy: (quantile(2, 0.5).ln(), (quantile(2, 0.75) / quantile(2, 0.25)).ln() / 1.349 * 1.2),
        drifts: (3..series.len()).map(|statistic| 3.0 * quantile(statistic, 1.0)).collect(),
    };
    (limits, series)
}
