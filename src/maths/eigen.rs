//! Decompositions of symmetric matrices. Each gives `None` if the numbers are too extreme.

use faer::diag::Diag;
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::evd::{ComputeEigenvectors, self_adjoint_evd, self_adjoint_evd_scratch};
use faer::linalg::solvers::{DenseSolveCore, Solve};
use faer::{Mat, MatRef, Par, Side};

/// Eigenvalues, largest first, and their vectors as columns.
pub(crate) struct Eigen {
    pub values: Vec<f64>,
    pub vectors: Mat<f64>,
}

impl Eigen {
    pub fn of(symmetric: MatRef<f64>) -> Option<Self> {
        let size = symmetric.nrows();
        let (mut values, mut vectors) = (Diag::<f64>::zeros(size), Mat::zeros(size, size));
        let tuning = Default::default();
        let room =
            self_adjoint_evd_scratch::<f64>(size, ComputeEigenvectors::Yes, Par::Seq, tuning);
        self_adjoint_evd(
            symmetric,
            values.as_mut(),
            Some(vectors.as_mut().reverse_cols_mut()),
            Par::Seq,
            MemStack::new(&mut MemBuffer::new(room)),
            tuning,
        )
        .ok()?;
        // An eigenvector's sign is arbitrary: make its largest entry positive.
        for column in 0..size {
            let vector = vectors.col_as_slice_mut(column);
            let largest = vector.iter().copied().max_by(|a, b| a.abs().total_cmp(&b.abs()));
            if largest.is_some_and(|largest| largest < 0.0) {
                vector.iter_mut().for_each(|entry| *entry = -*entry);
            }
        }
        let values = values.column_vector().iter().rev().map(|value| value.max(0.0)).collect();
        Some(Self { values, vectors })
    }

    /// The matrix with these eigenvectors, and a function of each eigenvalue.
    pub fn rebuilt(&self, function: impl Fn(f64) -> f64) -> Mat<f64> {
        let values: Vec<f64> = self.values.iter().map(|&value| function(value)).collect();
        let size = values.len();
        Mat::from_fn(size, size, |i, j| self.vectors[(i, j)] * values[j]) * self.vectors.transpose()
    }

    /// The variance along each eigenvector of rows with another covariance.
    pub fn variances_in(&self, covariance: &Mat<f64>) -> Vec<f64> {
        let images = covariance * &self.vectors;
        (0..self.values.len()).map(|i| self.vectors.col(i).transpose() * images.col(i)).collect()
    }
}

/// The inverse of a covariance, and the logarithm of the covariance's determinant.
pub(crate) fn inverse(covariance: MatRef<f64>) -> Option<(Mat<f64>, f64)> {
    let factor = covariance.llt(Side::Lower).ok()?;
    let half: f64 = factor.L().diagonal().column_vector().iter().map(|value| value.ln()).sum();
    Some((factor.inverse(), 2.0 * half))
}

pub(crate) fn leading_rows_of_inverse(covariance: MatRef<f64>, rows: usize) -> Option<Mat<f64>> {
    let unit = Mat::<f64>::identity(covariance.nrows(), rows);
    Some(covariance.llt(Side::Lower).ok()?.solve(unit).transpose().to_owned())
}
