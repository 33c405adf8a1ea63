//! Dynamic PCA: from a lagged row to its scores, T², SPE and the innovation of its newest sample.

use fearless_simd::Simd;
use serde::{Deserialize, Serialize};

use super::factors::Factors;
use crate::maths::{
    lanes::{Vectors, add_scaled, dot, vectorised},
    matrix::Matrix,
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Projection {
    /// For each column of a lagged row. A constant column has a scale of 0.
    pub means: Vec<f32>,
    pub scales: Vec<f32>,
    /// The kept components as columns, and their variances.
    pub loadings: Matrix,
    pub eigenvalues: Vec<f32>,
    /// From a z-scored row to the innovation: the error of predicting the newest sample from the
    /// older ones, decorrelated and scaled so that each entry stays closest to its own channel.
    /// It is changed only through [`Self::signatures_mut`].
    pub whitener: Matrix,
    /// The same matrix, if it has such a form.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub factors: Option<Factors>,
    /// For each z-scored channel, one over the variance that the others in its sample leave.
    pub precisions: Vec<f32>,
}

#[derive(Default)]
pub(crate) struct Projected {
    pub scores: Vec<f32>,
    pub innovation: Vec<f32>,
    pub t2: f32,
    pub spe: f32,
    /// What the kept components leave of each column.
    pub left_over: Vec<f32>,
    causes: Vec<f32>,
}

impl Projection {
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

    /// What one deviation in a column adds to the innovation.
    pub fn signature(&self, column: usize) -> &[f32] {
        self.whitener.column(column)
    }

    pub fn signatures_mut(&mut self) -> impl Iterator<Item = &mut [f32]> {
        self.factors = None;
        self.whitener.columns_mut()
    }

    pub fn is_sound(&self, width: usize) -> bool {
        let columns = self.columns();
        width > 0
            && columns.is_multiple_of(width)
            && self.scales.len() == columns
            && self.precisions.len() == width
            && [&self.means, &self.scales, &self.precisions]
                .iter()
                .all(|values| values.iter().all(|value| value.is_finite()))
            && (1..=columns).contains(&self.components())
            && self.eigenvalues.iter().all(|value| value.is_finite() && *value > 0.0)
            && self.loadings.has_shape(columns, self.components())
            && self.whitener.has_shape(width, columns)
            && self.factors.iter().all(|factors| factors.has_shape(width, columns))
    }

    /// Makes the way from the trained mean to this z-scored row a normal one to move along.
    pub fn allow(&mut self, row: &[f32]) {
        let mut way = Projected::default();
        self.project(row, &mut way);
        let length = dot(&way.innovation, &way.innovation).max(f32::MIN_POSITIVE);
        for column in self.signatures_mut() {
            add_scaled(column, -dot(column, &way.innovation) / length, &way.innovation);
        }
        self.eigenvalues.iter_mut().zip(&way.scores).for_each(|(it, score)| *it += score * score);
        if way.spe > 1.0 {
            let kept = self.components();
            self.loadings = Matrix::from_fn(row.len(), kept + 1, |at, component| match component {
                _ if component < kept => self.loadings.column(component)[at],
                _ => way.left_over[at] / way.spe.sqrt(),
            });
            self.eigenvalues.push(1.0 + way.spe);
        }
    }

    /// Z-scores a lagged row of signals in place.
    #[inline(always)]
    pub fn standardise(&self, row: &mut [f32]) {
        for ((cell, mean), scale) in row.iter_mut().zip(&self.means).zip(&self.scales) {
            *cell = (*cell - mean) * scale;
        }
    }

    /// Projects a z-scored row.
    pub fn project(&self, row: &[f32], out: &mut Projected) {
        vectorised!(simd => self.project_with(simd, row, out));
    }

    /// The same, for code that is vectorised already.
    #[inline(always)]
    pub fn project_with(&self, simd: impl Simd, row: &[f32], out: &mut Projected) {
        out.scores.resize(self.components(), 0.0);
        out.innovation.resize(self.width(), 0.0);
        out.left_over.resize(row.len(), 0.0);
        match &self.factors {
            Some(factors) => factors.times(simd, row, &mut out.causes, &mut out.innovation),
            None => self.whitener.times(simd, row, &mut out.innovation),
        }
        self.loadings.transposed_times(simd, row, &mut out.scores);
        self.loadings.times(simd, &out.scores, &mut out.left_over);
        out.left_over.iter_mut().zip(row).for_each(|(fitted, cell)| *fitted = cell - *fitted);
        out.t2 = out.scores.iter().zip(&self.eigenvalues).map(|(t, value)| t * t / value).sum();
        let keeps_all = self.components() == row.len();
        out.spe = if keeps_all { 0.0 } else { simd.dot(&out.left_over, &out.left_over) };
    }
}
