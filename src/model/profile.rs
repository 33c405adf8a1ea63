//! What is known of one channel on its own, and how its readings become the PCA's signal.

use serde::{Deserialize, Serialize};

/// A signal is cut off here, so that no square overflows.
const LARGEST_SIGNAL: f64 = 1e6;
/// Zero reads -200 dB.
const LEAST_AMPLITUDE: f64 = 1e-10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Treatment {
    /// The PCA sees its level.
    Level,
    /// It wanders, so the PCA sees its change from one sample to the next.
    Change,
    /// It hardly moves, and stays outside the PCA.
    Steady,
}

/// From a reading to its level: a number of modest size, which single precision can hold.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Scale {
    /// The reading is an amplitude, taken in dB.
    pub decibels: bool,
    pub centre: f64,
    pub gain: f64,
}

impl Scale {
    /// NaN for a reading that is missing or infinite.
    #[inline(always)]
    pub fn level(&self, reading: f64) -> f32 {
        if !reading.is_finite() {
            return f32::NAN;
        }
        ((self.linear(reading) - self.centre) * self.gain).clamp(-LARGEST_SIGNAL, LARGEST_SIGNAL)
            as f32
    }

    /// The reading on the scale where changes add up.
    #[inline(always)]
    pub fn linear(&self, reading: f64) -> f64 {
        if self.decibels { 20.0 * reading.max(LEAST_AMPLITUDE).log10() } else { reading }
    }

    pub fn reading(&self, level: f32) -> f64 {
        let linear = self.centre + f64::from(level) / self.gain;
        if self.decibels { 10f64.powf(linear.min(6000.0) / 20.0) } else { linear }
    }
}

/// Apart from the scale, all is in levels.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Profile {
    pub treatment: Treatment,
    pub scale: Scale,
    pub mean: f32,
    pub deviation: f32,
    /// The least and the most in training.
    pub range: [f32; 2],
    /// How far from the middle of its range it may go, where the PCA does not see its level.
    pub leeway: Option<f32>,
    /// The most that its baseline follows in one sample, if it wanders.
    pub slew: f32,
    /// The most repeats of one value in training; `None` if it may rest for any time.
    pub longest_rest: Option<u32>,
}

impl Profile {
    pub fn is_modelled(&self) -> bool {
        self.treatment != Treatment::Steady
    }

    /// The deviation of noise that the PCA is to assume in its signal, on top of what it sees.
    /// A wandering channel can be all but straight, as a historian's interpolated tags are, and
    /// then each bend would be a gross surprise that drowns the other channels'.
    pub fn assumed_noise(&self) -> f64 {
        const SHARE_OF_DEVIATION: f64 = 0.1;
        match self.treatment {
            Treatment::Change => SHARE_OF_DEVIATION * f64::from(self.deviation),
            Treatment::Level | Treatment::Steady => 0.0,
        }
    }

    pub fn middle(&self) -> f32 {
        (self.range[0] + self.range[1]) / 2.0
    }

    pub fn is_sound(&self) -> bool {
        let numbers = [self.mean, self.deviation, self.range[0], self.range[1]];
        numbers.iter().all(|number| number.is_finite())
            && self.slew >= 0.0
            && self.scale.centre.is_finite()
            && self.scale.gain.is_normal()
            && self.leeway.is_none_or(|leeway| leeway > 0.0)
    }

    /// What the PCA sees. The baseline is NaN after a gap.
    #[inline(always)]
    pub fn signal(&self, level: f32, baseline: f32) -> f32 {
        match self.treatment {
            Treatment::Change if baseline.is_nan() => 0.0,
            Treatment::Change => level - baseline,
            Treatment::Level | Treatment::Steady => level,
        }
    }

    /// The baseline for the sample after this level. It is that level, unless that took a jump:
    /// a change seen for one row only could not be told from a spike.
    #[inline(always)]
    pub fn follow(&self, level: f32, baseline: f32) -> f32 {
        let change = level - baseline;
        if change.abs() > self.slew { baseline + self.slew.copysign(change) } else { level }
    }
}
