//! A shift: the size of a score's moving average, in each channel and in all together.

use fearless_simd::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Evidence, Plan, Scope, Traits};
use crate::constants::{CLIP, SMALLEST_SHIFT};
use crate::expect::row::{Row, Source};
use crate::maths::lanes::{Lanes, clipped, lanes, Vectors};

pub(crate) const INNOVATION_WINDOWS: [u32; 5] = [4, 16, 64, 256, 1024];
pub(crate) const RESIDUAL_WINDOWS: [u32; 3] = [16, 64, 256];

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Shift {
    pub source: Source,
    pub window: u32,
}

/// The least limit of a moving average.
pub(super) fn smallest_shift(window: u32) -> f32 {
    SMALLEST_SHIFT / (2.0 * window as f32 - 1.0).sqrt()
}

impl Evidence for Shift {
    fn planned(plan: &Plan) -> Vec<Self> {
        let of = |source, windows| plan.windows(windows).map(move |window| Self { source, window });
        let residuals = plan.residuals().flat_map(|source| of(source, &RESIDUAL_WINDOWS));
        of(Source::Innovation, &INNOVATION_WINDOWS).chain(residuals).collect()
    }

    fn traits(&self) -> Traits {
        let is_sized = self.source != Source::Innovation;
        Traits { is_sized, ..Traits::average(self.source, self.window, 1) }
    }

    fn floor(&self, scope: Scope, _: f32) -> Option<f32> {
        let is_watched = match scope {
            Scope::Channel(role) => role.is_predicted(),
            // Only innovations are independent of each other, and so add up.
            Scope::Joint => self.source == Source::Innovation,
        };
        is_watched.then(|| smallest_shift(self.window))
    }

    #[inline(always)]
    fn update(&self, simd: impl Simd, row: &Row, means: &mut [Lanes], out: &mut [Lanes]) -> f32 {
        // A residual is clipped about its own average, so that no limit is out of its reach.
        let follows = if self.source == Source::Innovation { 0.0 } else { 1.0 };
        let (rate, mut total) = (1.0 / self.window as f32, simd.all(0.0));
        let scores = row.scores(self.source).iter().zip(&row.known);
        for ((out, kept), (&score, &known)) in out.iter_mut().zip(means).zip(scores) {
            let (mean, centre) = (simd.vector(*kept), follows * simd.vector(*kept));
            let tamed = centre + clipped(simd.vector(score) - centre, simd.all(CLIP));
            let mean = mean + rate * simd.vector(known) * (tamed - mean);
            (*kept, *out) = (mean.into(), mean.abs().into());
            total += mean * mean;
        }
        total.reduce_sum().sqrt()
    }

    fn hold_back(&self, shares: &[Lanes], _: &[Lanes], means: &mut [Lanes]) {
        for (mean, share) in means.iter_mut().zip(shares) {
            *mean = lanes(|i| mean[i] * share[i]);
        }
    }
}
