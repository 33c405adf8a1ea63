//! What is known of one channel on its own, and how its readings become levels and signals.

use serde::{Deserialize, Serialize};

/// A level is cut off here, so that no square overflows.
pub(super) const LARGEST_LEVEL: f64 = 1e6;
/// Zero reads -200 dB.
const LEAST_AMPLITUDE: f64 = 1e-10;
pub(crate) const TURN: f64 = 360.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Role {
    /// It explains the other channels, and is judged by them.
    Measured,
    /// Of the waveform with this number. Wear moves many features at once, so none explains another.
    Feature(usize),
    /// It explains the others, and is judged only by its range.
    SetPoint,
    /// It explains the others, and is never judged.
    Context,
}

impl Role {
    /// Whether it is judged by what the other channels imply for it.
    pub fn is_predicted(self) -> bool {
        matches!(self, Self::Measured | Self::Feature(_))
    }

    pub fn is_feature(self) -> bool {
        matches!(self, Self::Feature(_))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Unit {
    Plain,
    /// An amplitude, taken in dB.
    Decibels,
    /// It wraps, and is taken from the angle in channel `from` if it follows that one.
    Degrees {
        from: Option<usize>,
    },
}

/// From a reading to its level: a number of modest size, which single precision can hold.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Scale {
    pub unit: Unit,
    pub centre: f64,
    pub gain: f64,
}

impl Scale {
    /// Of a channel in a sample; NaN if it is missing or infinite.
    #[inline(always)]
    pub fn level(&self, sample: &[f64], channel: usize) -> f32 {
        if !sample[channel].is_finite() {
            return f32::NAN;
        }
        (self.offset(sample, channel) * self.gain).clamp(-LARGEST_LEVEL, LARGEST_LEVEL) as f32
    }

    /// How far it is from the centre, on the scale where changes add up.
    #[inline(always)]
    pub fn offset(&self, sample: &[f64], channel: usize) -> f64 {
        let reading = sample[channel];
        match self.unit {
            Unit::Plain => reading - self.centre,
            Unit::Decibels => 20.0 * reading.max(LEAST_AMPLITUDE).log10() - self.centre,
            Unit::Degrees { from } => {
                wrapped(reading - from.map_or(0.0, |from| sample[from]) - self.centre)
            }
        }
    }

    /// The way back. An angle comes out unwrapped, and less the one that it follows.
    pub fn reading(&self, level: f32) -> f64 {
        let linear = self.centre + f64::from(level) / self.gain;
        match self.unit {
            Unit::Decibels => 10f64.powf(linear.min(6000.0) / 20.0),
            Unit::Plain | Unit::Degrees { .. } => linear,
        }
    }
}

/// The same angle, within half a turn of 0.
pub(crate) fn wrapped(degrees: f64) -> f64 {
    degrees - TURN * (degrees / TURN).round()
}

/// Apart from the scale, all is in levels.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ChannelModel {
    pub role: Role,
    pub scale: Scale,
    pub mean: f32,
    pub deviation: f32,
    /// The least lasting change that matters.
    pub smallest: f32,
    /// The usual deviation of its residual.
    pub noise: f32,
    /// The least and the most in training.
    pub range: [f32; 2],
    /// How far from the middle of its range it may go.
    pub leeway: f32,
    /// If it wanders, the PCA sees its change from a baseline, which follows by this much a row.
    pub slew: Option<f32>,
    /// The most repeats of one value in training; `None` if it may rest for any time.
    pub longest_rest: Option<u32>,
}

impl ChannelModel {
    #[inline(always)]
    pub fn middle(&self) -> f32 {
        (self.range[0] + self.range[1]) / 2.0
    }

    /// The repeats of one value that are no sign of a stuck sensor.
    pub fn patience(&self) -> f64 {
        self.longest_rest.map_or(f64::INFINITY, |rest| 1.5 * f64::from(rest))
    }

    /// How many half-ranges a level lies beyond the trained range.
    #[inline(always)]
    pub fn beyond_range(&self, level: f32) -> f32 {
        let half_range = ((self.range[1] - self.range[0]) / 2.0).max(self.leeway / 10.0);
        (self.range[0] - level).max(level - self.range[1]).max(0.0) / half_range
    }

    /// What the PCA sees of a level. The baseline moves on, and is NaN after a gap.
    #[inline(always)]
    pub fn signal(&self, level: f32, baseline: &mut f32) -> f32 {
        let Some(slew) = self.slew else { return level };
        let change = if baseline.is_nan() { 0.0 } else { level - *baseline };
        *baseline = if change.abs() > slew { *baseline + slew.copysign(change) } else { level };
        change
    }

    pub fn is_sound(&self, channels: usize) -> bool {
        let numbers =
            [self.mean, self.deviation, self.smallest, self.noise, self.range[0], self.range[1]];
        numbers.iter().all(|number| number.is_finite())
            && self.slew.is_none_or(|slew| slew >= 0.0)
            && self.scale.centre.is_finite()
            && self.scale.gain.is_normal()
            && !matches!(self.scale.unit, Unit::Degrees { from: Some(from) } if from >= channels)
            && self.leeway > 0.0
    }
}
