//! What is known of one channel on its own, and how its readings become the PCA's signal.

use serde::{Deserialize, Serialize};

/// A signal is cut off at this many deviations, so that no square overflows.
const LARGEST_SIGNAL: f64 = 1e6;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Treatment {
    /// The signal is the distance from the training mean.
    Level,
    /// It wanders, so the signal is its change.
    Change,
    /// It hardly moves, and stays outside the PCA.
    Steady,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Profile {
    pub treatment: Treatment,
    pub mean: f64,
    pub deviation: f64,
    /// Repeating a value for this many samples means frozen; `None` if that cannot be told.
    pub frozen_after: Option<u32>,
}

impl Profile {
    pub fn is_modelled(&self) -> bool {
        self.treatment != Treatment::Steady
    }

    pub fn is_sound(&self) -> bool {
        self.mean.is_finite()
            && self.deviation.is_finite()
            && (self.deviation > 0.0 || !self.is_modelled())
    }

    /// The signal for a reading. `baseline` is the channel's state, NaN after a gap.
    #[inline(always)]
    pub fn signal(&self, value: f64, baseline: &mut f64) -> f32 {
        if self.treatment == Treatment::Level {
            *baseline = self.mean;
        } else if baseline.is_nan() {
            *baseline = value;
        }
        let signal = ((value - *baseline) / self.deviation).clamp(-LARGEST_SIGNAL, LARGEST_SIGNAL);
        *baseline = value;
        signal as f32
    }
}
