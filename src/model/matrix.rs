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
    #[inline(always)]
    pub fn times(&self, inputs: &[f32], outputs: &mut [f32]) {
        if outputs.len() != self.rows {
            return product(self.view(), inputs, outputs);
        }
        // For one vector, a general routine spends longer on choosing a kernel than in it.
        let done = self.rows_times::<64>(0, inputs, outputs);
        let done = self.rows_times::<24>(done, inputs, outputs);
        let done = self.rows_times::<8>(done, inputs, outputs);
        let done = self.rows_times::<2>(done, inputs, outputs);
        self.rows_times::<1>(done, inputs, outputs);
    }

    /// Takes `N` rows at a time, whose sums stay in registers. Gives the first row left over.
    #[inline(always)]
    fn rows_times<const N: usize>(&self, mut row: usize, input: &[f32], out: &mut [f32]) -> usize {
        while row + N <= self.rows {
            let mut sums = [0.0; N];
            for (column, &weight) in input.iter().enumerate() {
                let cells = &self.values[column * self.rows + row..][..N];
                for lane in 0..N {
                    sums[lane] += weight * cells[lane];
                }
            }
            out[row..row + N].copy_from_slice(&sums);
            row += N;
        }
        row
    }

    /// The same as [`Self::times`], with the transpose.
    #[inline(always)]
    pub fn transposed_times(&self, inputs: &[f32], outputs: &mut [f32]) {
        if inputs.len() != self.rows {
            return product(self.view().transpose(), inputs, outputs);
        }
        for (column, output) in outputs.iter_mut().enumerate() {
            *output = dot(self.column(column), inputs);
        }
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

/// Channels are worked on this many at a time, so that the work vectorises.
pub(crate) const LANES: usize = 8;
pub(crate) type Lanes = [f32; LANES];

#[inline(always)]
pub(crate) fn lanes(value: impl Fn(usize) -> f32) -> Lanes {
    let mut lanes = [0.0; LANES];
    for (index, lane) in lanes.iter_mut().enumerate() {
        *lane = value(index);
    }
    lanes
}

/// Unlike `f32::max`, this is one instruction. It gives `b` if `a` is NaN.
#[inline(always)]
pub(crate) fn larger(a: f32, b: f32) -> f32 {
    if a > b { a } else { b }
}

#[inline(always)]
pub(crate) fn smaller(a: f32, b: f32) -> f32 {
    if a < b { a } else { b }
}

#[inline(always)]
pub(crate) fn across(values: Lanes, join: impl Fn(f32, f32) -> f32) -> f32 {
    let half = [0, 1, 2, 3].map(|lane| join(values[lane], values[lane + 4]));
    join(join(half[0], half[2]), join(half[1], half[3]))
}

#[inline(always)]
pub(crate) fn dot(a: &[f32], b: &[f32]) -> f32 {
    let ((a_groups, a_rest), (b_groups, b_rest)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
    let mut sums = [0.0; LANES];
    for (a, b) in a_groups.iter().zip(b_groups) {
        sums = lanes(|lane| sums[lane] + a[lane] * b[lane]);
    }
    across(sums, |a, b| a + b) + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f32>()
}

/// `sum += weight × vector`
#[inline(always)]
pub(crate) fn add_scaled(sum: &mut [f32], weight: f32, vector: &[f32]) {
    for (sum, value) in sum.iter_mut().zip(vector) {
        *sum += weight * value;
    }
}
