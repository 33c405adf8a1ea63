//! Hears the loud impacts in a waveform.

/// The seconds over which energy is smoothed, and over which the offset is.
const SMOOTHING: f64 = 0.003;
const OFFSET: f64 = 1.0;
/// In a second the floor may rise by a factor of e. It falls this many times as fast, and so keeps
/// to the quiet part of a stroke.
const FLOOR_FALLS: f32 = 10.0;
/// An impact has this many times the floor's energy,
const OVER_FLOOR: f32 = 30.0;
/// and this share of the usual main impact's.
const OF_USUAL: f32 = 0.25;
/// Keeps the energy of a flat signal from becoming subnormal, and slow.
const SILENCE: f32 = 1e-30;
/// It is over at this share of its own peak.
const FADED: f32 = 1.0 / 16.0;

#[derive(Default)]
pub(super) struct Impacts {
    offset: f32,
    energy: f32,
    floor: f32,
    last: f32,
    /// Whether the signal has moved since that was last asked.
    is_alive: bool,
    /// The onset and the peak of the one under way.
    ringing: Option<(usize, f32)>,
    /// Samples since the start, or since one that was no number.
    heard: u32,
}

impl Impacts {
    /// Gives the onset and the peak of an impact that ends with this sample.
    #[inline(always)]
    pub fn take(
        &mut self,
        at: usize,
        sample: f32,
        usual: f32,
        sample_rate: f64,
    ) -> Option<(usize, f32)> {
        let rate = |seconds: f64| (1.0 / (seconds * sample_rate)).min(1.0) as f32;
        self.heard = self.heard.saturating_add(1);
        let swing = sample - self.offset;
        self.energy += rate(SMOOTHING) * (swing * swing + SILENCE - self.energy);
        if f64::from(self.heard) < 10.0 * SMOOTHING * sample_rate + 3.0 || !self.energy.is_finite()
        {
            self.start(sample);
            return None;
        }
        self.offset += rate(OFFSET) * swing;
        self.floor *= 1.0 + rate(1.0) * if self.energy < self.floor { -FLOOR_FALLS } else { 1.0 };
        self.is_alive |= std::mem::replace(&mut self.last, sample) != sample;
        let threshold = (OVER_FLOOR * self.floor).max(OF_USUAL * usual);
        let Some((_, peak)) = &mut self.ringing else {
            self.ringing = (self.energy > threshold).then_some((at, self.energy));
            return None;
        };
        *peak = peak.max(self.energy);
        self.ringing
            .take_if(|(_, peak)| self.energy < (FADED * *peak).max(self.floor).min(threshold))
    }

    /// The first samples only show the offset and the floor.
    #[cold]
    fn start(&mut self, sample: f32) {
        if self.heard == 1 || !self.energy.is_finite() {
            let (heard, offset) = if sample.is_finite() { (1, sample) } else { (0, 0.0) };
            *self = Self { heard, offset, ..Self::default() };
        } else {
            self.offset += (sample - self.offset) / self.heard as f32;
            self.floor = self.energy;
        }
    }

    /// Every impact that begins before this place has been given.
    pub fn settled(&self, now: usize) -> usize {
        self.ringing.map_or(now, |(onset, _)| onset)
    }

    pub fn take_is_alive(&mut self) -> bool {
        std::mem::take(&mut self.is_alive)
    }
}
