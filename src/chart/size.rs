//! Moving averages of each channel's error in its own units: how much it has moved, and how fast.

use fearless_simd::prelude::*;
use serde::{Deserialize, Serialize};

use crate::constants::GROSS;
use crate::expect::row::Row;
use crate::maths::lanes::{Lanes, Vector, Vectors, clipped};

pub(crate) const WINDOWS: [f32; 4] = [4.0, 16.0, 64.0, 256.0];
/// Growth is that of about so many rows, once an error has stood for longer.
const GROWTH_ROWS: f32 = 512.0;

/// For one group of lanes, in levels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[repr(align(32))]
pub(crate) struct Sizes {
    /// Over each of the windows.
    pub means: [Lanes; WINDOWS.len()],
    /// Of the error against the context alone, and the level expected by that.
    pub by_context: [Lanes; 2],
    /// Rows since the error last changed sign, its mean over them, and the mean of that mean.
    run: [Lanes; 3],
}

impl Sizes {
    /// Takes in this group of a row, and gives the furthest that each average is from 0.
    #[inline(always)]
    pub fn update<S: Simd>(
        &mut self,
        simd: S,
        row: &Row,
        group: usize,
        smallest: Vector<S>,
    ) -> Vector<S> {
        let (known, residuals) = (simd.vector(row.known[group]), &row.residuals);
        // One wild value must not stay in the long averages for thousands of rows.
        let most = GROSS * simd.vector(residuals.deviations[group]).max(smallest);
        let shortest = simd.vector(self.means[0]);
        let tamed = shortest + clipped(simd.vector(residuals.errors[group]) - shortest, most);
        let mut furthest = simd.all(0.0);
        for (mean, window) in self.means.iter_mut().zip(WINDOWS) {
            furthest = furthest.max(follow(mean, known * (1.0 / window), tamed).abs());
        }
        let [rows, first, second] = &mut self.run;
        let keeps_sign = (shortest * simd.vector(self.means[0])).simd_gt(simd.all(0.0));
        let run = keeps_sign
            .select((simd.vector(*rows) + known).min(simd.all(4.0 * GROWTH_ROWS)), simd.all(1.0));
        let rate = known / run.min(simd.all(GROWTH_ROWS));
        *rows = run.into();
        follow(second, rate, follow(first, rate, tamed));
        furthest
    }

    /// The same for the context alone. Gives the one average.
    #[inline(always)]
    pub fn update_by_context<S: Simd>(&mut self, simd: S, row: &Row, group: usize) -> Vector<S> {
        let ([mean, expected], residuals) = (&mut self.by_context, &row.context_residuals);
        let (before, most) = (simd.vector(*mean), GROSS * simd.vector(residuals.deviations[group]));
        let tamed = before + clipped(simd.vector(residuals.errors[group]) - before, most);
        *expected = residuals.expected[group];
        follow(mean, simd.vector(row.known[group]) / WINDOWS[1], tamed)
    }

    /// The slope of a lane's error for each row, if it has been running along a line to `present`.
    /// On a line, each mean lags the one that it averages by a known number of rows.
    pub fn slope(&self, lane: usize, present: f32, deviation: f32) -> Option<f32> {
        const FEWEST_ROWS: f32 = 16.0;
        const CERTAIN: f32 = 3.0;
        let [rows, first, second] = self.run.map(|it| it[lane]);
        let faded = (1.0 - rows / GROWTH_ROWS).min(0.0);
        let lags = match rows < GROWTH_ROWS {
            true => [rows / 2.0, rows / 4.0],
            false => [0.5, 0.75 - faded / 2.0].map(|it| GROWTH_ROWS * (1.0 - it * faded.exp())),
        };
        let slope = (first - second) / lags[1];
        let is_certain =
            (first - second).abs() > CERTAIN * deviation / rows.min(GROWTH_ROWS).sqrt();
        // After a jump, the line ends far from where the error is.
        let miss = first + slope * lags[0] - present;
        let fits = miss.abs() < deviation + present.abs() / 4.0;
        (rows >= FEWEST_ROWS && is_certain && fits).then_some(slope)
    }

    pub fn is_sound(&self) -> bool {
        self.means
            .iter()
            .chain(&self.by_context)
            .chain(&self.run)
            .flatten()
            .all(|value| value.is_finite())
    }
}

/// Moves an average towards a value, and gives it.
#[inline(always)]
fn follow<S: Simd>(mean: &mut Lanes, rate: Vector<S>, value: Vector<S>) -> Vector<S> {
    let moved = rate.mul_add(value - value.simd.vector(*mean), *mean);
    *mean = moved.into();
    moved
}
