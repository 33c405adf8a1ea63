//! The training data in single precision: first as levels, then in place as the PCA's signals.
//! Lagged rows are only ever stacked a few at a time.

use std::ops::Range;

use super::profile::{Profile, Scale, Treatment};
use super::runs::{Runs, joined};
use super::{TrainingData, parallel};

const ROWS_A_JOB: usize = 4096;

pub(super) struct Signals {
    values: Vec<f32>,
    pub width: usize,
}

impl Signals {
    /// The level of every channel, NaN where it is missing.
    pub fn levels(data: &TrainingData, scales: &[Scale]) -> Self {
        let width = scales.len();
        let mut values = vec![0.0; data.values.len()];
        let job = ROWS_A_JOB * width;
        parallel::map(values.chunks_mut(job).zip(data.values.chunks(job)), |(levels, readings)| {
            for (levels, readings) in levels.chunks_mut(width).zip(readings.chunks(width)) {
                for ((level, &reading), scale) in levels.iter_mut().zip(readings).zip(scales) {
                    *level = scale.level(reading);
                }
            }
        });
        Self { values, width }
    }

    pub fn forget(&mut self, row: usize, column: usize) {
        self.values[row * self.width + column] = f32::NAN;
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

    /// Turns levels into signals, holding the last value where one is missing. Each column comes
    /// with its profile and whether any is. Gives the samples in which a value was held.
    pub fn finish(&mut self, columns: &[(&Profile, bool)], stretches: &[Range<usize>]) -> Runs {
        let mut to_change: Vec<_> = (columns.iter().enumerate())
            .filter(|(_, (profile, holes))| *holes || profile.treatment == Treatment::Change)
            .map(|(column, (profile, _))| {
                let mut levels = self.values[column..].iter().step_by(self.width);
                let first = levels.find(|level| !level.is_nan()).copied().unwrap_or(0.0);
                (column, profile, first, f32::NAN)
            })
            .collect();
        let mut incomplete = Vec::new();
        for stretch in stretches {
            for row in stretch.clone() {
                let mut complete = true;
                for (column, profile, held, baseline) in &mut to_change {
                    let cell = &mut self.values[row * self.width + *column];
                    let from = if row == stretch.start { f32::NAN } else { *baseline };
                    if cell.is_nan() {
                        complete = false;
                    } else {
                        *held = *cell;
                    }
                    (*cell, *baseline) = (profile.signal(*held, from), profile.follow(*held, from));
                }
                incomplete.extend((!complete).then_some(row));
            }
        }
        joined(incomplete)
    }

    pub fn sample(&self, sample: usize) -> &[f32] {
        self.samples(sample..sample + 1)
    }

    pub fn samples(&self, samples: Range<usize>) -> &[f32] {
        &self.values[samples.start * self.width..samples.end * self.width]
    }

    /// The lagged rows, end to end.
    pub fn stack(&self, rows: Range<usize>, lags: usize, stacked: &mut Vec<f32>) {
        stacked.clear();
        for sample in rows.flat_map(|row| (row - lags..=row).rev()) {
            stacked.extend_from_slice(self.sample(sample));
        }
    }
}
