//! Training rows that are far from what the rows before them foretell.

use std::ops::Range;

use super::textbook::chi_squared_quantile;
use crate::maths::runs::{Runs, joined};

const CONFIDENCE: f64 = 0.995;
/// With fewer rows, the distances mostly measure the error of the covariance.
pub(super) const ROWS_A_COLUMN: usize = 3;
const REPORTED: usize = 50;

#[derive(Default)]
pub(super) struct Outliers {
    pub all: Runs,
    /// In time order.
    pub worst: Runs,
}

/// `distances` has, for each row, the squared Mahalanobis distance of its newest sample.
pub(super) fn find(runs: &[Range<usize>], distances: &[f32], width: usize) -> Outliers {
    let limit = chi_squared_quantile(width as f64, CONFIDENCE) as f32;
    let rows = runs.iter().cloned().flatten().zip(distances);
    let beyond: Vec<_> = rows.filter(|(_, distance)| **distance > limit).collect();
    let all = joined(beyond.iter().map(|(row, _)| *row));
    let mut excesses = beyond.iter().map(|(_, distance)| *distance - limit);
    let mut ranked: Vec<(f32, _)> =
        all.iter().map(|run| (excesses.by_ref().take(run.len()).sum(), run.clone())).collect();
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut worst: Runs = ranked.into_iter().take(REPORTED).map(|(_, run)| run).collect();
    worst.sort_by_key(|run| run.start);
    Outliers { all, worst }
}
