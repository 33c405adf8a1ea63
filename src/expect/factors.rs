//! A wide whitener in few numbers. Many channels mostly follow their own past and a few causes
//! that they share, and the rest of the matrix is chance.

use faer::{Mat, MatRef};
use fearless_simd::Simd;
use serde::{Deserialize, Serialize};

use crate::constants::NEGLIGIBLE_VARIANCE;
use crate::maths::eigen::Eigen;
use crate::maths::matrix::Matrix;

/// A smaller matrix stays in the processor's nearest cache, and is quick as it is.
const FEW_CELLS: usize = 8192;
/// Factors are worth having if they have this many times fewer cells.
const SAVING: usize = 3;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Factors {
    /// For each column of a row, its weight in its own channel's innovation.
    own: Vec<f32>,
    /// A column for each cause: how it is read from a row, and what it does to each innovation.
    causes: Matrix,
    effects: Matrix,
}

impl Factors {
    /// All but what adds next to nothing for rows of this covariance, if that is little enough.
    /// The `groups` of channels share no cause, so each keeps to the columns that it reads.
    pub fn of(whitener: MatRef<f64>, covariance: &Mat<f64>, groups: &[Vec<usize>]) -> Option<Self> {
        let (width, columns) = whitener.shape();
        if width * columns <= FEW_CELLS {
            return None;
        }
        let shared = Mat::from_fn(width, columns, |row, column| {
            if column % width == row { 0.0 } else { whitener[(row, column)] }
        });
        let (spread, mut effects) = (&shared * covariance * shared.transpose(), Vec::new());
        for group in groups {
            let part = Mat::from_fn(group.len(), group.len(), |i, j| spread[(group[i], group[j])]);
            let Eigen { values, vectors } = Eigen::of(part.as_ref())?;
            for cause in 0..values.partition_point(|variance| *variance > NEGLIGIBLE_VARIANCE) {
                let effect = |row| group.binary_search(&row).map_or(0.0, |at| vectors[(at, cause)]);
                effects.push(Vec::from_iter((0..width).map(effect)));
            }
        }
        let effects = Mat::from_fn(width, effects.len(), |row, cause| effects[cause][row]);
        (SAVING * effects.ncols() * (width + columns) <= width * columns).then(|| Self {
            own: (0..columns).map(|column| whitener[(column % width, column)] as f32).collect(),
            causes: Matrix::rounded((shared.transpose() * &effects).as_ref()),
            effects: Matrix::rounded(effects.as_ref()),
        })
    }

    /// The matrix that they stand for.
    pub fn product(&self) -> Matrix {
        let shared = self.effects.view() * self.causes.view().transpose();
        let own = |row, column| if column % shared.nrows() == row { self.own[column] } else { 0.0 };
        Matrix::from_fn(shared.nrows(), shared.ncols(), |row, column| {
            shared[(row, column)] + own(row, column)
        })
    }

    pub fn has_shape(&self, width: usize, columns: usize) -> bool {
        self.own.len() == columns
            && self.own.iter().all(|weight| weight.is_finite())
            && self.causes.has_shape(columns, self.causes.columns())
            && self.effects.has_shape(width, self.causes.columns())
    }

    #[inline(always)]
    pub fn times(
        &self,
        simd: impl Simd,
        row: &[f32],
        causes: &mut Vec<f32>,
        innovation: &mut [f32],
    ) {
        causes.resize(self.causes.columns(), 0.0);
        self.causes.transposed_times(simd, row, causes);
        self.effects.times(simd, causes, innovation);
        let width = innovation.len();
        for (sample, weights) in row.chunks(width).zip(self.own.chunks(width)) {
            for ((entry, cell), weight) in innovation.iter_mut().zip(sample).zip(weights) {
                *entry += weight * cell;
            }
        }
    }
}
