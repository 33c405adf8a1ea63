//! A spread: the moving variance of the innovation, in each channel and in all together.

use fearless_simd::prelude::*;
use serde::{Deserialize, Serialize};

use super::board::{Board, State};
use super::shift::INNOVATION_WINDOWS;
use super::{Chart, Evidence, Plan, Scope, Traits};
use crate::constants::{CLIP, NORMAL_RATIO, SMALLEST_JOINT_GROWTH, SMALLEST_SPREAD};
use crate::expect::row::{Row, Source};
use crate::maths::lanes::{LANES, Lanes, clipped, lanes, Vectors};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Spread {
    pub window: u32,
}

impl Evidence for Spread {
    fn planned(plan: &Plan) -> Vec<Self> {
        // Two spikes would fill the shortest window.
        plan.windows(&INNOVATION_WINDOWS[1..]).map(|window| Self { window }).collect()
    }

    fn traits(&self) -> Traits {
        Traits { is_square: true, ..Traits::average(Source::Innovation, self.window, 2) }
    }

    fn floor(&self, scope: Scope, typical: f32) -> Option<f32> {
        match scope {
            // A channel that was all but silent is not trusted to stay so.
            Scope::Channel(role) => role.is_predicted().then(|| SMALLEST_SPREAD * typical.max(0.25)),
            Scope::Joint => Some(SMALLEST_JOINT_GROWTH * typical),
        }
    }

    /// The variance is about a short average, so that a shift does not count as one.
    #[inline(always)]
    fn update(&self, simd: impl Simd, row: &Row, state: &mut [Lanes], out: &mut [Lanes]) -> f32 {
        const CENTRE_RATE: f32 = 1.0 / INNOVATION_WINDOWS[0] as f32;
        let (rate, mut total) = (1.0 / self.window as f32, simd.all(0.0));
        let (state, scores) = (state.as_chunks_mut().0, row.innovation.iter().zip(&row.known));
        for ((out, kept), (&score, &known)) in out.iter_mut().zip(state).zip(scores) {
            let [spread, centre] = *kept;
            let (spread, centre, score) = (simd.vector(spread), simd.vector(centre), simd.vector(score));
            let square = ((score - centre) * (score - centre)).min(simd.all(CLIP * CLIP));
            let spread = spread + rate * simd.vector(known) * (square - spread);
            let centre = centre + CENTRE_RATE * simd.vector(known) * (clipped(score, simd.all(CLIP)) - centre);
            (*kept, *out) = ([spread.into(), centre.into()], spread.into());
            total += spread;
        }
        total.reduce_sum()
    }

    fn start(&self, typical: &[Lanes], state: &mut [Lanes]) {
        state.iter_mut().step_by(2).zip(typical).for_each(|(spread, typical)| *spread = *typical);
    }

    fn hold_back(&self, shares: &[Lanes], typical: &[Lanes], state: &mut [Lanes]) {
        for ((spread, share), typical) in state.iter_mut().step_by(2).zip(shares).zip(typical) {
            *spread = lanes(|i| typical[i] + share[i] * (spread[i] - typical[i]));
        }
    }
}

/// How many times its usual variance a channel has, if any of these charts finds that abnormal.
pub(crate) fn growth(board: &Board, state: &State, channel: usize) -> Option<f32> {
    let spreads = board.lines.iter().filter(|line| matches!(line.chart, Chart::Spread(_)));
    let grown = spreads.filter_map(|line| {
        let spread = state.values[line.state.start + 2 * (channel / LANES)][channel % LANES];
        (spread > NORMAL_RATIO * line.limit(channel)?).then(|| spread / line.typical(channel))
    });
    grown.reduce(f32::max)
}
