//! Moving averages of the surprise, which gather evidence that no single row holds.

use serde::{Deserialize, Serialize};

use super::matrix::dot;

pub(crate) const WINDOWS: [usize; 5] = [5, 25, 125, 625, 3125];
const ENERGY_WINDOW: f32 = 10.0;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Averages {
    /// The mean surprise over each window, end to end.
    pub means: Vec<f32>,
    pub energy: f32,
    pub rows: u32,
}

impl Averages {
    pub fn new(width: usize, windows: usize) -> Self {
        Self { means: vec![0.0; width * windows], energy: 0.0, rows: 0 }
    }

    /// Takes in a row, and writes the energy and each mean's squared length.
    #[inline(always)]
    pub fn update(&mut self, surprise: &[f32], statistics: &mut [f32]) {
        self.rows = self.rows.saturating_add(1);
        let energy = (dot(surprise, surprise) / surprise.len() as f32).max(1e-3).ln();
        self.energy += (energy - self.energy) / ENERGY_WINDOW;
        statistics[0] = self.energy.exp();
        let windows = self.means.chunks_mut(surprise.len()).zip(WINDOWS);
        for ((means, window), statistic) in windows.zip(&mut statistics[1..]) {
            let rate = 1.0 / window as f32;
            for (mean, value) in means.iter_mut().zip(surprise) {
                *mean += rate * (value.clamp(-4.0, 4.0) - *mean);
            }
            *statistic = dot(means, means);
        }
    }
}
