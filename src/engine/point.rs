//! What is drawn and kept of a scored row, or of a stretch of them.

use super::{Scored, health};
use crate::time::Time;

/// Health, T² and SPE over their limits, and three components' moving averages in deviations.
pub const STATISTICS: usize = 6;
/// A channel's value, the expected one, and how far a normal value strays from that.
pub const LEVELS: usize = 3;

#[derive(Clone, Debug, PartialEq)]
pub struct Point {
    /// Of its least healthy row.
    pub time: Time,
    pub span: [Time; 2],
    /// The worst of each statistic, then the mean levels of each channel in the row's format.
    pub values: Vec<f64>,
    rows: u32,
}

impl Point {
    pub fn width(channels: usize) -> usize {
        STATISTICS + LEVELS * channels
    }

    pub fn new(time: Time, values: Vec<f64>) -> Self {
        Self { time, span: [time; 2], values, rows: 1 }
    }

    pub fn of(
        time: Time,
        Scored { score, mode, tracker, scratch, format, .. }: &Scored<'_>,
    ) -> Self {
        let (detector, mut values) =
            (&mode.detector, vec![f64::NAN; Self::width(format.channels.len())]);
        values[..3].copy_from_slice(&[
            health(score.ratio),
            score.t2 / detector.t2_limit(),
            score.spe / detector.spe_limit(),
        ]);
        let averages = tracker.components().zip(&detector.model().diagnostics().eigenvalues);
        for (value, (trace, variance)) in values[3..STATISTICS].iter_mut().zip(averages) {
            *value = trace.mean / variance.sqrt();
        }
        for (channel, levels) in scratch.readings(detector) {
            values[Self::width(mode.slot(channel))..][..LEVELS].copy_from_slice(&levels);
        }
        Self::new(time, values)
    }

    /// NaN if it has no such channel.
    pub fn levels(&self, channel: usize) -> [f64; LEVELS] {
        let levels = self.values.get(Self::width(channel)..).and_then(<[_]>::first_chunk);
        levels.copied().unwrap_or([f64::NAN; LEVELS])
    }

    pub fn absorb(&mut self, other: &Self) {
        self.span = [self.span[0].min(other.span[0]), self.span[1].max(other.span[1])];
        self.rows = self.rows.saturating_add(other.rows);
        let (statistics, levels) = self.values.split_at_mut(STATISTICS);
        if other.values[0] < statistics[0] {
            (self.time, statistics[0]) = (other.time, other.values[0]);
        }
        for (own, theirs) in statistics.iter_mut().zip(&other.values).skip(1) {
            if own.is_nan() || theirs.abs() > own.abs() {
                *own = *theirs;
            }
        }
        let weight = f64::from(other.rows) / f64::from(self.rows);
        for (own, theirs) in levels.iter_mut().zip(&other.values[STATISTICS..]) {
            let mean = *own + weight * (theirs - *own);
            // Where one is missing, `max` gives the other.
            *own = if mean.is_nan() { own.max(*theirs) } else { mean };
        }
    }
}
