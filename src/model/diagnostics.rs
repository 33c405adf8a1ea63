//! What training found, kept in the model so that a report needs no data.

use std::ops::Range;

use faer::Mat;
use serde::{Deserialize, Serialize};

use super::calibrate::project_rows;
use super::projection::Projection;
use super::runs::{Runs, thinned};
use super::signals::Signals;

pub(super) const EIGENVALUES: usize = 60;
const SCATTER_POINTS: usize = 1000;
const UNSEEN_POINTS: usize = 500;
const DUPLICATES: usize = 50;
const DUPLICATE_CORRELATION: f64 = 0.995;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Diagnostics {
    /// Lagged rows that the model was fitted on.
    pub rows: usize,
    /// Channels that the model does not use.
    pub set_aside: Vec<ChannelNote>,
    /// Channels that it watches in a special way.
    pub treated: Vec<ChannelNote>,
    pub notes: Vec<String>,
    /// The leading ones.
    pub eigenvalues: Vec<f64>,
    pub total_variance: f64,
    /// What random data would give in place of each eigenvalue.
    pub parallel_line: Vec<f64>,
    /// PC1 and PC2 of evenly spaced rows, in deviations.
    pub scatter: Vec<[f32; 2]>,
    /// The worst stretches of training rows, in time order.
    pub outlying: Vec<Range<usize>>,
    /// Pairs of channels that say the same, with their correlation.
    pub duplicates: Vec<(String, String, f64)>,
    /// The statistics on rows left out of the fit, thinned to their peaks.
    pub unseen: Vec<UnseenPoint>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChannelNote {
    pub channel: String,
    pub why: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct UnseenPoint {
    pub row: usize,
    pub t2: f32,
    pub spe: f32,
}

pub(super) fn scatter(signals: &Signals, projection: &Projection, runs: &Runs) -> Vec<[f32; 2]> {
    let rows: Runs = thinned(runs, SCATTER_POINTS).map(|row| row..row + 1).collect();
    let mut points = Vec::new();
    project_rows(signals, projection, &rows, |projected| {
        let deviations = |component: usize| {
            let variance = projection.eigenvalues().get(component);
            variance.map_or(0.0, |variance| projected.scores[component] / variance.sqrt())
        };
        points.push([deviations(0), deviations(1)]);
    });
    points
}

pub(super) fn duplicates(names: &[&str], correlation: &Mat<f64>) -> Vec<(String, String, f64)> {
    let pairs = (0..names.len()).flat_map(|i| (i + 1..names.len()).map(move |j| (i, j)));
    let mut pairs: Vec<_> =
        pairs.filter(|&pair| correlation[pair].abs() >= DUPLICATE_CORRELATION).collect();
    pairs.sort_by(|&a, &b| correlation[b].abs().total_cmp(&correlation[a].abs()));
    let named = |(i, j): (usize, usize)| {
        (names[i].to_owned(), names[j].to_owned(), correlation[(i, j)].clamp(-1.0, 1.0))
    };
    pairs.into_iter().take(DUPLICATES).map(named).collect()
}

pub(super) fn unseen(runs: &Runs, t2: &[f32], spe: &[f32]) -> Vec<UnseenPoint> {
    let stride = t2.len().div_ceil(UNSEEN_POINTS);
    let peak = |values: &[f32]| values.iter().copied().fold(0.0, f32::max);
    thinned(runs, UNSEEN_POINTS)
        .zip(t2.chunks(stride).zip(spe.chunks(stride)))
        .map(|(row, (t2, spe))| UnseenPoint { row, t2: peak(t2), spe: peak(spe) })
        .collect()
}
