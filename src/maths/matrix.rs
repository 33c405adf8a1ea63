//! The single-precision matrices that scoring multiplies by.

use aligned_vec::{AVec, ConstAlign};
use faer::MatRef;
use fearless_simd::prelude::*;
use serde::{Deserialize, Serialize};

use super::cache::LINE_BYTES;
use super::lanes::{LANES, Vectors, lanes};

/// Stored column by column.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Matrix {
    rows: usize,
    values: AVec<f32, ConstAlign<LINE_BYTES>>,
}

impl Matrix {
    pub fn from_fn(rows: usize, columns: usize, cell: impl Fn(usize, usize) -> f32) -> Self {
        let cells = (0..rows * columns).map(|at| cell(at % rows, at / rows));
        Self { rows, values: AVec::from_iter(LINE_BYTES, cells) }
    }

    pub fn rounded(exact: MatRef<f64>) -> Self {
        Self::from_fn(exact.nrows(), exact.ncols(), |row, column| exact[(row, column)] as f32)
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn columns(&self) -> usize {
        self.values.len().checked_div(self.rows).unwrap_or(0)
    }

    pub fn view(&self) -> MatRef<'_, f32> {
        MatRef::from_column_major_slice(&self.values, self.rows, self.columns())
    }

    pub fn column(&self, column: usize) -> &[f32] {
        &self.values[column * self.rows..][..self.rows]
    }

    pub fn columns_mut(&mut self) -> impl Iterator<Item = &mut [f32]> {
        self.values.chunks_mut(self.rows)
    }

    /// Takes a column out, and gives it.
    pub fn remove_column(&mut self, column: usize) -> Vec<f32> {
        let removed = self.column(column).to_vec();
        self.values[column * self.rows..].rotate_left(self.rows);
        self.values.truncate(self.values.len() - self.rows);
        removed
    }

    pub fn has_shape(&self, rows: usize, columns: usize) -> bool {
        self.rows == rows
            && rows.checked_mul(columns) == Some(self.values.len())
            && self.values.iter().all(|value| value.is_finite())
    }

    #[inline(always)]
    pub fn times(&self, simd: impl Simd, inputs: &[f32], outputs: &mut [f32]) {
        // For one vector, a general routine spends longer on choosing a kernel than in it.
        // A tall matrix goes a few columns at a time, so that memory is read nearly in order.
        let at_a_time = if self.rows > 64 { 16 } else { inputs.len() };
        let mut first = 0;
        // Without columns there is still one pass, which writes the zeros.
        loop {
            let part = (first, &inputs[first..inputs.len().min(first + at_a_time)]);
            let done = self.add_rows::<8, _>(simd, 0, part, outputs);
            let done = self.add_rows::<3, _>(simd, done, part, outputs);
            let done = self.add_rows::<1, _>(simd, done, part, outputs);
            if done < self.rows {
                self.add_last_rows(simd, part, &mut outputs[done..]);
            }
            first += at_a_time;
            if first >= inputs.len() {
                return;
            }
        }
    }

    /// Adds what the columns from `first` on give, `N` groups of rows at a time, whose sums stay
    /// in registers. Gives the first row left over.
    #[inline(always)]
    fn add_rows<const N: usize, S: Simd>(
        &self,
        simd: S,
        mut row: usize,
        (first, inputs): (usize, &[f32]),
        outputs: &mut [f32],
    ) -> usize {
        while let Some(outputs) = outputs[row..].as_chunks_mut::<LANES>().0.first_chunk_mut::<N>() {
            let (mut sums, mut start) = ([simd.all(0.0); N], first * self.rows + row);
            for &weight in inputs {
                let cells = self.values[start..start + N * LANES].as_chunks().0;
                for (sum, &cells) in sums.iter_mut().zip(cells) {
                    *sum = simd.vector(cells).mul_add(weight, *sum);
                }
                start += self.rows;
            }
            for (output, sum) in outputs.iter_mut().zip(sums) {
                *output = if first == 0 { sum } else { sum + simd.vector(*output) }.into();
            }
            row += N * LANES;
        }
        row
    }

    /// The same for fewer rows than a group. The lanes left over read on into the next column.
    #[inline(always)]
    fn add_last_rows(
        &self,
        simd: impl Simd,
        (first, inputs): (usize, &[f32]),
        outputs: &mut [f32],
    ) {
        let (mut sums, mut start) = (simd.all(0.0), (first + 1) * self.rows - outputs.len());
        for &weight in inputs {
            let rest = &self.values[start..];
            let padded = || lanes(|lane| rest.get(lane).copied().unwrap_or(0.0));
            sums = simd
                .vector(rest.first_chunk().copied().unwrap_or_else(padded))
                .mul_add(weight, sums);
            start += self.rows;
        }
        for (output, sum) in outputs.iter_mut().zip(sums.to_array()) {
            *output = sum + if first == 0 { 0.0 } else { *output };
        }
    }

    /// The same as [`Self::times`], with the transpose.
    #[inline(always)]
    pub fn transposed_times(&self, simd: impl Simd, inputs: &[f32], outputs: &mut [f32]) {
        for (column, output) in outputs.iter_mut().enumerate() {
            *output = simd.dot(self.column(column), inputs);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Matrix;
    use crate::maths::lanes::vectorised;

    #[test]
    fn every_shape_gives_the_plain_product() {
        for (rows, columns) in [(3, 0), (99, 0), (1, 1), (35, 40), (99, 16), (163, 37)] {
            let cell = |row: usize, column: usize| ((row * 7 + column) % 5) as f32;
            let inputs: Vec<f32> = (0..columns).map(|column| column as f32).collect();
            let mut outputs = vec![f32::NAN; rows];
            let matrix = Matrix::from_fn(rows, columns, cell);
            vectorised!(simd => matrix.times(simd, &inputs, &mut outputs));
            let plain = |row| (0..columns).map(|at| cell(row, at) * inputs[at]).sum::<f32>();
            assert_eq!(outputs, Vec::from_iter((0..rows).map(plain)));
        }
    }
}
