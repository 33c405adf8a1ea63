//! Whether a device's sensors are stuck.

use fearless_simd::{f64x8, prelude::*};

use super::channel::ChannelModel;
use super::panel::Panel;
use crate::maths::cache::prefetch;
use crate::maths::lanes::{LANES, groups};

pub(crate) struct Sensors {
    /// Three padded rows: the latest readings, which may be missing, the last that were not, and
    /// how often those have repeated.
    rows: Box<[[f64; LANES]]>,
    groups: usize,
    width: usize,
}

impl Sensors {
    pub fn new(width: usize) -> Self {
        let groups = groups(width);
        let mut rows = vec![[0.0; LANES]; 3 * groups];
        for row in rows.chunks_mut(groups).take(2) {
            row.as_flattened_mut()[..width].fill(f64::NAN);
        }
        Self { rows: rows.into(), groups, width }
    }

    pub fn width(&self) -> usize {
        self.width
    }

    pub fn readings(&self) -> &[[f64; LANES]] {
        &self.rows[..self.groups]
    }

    #[inline(always)]
    pub fn prefetch(&self) {
        prefetch(&self.rows);
    }

    /// Gives whether any may be stuck.
    #[inline(always)]
    pub fn read(&mut self, simd: impl Simd, panel: &Panel, sample: &[f64]) -> bool {
        let (readings, rest) = self.rows.split_at_mut(self.groups);
        readings.as_flattened_mut()[..self.width].copy_from_slice(sample);
        let ((rested_at, repeats), mut any) = (rest.split_at_mut(self.groups), false);
        let kept = rested_at.iter_mut().zip(repeats);
        for (((rested_at, repeats), &reading), &patience) in
            kept.zip(&*readings).zip(&panel.patience)
        {
            let (reading, before) =
                (f64x8::load_array(simd, reading), f64x8::load_array(simd, *rested_at));
            let (is_there, count) = (reading.is_finite(), f64x8::load_array(simd, *repeats));
            let counted = reading.simd_eq(before).select(count + 1.0, f64x8::splat(simd, 0.0));
            let count = is_there.select(counted, count);
            (*rested_at, *repeats) = (is_there.select(reading, before).into(), count.into());
            any |= count.simd_gt(patience).any_true();
        }
        any
    }

    fn repeats(&self, at: usize) -> f64 {
        self.rows[2 * self.groups..].as_flattened()[at]
    }

    /// Stuck at an ordinary level for longer than ever in training. That is too soon to tell
    /// anyone, but believing it any longer would blame the machine for its sensor.
    pub fn is_doubtful(&self, at: usize, channel: &ChannelModel, level: f32) -> bool {
        self.repeats(at) > channel.patience()
            && (channel.range[0]..=channel.range[1]).contains(&level)
    }

    pub fn is_frozen(&self, at: usize, channel: &ChannelModel) -> bool {
        const TIMES_THE_LONGEST: f64 = 5.0;
        const AND_SAMPLES: f64 = 20.0;
        (channel.longest_rest).is_some_and(|rest| {
            self.repeats(at) >= TIMES_THE_LONGEST * f64::from(rest) + AND_SAMPLES
        })
    }
}
