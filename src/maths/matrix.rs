//! The single-precision matrices that scoring multiplies by.

use faer::MatRef;
use serde::{Deserialize, Serialize};

use super::lanes::dot;

/// Stored column by column.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Matrix {
    rows: usize,
    values: Vec<f32>,
}

impl Matrix {
    pub fn from_fn(rows: usize, columns: usize, cell: impl Fn(usize, usize) -> f32) -> Self {
        Self { rows, values: (0..rows * columns).map(|at| cell(at % rows, at / rows)).collect() }
    }

    pub fn rounded(exact: MatRef<f64>) -> Self {
        Self::from_fn(exact.nrows(), exact.ncols(), |row, column| exact[(row, column)] as f32)
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn column(&self, column: usize) -> &[f32] {
        &self.values[column * self.rows..][..self.rows]
    }

    pub fn columns_mut(&mut self) -> impl Iterator<Item = &mut [f32]> {
        self.values.chunks_mut(self.rows)
    }

    /// Takes a column out, and gives it.
    pub fn remove_column(&mut self, column: usize) -> Vec<f32> {
        self.values.drain(column * self.rows..(column + 1) * self.rows).collect()
    }

    pub fn has_shape(&self, rows: usize, columns: usize) -> bool {
        self.rows == rows
            && rows.checked_mul(columns) == Some(self.values.len())
            && self.values.iter().all(|value| value.is_finite())
    }

    #[inline(always)]
    pub fn times(&self, inputs: &[f32], outputs: &mut [f32]) {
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
        for (column, output) in outputs.iter_mut().enumerate() {
            *output = dot(self.column(column), inputs);
        }
    }
}
