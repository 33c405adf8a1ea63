//! What one channel's readings say on their own: missing, stuck, or far out of range.

use crate::model::profile::Profile;

/// A channel that never moved has no scale to judge a move by, so it can warn but not alarm.
const CONSTANT_LOAD: f32 = 2.0;

#[derive(Clone)]
pub(super) struct ChannelState {
    /// The latest, which may be missing.
    pub reading: f64,
    pub level: f32,
    /// What its change is measured from; NaN after a gap.
    pub baseline: f32,
    /// The last reading that was not missing, and how often it has repeated.
    rested_at: f64,
    repeats: u32,
    /// The load on the channel's range, which stays while the channel is missing.
    pub range_load: f32,
    /// A bit for each recent sample whose value was estimated, the newest lowest.
    pub estimated: u64,
}

impl ChannelState {
    pub const NEW: Self = Self {
        reading: f64::NAN,
        level: f32::NAN,
        baseline: f32::NAN,
        rested_at: f64::NAN,
        repeats: 0,
        range_load: 0.0,
        estimated: 0,
    };

    #[inline(always)]
    pub fn read(&mut self, profile: &Profile, reading: f64) {
        (self.reading, self.baseline) = (reading, profile.follow(self.level, self.baseline));
        self.level = profile.scale.level(reading);
        if self.level.is_nan() {
            return;
        }
        self.repeats = if reading == self.rested_at { self.repeats.saturating_add(1) } else { 0 };
        self.rested_at = reading;
        if let Some(leeway) = profile.leeway {
            let most = if profile.deviation > 0.0 { 1e6 } else { CONSTANT_LOAD };
            self.range_load = ((self.level - profile.middle()) / leeway).powi(2).min(most);
        }
    }

    /// The cells of the lagged row that hold estimates, if this channel is in `column`.
    pub fn estimated_cells(&self, column: usize, width: usize) -> impl Iterator<Item = usize> {
        let lags = 0..(u64::BITS - self.estimated.leading_zeros()) as usize;
        lags.filter(|lag| self.estimated >> lag & 1 == 1).map(move |lag| lag * width + column)
    }

    /// Stuck at an ordinary value for longer than ever in training. That is too soon to tell
    /// anyone, but believing it any longer would blame the machine for its sensor.
    #[inline(always)]
    pub fn is_doubtful(&self, profile: &Profile) -> bool {
        profile.longest_rest.is_some_and(|rest| self.repeats > rest.saturating_add(rest / 2))
            && (profile.range[0]..=profile.range[1]).contains(&self.level)
    }

    #[inline(always)]
    pub fn is_frozen(&self, profile: &Profile) -> bool {
        const TIMES_THE_LONGEST: u64 = 5;
        const AND_SAMPLES: u64 = 20;
        (profile.longest_rest).is_some_and(|rest| {
            u64::from(self.repeats) >= TIMES_THE_LONGEST * u64::from(rest) + AND_SAMPLES
        })
    }
}
