//! From a lagged row to its scores, its residual and the surprise in its newest sample.

use std::ops::RangeInclusive;

use faer::Mat;
use serde::{Deserialize, Serialize};

use super::FitError;
use super::components::Eigen;
use super::matrix::{Matrix, add_scaled, dot};

/// No component is trusted to be quieter than this: it is near the rounding of the sums.
pub(super) const LEAST_VARIANCE: f64 = 1e-5;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Projection {
    /// For each column of a lagged row.
    means: Vec<f32>,
    scales: Vec<f32>,
    /// The kept components as columns, and their variances.
    loadings: Matrix,
    eigenvalues: Vec<f32>,
    /// From a z-scored row to the surprise: the error of predicting the newest sample from the
    /// older ones, decorrelated and scaled so that each entry stays closest to its own channel.
    whitener: Matrix,
}

/// The results for one or more rows, each kind end to end.
#[derive(Default)]
pub(crate) struct Projected {
    pub scores: Vec<f32>,
    pub surprises: Vec<f32>,
    pub t2: Vec<f32>,
    pub spe: Vec<f32>,
    pub residuals: Vec<f32>,
}

impl Projection {
    /// `variances` is what each component, kept or not, is expected to vary by on new data.
    pub(super) fn new(
        (means, scales): (&[f64], &[f64]),
        eigen: &Eigen,
        variances: &[f64],
        kept: usize,
        width: usize,
    ) -> Result<Self, FitError> {
        let vectors = &eigen.vectors;
        let weighted = Mat::from_fn(width, means.len(), |channel, component| {
            vectors[(channel, component)] / variances[component].max(LEAST_VARIANCE)
        });
        // The newest sample's rows of the inverse covariance. Their first block is the inverse
        // covariance of the prediction error.
        let precision = weighted * vectors.transpose();
        let error = Eigen::of(precision.subcols(0, width))?;
        let whitener = error.rebuilt(|value| value.sqrt().recip()) * precision;
        let rounded = |values: &[f64]| values.iter().map(|&value| value as f32).collect();
        let eigenvalues = eigen.values[..kept].iter().map(|value| value.max(LEAST_VARIANCE) as f32);
        Ok(Self {
            means: rounded(means),
            scales: rounded(scales),
            loadings: Matrix::rounded(vectors.subcols(0, kept)),
            eigenvalues: eigenvalues.collect(),
            whitener: Matrix::rounded(whitener.as_ref()),
        })
    }

    /// Channels in a sample.
    pub fn width(&self) -> usize {
        self.whitener.rows()
    }

    pub fn columns(&self) -> usize {
        self.means.len()
    }

    pub fn lags(&self) -> usize {
        self.columns() / self.width() - 1
    }

    pub fn components(&self) -> usize {
        self.eigenvalues.len()
    }

    pub fn eigenvalues(&self) -> &[f32] {
        &self.eigenvalues
    }

    pub fn loading(&self, component: usize, column: usize) -> f32 {
        self.loadings.column(component)[column]
    }

    pub fn mean(&self, column: usize) -> f32 {
        self.means[column]
    }

    pub fn scale(&self, column: usize) -> f32 {
        self.scales[column]
    }

    /// What one deviation in a column adds to the surprise.
    pub fn signature(&self, column: usize) -> &[f32] {
        self.whitener.column(column)
    }

    /// What a lasting step of one unit in a channel's signal adds to the surprise, once it has
    /// reached these lags.
    pub fn step_signature(&self, channel: usize, lags: RangeInclusive<usize>) -> Vec<f32> {
        let mut signature = vec![0.0; self.width()];
        for column in lags.map(|lag| lag * self.width() + channel) {
            add_scaled(&mut signature, self.scale(column), self.signature(column));
        }
        signature
    }

    pub(super) fn is_sound(&self, width: usize, lags: usize) -> bool {
        let columns = width * (lags + 1);
        self.means.len() == columns
            && self.scales.len() == columns
            && self.means.iter().chain(&self.scales).all(|value| value.is_finite())
            && (1..=columns).contains(&self.components())
            && self.eigenvalues.iter().all(|value| value.is_finite() && *value > 0.0)
            && self.loadings.has_shape(columns, self.components())
            && self.whitener.has_shape(width, columns)
    }

    /// Z-scores lagged rows of signals in place.
    #[inline(always)]
    pub fn standardise(&self, rows: &mut [f32]) {
        for row in rows.chunks_mut(self.columns()) {
            for ((cell, mean), scale) in row.iter_mut().zip(&self.means).zip(&self.scales) {
                *cell = (*cell - mean) * scale;
            }
        }
    }

    /// Projects z-scored rows.
    #[inline(always)]
    pub fn project(&self, rows: &[f32], out: &mut Projected) {
        let (columns, kept) = (self.columns(), self.components());
        let count = rows.len() / columns;
        out.scores.resize(count * kept, 0.0);
        out.surprises.resize(count * self.width(), 0.0);
        out.residuals.resize(rows.len(), 0.0);
        self.whitener.times(rows, &mut out.surprises);
        self.loadings.transposed_times(rows, &mut out.scores);
        self.loadings.times(&out.scores, &mut out.residuals);
        out.residuals.iter_mut().zip(rows).for_each(|(fitted, cell)| *fitted = cell - *fitted);
        out.t2.clear();
        out.spe.clear();
        for (scores, residual) in out.scores.chunks(kept).zip(out.residuals.chunks(columns)) {
            out.t2.push(scores.iter().zip(&self.eigenvalues).map(|(t, value)| t * t / value).sum());
            out.spe.push(if kept == columns { 0.0 } else { dot(residual, residual) });
        }
    }
}
