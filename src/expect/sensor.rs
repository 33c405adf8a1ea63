//! Whether a sensor is stuck.

use super::channel::ChannelModel;

#[derive(Clone, Copy)]
pub(crate) struct Sensor {
    /// The latest, which may be missing.
    pub reading: f64,
    /// The last reading that was not missing, and how often it has repeated.
    rested_at: f64,
    repeats: u32,
}

impl Sensor {
    pub const NEW: Self = Self { reading: f64::NAN, rested_at: f64::NAN, repeats: 0 };

    /// Gives whether it is at rest.
    #[inline(always)]
    pub fn read(&mut self, reading: f64) -> bool {
        self.reading = reading;
        if reading.is_finite() {
            self.repeats =
                if reading == self.rested_at { self.repeats.saturating_add(1) } else { 0 };
            self.rested_at = reading;
        }
        self.repeats > 0
    }

    /// Stuck at an ordinary level for longer than ever in training. That is too soon to tell
    /// anyone, but believing it any longer would blame the machine for its sensor.
    #[inline(always)]
    pub fn is_doubtful(&self, channel: &ChannelModel, level: f32) -> bool {
        channel.longest_rest.is_some_and(|rest| self.repeats > rest.saturating_add(rest / 2))
            && (channel.range[0]..=channel.range[1]).contains(&level)
    }

    #[inline(always)]
    pub fn is_frozen(&self, channel: &ChannelModel) -> bool {
        const TIMES_THE_LONGEST: u64 = 5;
        const AND_SAMPLES: u64 = 20;
        (channel.longest_rest).is_some_and(|rest| {
            u64::from(self.repeats) >= TIMES_THE_LONGEST * u64::from(rest) + AND_SAMPLES
        })
    }
}
