//! The single-precision matrices that scoring multiplies by.

use faer::linalg::matmul::matmul;
use faer::traits::pulp::{Arch, Simd, WithSimd};
use faer::{Accum, MatMut, MatRef, Par};
use serde::{Deserialize, Serialize};

/// Stored column by column.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Matrix {
    rows: usize,
    values: Vec<f32>,
}

impl Matrix {
    pub fn rounded(exact: MatRef<f64>) -> Self {
        let values = exact.col_iter().flat_map(|column| column.iter()).map(|&value| value as f32);
        Self { rows: exact.nrows(), values: values.collect() }
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn column(&self, column: usize) -> &[f32] {
        &self.values[column * self.rows..][..self.rows]
    }

    pub fn has_shape(&self, rows: usize, columns: usize) -> bool {
        self.rows == rows
            && rows.checked_mul(columns) == Some(self.values.len())
            && self.values.iter().all(|value| value.is_finite())
    }

    fn view(&self) -> MatRef<'_, f32> {
        MatRef::from_column_major_slice(&self.values, self.rows, self.values.len() / self.rows)
    }

    /// Multiplies each of the vectors that lie end to end in `inputs`.
    pub fn times(&self, inputs: &[f32], outputs: &mut [f32]) {
        product(self.view(), inputs, outputs);
    }

    /// The same with the transpose.
    pub fn transposed_times(&self, inputs: &[f32], outputs: &mut [f32]) {
        product(self.view().transpose(), inputs, outputs);
    }
}

fn product(matrix: MatRef<f32>, inputs: &[f32], outputs: &mut [f32]) {
    let count = inputs.len() / matrix.ncols();
    let inputs = MatRef::from_column_major_slice(inputs, matrix.ncols(), count);
    let outputs = MatMut::from_column_major_slice_mut(outputs, matrix.nrows(), count);
    matmul(outputs, Accum::Replace, matrix, inputs, 1.0, Par::Seq);
}

/// Runs `job` compiled for the widest vector instructions of this processor. Only code that is
/// inlined into it gains.
#[inline(always)]
pub(crate) fn vectorised<R>(job: impl FnOnce() -> R) -> R {
    struct Job<F>(F);
    impl<R, F: FnOnce() -> R> WithSimd for Job<F> {
        type Output = R;
        #[inline(always)]
        fn with_simd<S: Simd>(self, _: S) -> R {
            self.0()
        }
    }
    Arch::new().dispatch(Job(job))
}

/// Sums are kept in this many lanes, so that they vectorise.
pub(crate) const LANES: usize = 8;

#[inline(always)]
pub(crate) fn dot(a: &[f32], b: &[f32]) -> f32 {
    let ((a_groups, a_rest), (b_groups, b_rest)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
    let mut sums = [0.0; LANES];
    for (a, b) in a_groups.iter().zip(b_groups) {
        sums = std::array::from_fn(|lane| sums[lane] + a[lane] * b[lane]);
    }
    sums.iter().sum::<f32>() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f32>()
}

/// `sum += weight × vector`
#[inline(always)]
pub(crate) fn add_scaled(sum: &mut [f32], weight: f32, vector: &[f32]) {
    for (sum, value) in sum.iter_mut().zip(vector) {
        *sum += weight * value;
    }
}
