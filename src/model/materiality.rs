//! Whether a change in a spectrum matters.
//!
//! Running in and warming up move energy from band to band, by many deviations and in ways that
//! the past does not foretell. Wear adds energy. So a change counts only when the spectrum as a
//! whole has risen, or a band has moved much further than any band drifted in training. A
//! spectrum that did not drift in training has no such tolerance.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::ChannelKind;
use super::averages::WINDOWS;
use super::matrix::larger;
use super::runs::count;
use super::signals::Signals;

/// A band may move by this many times the largest drift in training, up to so many dB.
const DRIFTS: f64 = 5.0;
const WIDEST_TOLERANCE: f64 = 30.0;
/// An overall level has risen when it is past both this many deviations and this many times
/// its highest in training.
const RISE_DEVIATIONS: f32 = 4.0;
const RISE_PEAKS: f32 = 1.5;
/// Peak and kurtosis jump about in healthy machines, and get more room.
const SUMMARY_PEAKS: f32 = 3.0;
const LEAST_DECIBELS: f32 = 1e-3;
const RATE: f32 = 1.0 / WINDOWS[0] as f32;

/// Empty for a model without waveform features.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Materiality {
    /// Of each column's signal.
    means: Vec<f32>,
    gauges: Vec<Gauge>,
}

/// The bands of one spectrum, or one summary. In dB.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Gauge {
    columns: Range<usize>,
    /// A rise of the columns' mean that matters.
    rise: f32,
    /// A move of one band, up or down, that matters.
    tolerance: Option<f32>,
}

impl Materiality {
    /// `fold_means` are the columns' means in consecutive, equal parts of the rows.
    pub(super) fn learn(
        kinds: &[ChannelKind],
        signals: &Signals,
        runs: &[Range<usize>],
        fold_means: &[Vec<f64>],
    ) -> Self {
        let mean = |column: usize| {
            fold_means.iter().map(|means| means[column]).sum::<f64>() / fold_means.len() as f64
        };
        let means: Vec<f32> = (0..kinds.len()).map(|column| mean(column) as f32).collect();
        let mut gauges = Vec::new();
        let mut end = 0;
        for group in kinds.chunk_by(|a, b| a == b && *a == ChannelKind::Band) {
            let columns = end..end + group.len();
            end = columns.end;
            if group[0] == ChannelKind::Process {
                continue;
            }
            let centre = average(&means[columns.clone()]);
            let (mut level, mut highest, mut lowest, mut squares) = (0.0, 0f32, 0f32, 0.0);
            for row in runs.iter().cloned().flatten() {
                level += RATE * (average(&signals.sample(row)[columns.clone()]) - centre - level);
                (highest, lowest) = (highest.max(level), lowest.min(level));
                squares += f64::from(level * level);
            }
            let deviation = (squares / count(runs) as f64).sqrt() as f32;
            let rise = match group[0] {
                ChannelKind::Summary => SUMMARY_PEAKS * highest.max(-lowest),
                _ => (RISE_DEVIATIONS * deviation).max(RISE_PEAKS * highest),
            };
            let drift = (columns.clone())
                .flat_map(|column| {
                    fold_means.iter().map(move |it| (it[column] - mean(column)).abs())
                })
                .fold(0.0, f64::max);
            let tolerance = ((DRIFTS * drift).min(WIDEST_TOLERANCE) as f32).max(LEAST_DECIBELS);
            let tolerance = (group[0] == ChannelKind::Band).then_some(tolerance);
            gauges.push(Gauge { columns, rise: rise.max(LEAST_DECIBELS), tolerance });
        }
        if gauges.is_empty() { Self::default() } else { Self { means, gauges } }
    }

    pub(super) fn is_sound(&self, width: usize) -> bool {
        let sound = |gauge: &Gauge| {
            !gauge.columns.is_empty()
                && gauge.columns.end <= self.means.len()
                && gauge.rise > 0.0
                && gauge.tolerance.is_none_or(|tolerance| tolerance > 0.0)
        };
        [0, width].contains(&self.means.len())
            && self.means.iter().all(|mean| mean.is_finite())
            && self.gauges.iter().all(sound)
    }

    /// The length of the state that [`Self::update`] keeps, which starts as zeros.
    pub fn state_size(&self) -> usize {
        self.means.len()
    }

    /// The move of this column alone that matters, if it is a waveform feature.
    pub fn tolerance(&self, column: usize) -> Option<f32> {
        let gauge = self.gauges.iter().find(|gauge| gauge.columns.contains(&column))?;
        Some(gauge.tolerance.unwrap_or(gauge.rise))
    }

    /// Takes in a sample's signals. Gives a load, which is over 1 when a change matters, and
    /// `None` if there are no waveform features.
    #[inline(always)]
    pub fn update(&self, moves: &mut [f32], signals: &[f32]) -> Option<f32> {
        const LARGEST_DECIBELS: f32 = 200.0;
        for ((moved, signal), mean) in moves.iter_mut().zip(signals).zip(&self.means) {
            *moved += RATE * ((signal - mean).clamp(-LARGEST_DECIBELS, LARGEST_DECIBELS) - *moved);
        }
        let loads = self.gauges.iter().map(|gauge| {
            let moves = &moves[gauge.columns.clone()];
            let furthest = moves.iter().fold(0.0, |most, moved| larger(moved.abs(), most));
            larger(average(moves) / gauge.rise, gauge.tolerance.map_or(0.0, |it| furthest / it))
        });
        // Squared, as the other loads are.
        loads.reduce(larger).map(|load| load * load)
    }
}

#[inline(always)]
fn average(values: &[f32]) -> f32 {
    values.iter().sum::<f32>() / values.len() as f32
}
