//! The transform of a whole record, which resolves what a short window cannot.

use std::{f64::consts::TAU, ops::RangeInclusive};

use realfft::{RealFftPlanner, num_complex::Complex32};

/// The range of ISO 20816's vibration velocity.
const VELOCITY_HZ: [f64; 2] = [10.0, 1000.0];
const MM_PER_S2_IN_G: f64 = 9806.65;
/// With coarser bins, a tone at 10 Hz reads over 1% too high.
const COARSEST_HZ: f64 = 1.35;
/// The bins on each side of a tone that a Hann window spreads it over.
pub(super) const LOBE: f64 = 2.0;
const MOST_POINTS: usize = 1 << 22;

#[derive(Default)]
pub(super) struct Record {
    planner: RealFftPlanner<f32>,
    input: Vec<f32>,
    scratch: Vec<Complex32>,
    /// Without a window.
    pub bins: Vec<Complex32>,
    pub bin_hz: f64,
}

/// Of a record's points, those that are transformed. Lengths with few binary digits are quick, and
/// so few that their plans can all be kept.
fn used(points: usize) -> usize {
    let dropped = points.clamp(1, MOST_POINTS).ilog2().saturating_sub(3);
    points.min(MOST_POINTS) >> dropped << dropped
}

pub(super) fn gives_velocity(points: usize, sample_rate: f64) -> bool {
    sample_rate / used(points) as f64 <= COARSEST_HZ && sample_rate > 2.0 * VELOCITY_HZ[1]
}

/// In mm/s, from the power of an acceleration in g in bins so far apart. The range reaches so many
/// bins beyond the standard's.
pub(super) fn velocity(bin_hz: f64, beyond: f64, power: impl Fn(usize) -> f32) -> f64 {
    let [low, high] = VELOCITY_HZ.map(|hz| hz / bin_hz);
    let bins = (low - beyond).ceil() as usize..=(high + beyond) as usize;
    let part =
        |bin: usize| f64::from(power(bin)) * (MM_PER_S2_IN_G / (TAU * bin_hz * bin as f64)).powi(2);
    bins.map(part).sum::<f64>().sqrt()
}

impl Record {
    pub fn transform(&mut self, samples: &[f32], sample_rate: f64) {
        let samples = &samples[..used(samples.len())];
        let mean = samples.iter().map(|it| f64::from(*it)).sum::<f64>() / samples.len() as f64;
        self.input.clear();
        self.input.extend(samples.iter().map(|sample| sample - mean as f32));
        self.input.resize(samples.len().max(16), 0.0);
        let plan = self.planner.plan_fft_forward(self.input.len());
        self.bins.resize(plan.complex_len(), Complex32::ZERO);
        self.scratch.resize(plan.get_scratch_len(), Complex32::ZERO);
        self.bin_hz = sample_rate / self.input.len() as f64;
        plan.process_with_scratch(&mut self.input, &mut self.bins, &mut self.scratch)
            .expect("the buffers were sized for this plan");
    }

    /// A bin's part of the mean square under a Hann window, which is three bins without one.
    pub fn power(&self, bin: usize) -> f32 {
        let Some(&[before, own, after]) =
            self.bins.get(bin.wrapping_sub(1)..).and_then(|it| it.first_chunk())
        else {
            return 0.0;
        };
        ((2.0 * own - before - after) / self.input.len() as f32).norm_sqr() / 3.0
    }

    /// The bins within so many of a frequency.
    pub fn around(&self, hz: f64, bins: f64) -> RangeInclusive<usize> {
        let last = ((hz / self.bin_hz + bins) as usize).min(self.bins.len());
        (hz / self.bin_hz - bins).ceil() as usize..=last
    }

    /// NaN if the record is too short for it.
    pub fn velocity(&self) -> f64 {
        if self.bin_hz > COARSEST_HZ {
            f64::NAN
        } else {
            velocity(self.bin_hz, LOBE, |bin| self.power(bin))
        }
    }
}
