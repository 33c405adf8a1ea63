//! The training data as the PCA sees it. Lagged rows are only ever stacked a few at a time.

use std::ops::Range;

use super::TrainingData;
use super::profile::Profile;

/// Stretches of lagged rows, each row named by its newest sample.
pub(super) type Runs = Vec<Range<usize>>;

pub(super) fn count(runs: &[Range<usize>]) -> usize {
    runs.iter().map(Range::len).sum()
}

/// Cuts the rows into consecutive parts of equal size.
pub(super) fn split(runs: &[Range<usize>], parts: usize) -> Vec<Runs> {
    let total = count(runs);
    let part = |index: usize| {
        let (from, to) = (index * total / parts, (index + 1) * total / parts);
        let mut before = 0;
        let pieces = runs.iter().map(|run| {
            let at = |position: usize| run.start + position.saturating_sub(before).min(run.len());
            let piece = at(from)..at(to);
            before += run.len();
            piece
        });
        pieces.filter(|piece| !piece.is_empty()).collect()
    };
    (0..parts).map(part).collect()
}

/// The same rows in pieces of at most `size`.
pub(super) fn batches(runs: &[Range<usize>], size: usize) -> impl Iterator<Item = Range<usize>> {
    runs.iter().flat_map(move |run| {
        run.clone().step_by(size).map(move |start| start..run.end.min(start + size))
    })
}

pub(super) struct Signals {
    values: Vec<f32>,
    pub width: usize,
    /// The stretches of samples without a gap.
    stretches: Vec<Range<usize>>,
}

impl Signals {
    pub fn new(data: &TrainingData, kept: &[(usize, Profile)]) -> Self {
        let modelled: Vec<_> = kept.iter().filter(|(_, profile)| profile.is_modelled()).collect();
        let width = modelled.len();
        let starts = || data.starts.iter().copied();
        let stretches: Vec<_> = (std::iter::once(0).chain(starts()))
            .zip(starts().chain([data.rows()]))
            .map(|(start, end)| start..end)
            .collect();
        let first_value = |channel: usize| {
            (0..data.rows()).map(|row| data.row(row)[channel]).find(|value| value.is_finite())
        };
        let mut held: Vec<_> =
            modelled.iter().map(|(channel, _)| first_value(*channel).unwrap_or(0.0)).collect();
        let mut values = Vec::with_capacity(width * data.rows());
        for stretch in &stretches {
            let mut baselines = vec![f64::NAN; width];
            for row in stretch.clone().map(|row| data.row(row)) {
                let channels = modelled.iter().zip(&mut held).zip(&mut baselines);
                values.extend(channels.map(|(((channel, profile), held), baseline)| {
                    if row[*channel].is_finite() {
                        *held = row[*channel];
                    }
                    profile.signal(*held, baseline)
                }));
            }
        }
        Self { values, width, stretches }
    }

    /// Every lagged row that spans no gap.
    pub fn runs(&self, lags: usize) -> Runs {
        let runs = self.stretches.iter().map(|stretch| stretch.start + lags..stretch.end);
        runs.filter(|run| !run.is_empty()).collect()
    }

    pub fn samples(&self, samples: Range<usize>) -> &[f32] {
        &self.values[samples.start * self.width..samples.end * self.width]
    }

    /// The lagged rows, end to end.
    pub fn stack(&self, rows: Range<usize>, lags: usize, stacked: &mut Vec<f32>) {
        stacked.clear();
        for sample in rows.flat_map(|row| (row - lags..=row).rev()) {
            stacked.extend_from_slice(self.samples(sample..sample + 1));
        }
    }
}
