//! Samples in single precision, row by row. Lagged rows are only ever stacked a few at a time.

use std::ops::Range;

#[derive(Clone)]
pub(crate) struct Table {
    pub values: Vec<f32>,
    pub width: usize,
}

impl Table {
    pub fn sample(&self, sample: usize) -> &[f32] {
        self.samples(sample..sample + 1)
    }

    pub fn sample_mut(&mut self, sample: usize) -> &mut [f32] {
        &mut self.values[sample * self.width..][..self.width]
    }

    pub fn samples(&self, samples: Range<usize>) -> &[f32] {
        &self.values[samples.start * self.width..samples.end * self.width]
    }

    /// Keeps only these columns, which ascend.
    pub fn narrow(&mut self, columns: &[usize]) {
        if columns.len() < self.width {
            let rows = self.values.len() / self.width;
            for row in 0..rows {
                for (to, from) in columns.iter().enumerate() {
                    self.values[row * columns.len() + to] = self.values[row * self.width + from];
                }
            }
            self.width = columns.len();
            self.values.truncate(rows * self.width);
        }
    }

    /// A sample and the `lags` before it, newest first.
    pub fn stack(&self, sample: usize, lags: usize, stacked: &mut Vec<f32>) {
        stacked.clear();
        (sample - lags..=sample).rev().for_each(|it| stacked.extend_from_slice(self.sample(it)));
    }
}
