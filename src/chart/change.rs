//! A change: how far a residual's moving average has moved from its own recent past. It sees a
//! step in a channel whose healthy residual wanders too far for a shift to show.

use fearless_simd::prelude::*;
use serde::{Deserialize, Serialize};

use super::shift::{RESIDUAL_WINDOWS, smallest_shift};
use super::{Evidence, Plan, Scope, Traits};
use crate::constants::{CHANGE_PAST, CLIP};
use crate::expect::row::{Row, Source};
use crate::maths::lanes::{Lanes, clipped, lanes, Vectors};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Change {
    pub window: u32,
}

impl Change {
    #[inline(always)]
    fn past_window(self) -> f32 {
        CHANGE_PAST * self.window.max(RESIDUAL_WINDOWS[1]) as f32
    }
}

impl Evidence for Change {
    fn planned(plan: &Plan) -> Vec<Self> {
        let windows = RESIDUAL_WINDOWS.into_iter().map(|window| Self { window });
        windows.filter(|chart| chart.past_window() <= CHANGE_PAST * plan.longest_window as f32).collect()
    }

    fn traits(&self) -> Traits {
        Traits { is_sized: true, ..Traits::average(Source::Residual, self.window, 3) }
    }

    fn floor(&self, scope: Scope, _: f32) -> Option<f32> {
        let is_watched = matches!(scope, Scope::Channel(role) if role.is_predicted());
        is_watched.then(|| smallest_shift(self.window))
    }

    /// Both averages start as plain means of the rows so far, so a start is no change.
    #[inline(always)]
    fn update(&self, simd: impl Simd, row: &Row, state: &mut [Lanes], out: &mut [Lanes]) -> f32 {
        let (window, past_window) = (self.window as f32, self.past_window());
        let (state, scores) = (state.as_chunks_mut().0, row.residuals.scores.iter().zip(&row.known));
        for ((out, kept), (&score, &known)) in out.iter_mut().zip(state).zip(scores) {
            let ([mean, past, rows], known) = (*kept, simd.vector(known));
            let (mut mean, mut past) = (simd.vector(mean), simd.vector(past));
            let rows = (simd.vector(rows) + known).min(simd.all(window + past_window));
            let pull = clipped(simd.vector(score) - mean, simd.all(CLIP));
            mean += known * pull / rows.min(simd.all(window)).max(simd.all(1.0));
            past += known * (mean - past) / (rows - window).max(simd.all(1.0));
            *kept = [mean.into(), past.into(), rows.into()];
            // A move back towards zero is no news.
            let outwards = ((mean - past) * simd.all(1.0).copysign(mean)).max(simd.all(0.0));
            *out = outwards.min(2.0 * mean.abs()).into();
        }
        0.0
    }

    fn hold_back(&self, shares: &[Lanes], _: &[Lanes], state: &mut [Lanes]) {
        for ([mean, past, _], share) in state.as_chunks_mut().0.iter_mut().zip(shares) {
            *mean = lanes(|i| past[i] + share[i] * (mean[i] - past[i]));
        }
    }
}
