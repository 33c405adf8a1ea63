//! Sums and sums of products of lagged rows. They add and subtract, which makes folds cheap.

use std::ops::Range;

use faer::linalg::matmul::triangular::{BlockStructure, matmul};
use faer::{Accum, Mat, MatRef, Par};
use rayon::prelude::*;

use crate::maths::lanes::vectorised;
use crate::maths::runs::{Runs, batches, count, split};
use crate::maths::table::Table;

/// Rows summed in single precision before the sum moves to double.
const BATCH: usize = 512;

#[derive(Clone)]
pub(super) struct Moments {
    pub count: f64,
    sums: Vec<f64>,
    /// Only the lower triangle is meaningful.
    products: Mat<f64>,
}

impl Moments {
    /// Only the products with the newest sample are multiplied out. Each other block is the one
    /// before it on the diagonal, moved back a sample, so they differ only at the ends of runs.
    pub fn of(signals: &Table, runs: &[Range<usize>], lags: usize) -> Self {
        let width = signals.width;
        let columns = width * (lags + 1);
        let mut sums = vec![0.0; columns];
        let mut products = Mat::<f64>::zeros(columns, columns);

        let mut block = Mat::<f32>::zeros(width, width);
        for rows in batches(runs, BATCH) {
            let samples = |lag: usize| signals.samples(rows.start - lag..rows.end - lag);
            let matrix = |lag| MatRef::from_column_major_slice(samples(lag), width, rows.len());
            for lag in 0..=lags {
                let full = BlockStructure::Rectangular;
                let shape = if lag == 0 { BlockStructure::TriangularLower } else { full };
                let (left, right) = (matrix(lag), matrix(0).transpose());
                matmul(&mut block, shape, Accum::Replace, left, full, right, full, 1.0, Par::Seq);
                for column in 0..width {
                    let target = &mut products.col_as_slice_mut(column)[lag * width..];
                    add(target, 1.0, block.col_as_slice(column));
                }
            }
            samples(0).chunks(width).for_each(|sample| add(&mut sums, 1.0, sample));
        }

        let older = columns - width;
        let mut edge = Vec::new();
        for run in runs.iter().filter(|_| lags > 0) {
            for (row, sign) in [(run.start - 1, 1.0), (run.end - 1, -1.0)] {
                signals.stack(row, lags - 1, &mut edge);
                add(&mut sums[width..], sign, &edge);
                for column in 0..older {
                    let target = &mut products.col_as_slice_mut(width + column)[width + column..];
                    add(target, sign * f64::from(edge[column]), &edge[column..]);
                }
            }
        }
        for column in 0..older {
            sums[width + column] += sums[column];
            for row in column..older {
                products[(width + row, width + column)] += products[(row, column)];
            }
        }
        Self { count: count(runs) as f64, sums, products }
    }

    /// For each set of rows. Halves share out more evenly among cores, where memory allows.
    pub fn of_each(signals: &Table, sets: &[Runs], lags: usize) -> Vec<Self> {
        const MANY_COLUMNS: usize = 1024;
        let pieces = if signals.width * (lags + 1) < MANY_COLUMNS { 2 } else { 1 };
        let jobs: Vec<Runs> = sets.iter().flat_map(|runs| split(runs, pieces)).collect();
        let sums: Vec<Self> = jobs.par_iter().map(|runs| Self::of(signals, runs, lags)).collect();
        let mut sums = sums.into_iter();
        let next_set = || sums.by_ref().take(pieces).reduce(|a, b| a.combined(1.0, &b));
        std::iter::from_fn(next_set).collect()
    }

    /// These rows with (`sign` 1) or without (`sign` -1) the other rows.
    pub fn combined(mut self, sign: f64, other: &Self) -> Self {
        self.count += sign * other.count;
        self.sums.iter_mut().zip(&other.sums).for_each(|(sum, other)| *sum += sign * other);
        faer::zip!(&mut self.products, &other.products)
            .for_each(|faer::unzip!(product, other)| *product += sign * other);
        self
    }

    /// As if each channel had independent noise of this deviation added.
    pub fn blur(&mut self, noises: &[f64]) {
        for (column, noise) in (0..self.sums.len()).zip(noises.iter().cycle()) {
            self.products[(column, column)] += self.count * noise.powi(2);
        }
    }

    pub fn means(&self) -> Vec<f64> {
        self.sums.iter().map(|sum| sum / self.count).collect()
    }

    /// One over each column's deviation, or 0 for a constant column.
    pub fn scales(&self) -> Vec<f64> {
        let scale = |(column, sum): (usize, &f64)| {
            let squares = self.products[(column, column)] - sum * sum / self.count;
            if squares > 1e-20 { ((self.count - 1.0) / squares).sqrt() } else { 0.0 }
        };
        self.sums.iter().enumerate().map(scale).collect()
    }

    /// The covariance of the scaled columns about the given means, for as many as are given.
    pub fn covariance(&self, means: &[f64], scales: &[f64]) -> Mat<f64> {
        let columns = means.len();
        let mut covariance = Mat::zeros(columns, columns);
        for j in 0..columns {
            for i in j..columns {
                let centred = self.products[(i, j)] - means[i] * self.sums[j]
                    + means[j] * (self.count * means[i] - self.sums[i]);
                let value = centred * scales[i] * scales[j] / (self.count - 1.0);
                (covariance[(i, j)], covariance[(j, i)]) = (value, value);
            }
        }
        covariance
    }
}

fn add(sums: &mut [f64], weight: f64, values: &[f32]) {
    vectorised!(_ => for (sum, &value) in sums.iter_mut().zip(values) {
        *sum += weight * f64::from(value);
    });
}
