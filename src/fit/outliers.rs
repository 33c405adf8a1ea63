//! Training rows that are far from what the rows before them foretell.

use std::ops::Range;

use super::textbook::chi_squared_quantile;
use crate::maths::runs::{Runs, joined};

const CONFIDENCE: f64 = 0.995;
/// With fewer rows, the distances mostly measure the error of the covariance.
pub(super) const ROWS_A_COLUMN: usize = 3;
/// Outlying rows that are this near are reported as one stretch.
const BRIDGED: usize = 10;
const REPORTED: usize = 50;

#[derive(Default)]
pub(super) struct Outliers {
    pub were_sought: bool,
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
    let stretch = |rows: &[(usize, &f32)]| {
        // The logarithm keeps one wild row from outweighing a long stretch.
        let weight = rows.iter().map(|(_, distance)| (**distance / limit).ln()).sum();
        (weight, rows[0].0..rows[rows.len() - 1].0 + 1)
    };
    let mut ranked: Vec<(f32, _)> =
        beyond.chunk_by(|a, b| b.0 - a.0 <= BRIDGED).map(stretch).collect();
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut worst: Runs = ranked.into_iter().take(REPORTED).map(|(_, run)| run).collect();
    worst.sort_by_key(|run| run.start);
    Outliers { were_sought: true, all, worst }
}
