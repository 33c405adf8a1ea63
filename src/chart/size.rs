//! Moving averages of each channel's error in its own units: how much it has moved, and how fast.

use serde::{Deserialize, Serialize};

use crate::constants::GROSS;
use crate::expect::row::Row;
use crate::maths::lanes::{LANES, Lanes, clipped, lanes, larger, smaller};

pub(crate) const WINDOWS: [f32; 4] = [4.0, 16.0, 64.0, 256.0];
/// Growth is that of about so many rows, once an error has stood for longer.
const GROWTH_ROWS: f32 = 512.0;

/// For one group of lanes, in levels.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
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
    pub fn update(&mut self, row: &Row, group: usize, smallest: Lanes) -> Lanes {
        let (known, residuals) = (row.known[group], &row.residuals);
        let (error, deviation) = (residuals.errors[group], residuals.deviations[group]);
        // One wild value must not stay in the long averages for thousands of rows.
        let shortest = self.means[0];
        let tamed = lanes(|i| {
            shortest[i] + clipped(error[i] - shortest[i], GROSS * larger(deviation[i], smallest[i]))
        });
        let mut furthest = [0.0; LANES];
        for (mean, window) in self.means.iter_mut().zip(WINDOWS) {
            *mean = lanes(|i| mean[i] + known[i] * (1.0 / window) * (tamed[i] - mean[i]));
            furthest = lanes(|i| larger(mean[i].abs(), furthest[i]));
        }
        let [rows, first, second] = &mut self.run;
        *rows = lanes(|i| match shortest[i] * self.means[0][i] > 0.0 {
            true => smaller(rows[i] + known[i], 4.0 * GROWTH_ROWS),
            false => 1.0,
        });
        let rate = lanes(|i| known[i] / smaller(rows[i], GROWTH_ROWS));
        *first = lanes(|i| first[i] + rate[i] * (tamed[i] - first[i]));
        *second = lanes(|i| second[i] + rate[i] * (first[i] - second[i]));
        furthest
    }

    /// The same for the context alone. Gives the one average.
    #[inline(always)]
    pub fn update_by_context(&mut self, row: &Row, group: usize) -> Lanes {
        let ([mean, expected], residuals) = (&mut self.by_context, &row.context_residuals);
        let (error, deviation) = (residuals.errors[group], residuals.deviations[group]);
        let pull = lanes(|i| clipped(error[i] - mean[i], GROSS * deviation[i]));
        *mean = lanes(|i| mean[i] + row.known[group][i] / WINDOWS[1] * pull[i]);
        *expected = residuals.expected[group];
        *mean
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
