//! One sample, set against what was expected of it. This is all that the charts see.

use serde::{Deserialize, Serialize};

use super::projection::Projected;
use super::regimes::Residuals;
use crate::maths::lanes::{LANES, Lanes, dot, groups};

/// A score for each channel, which has a deviation of about 1 while the machine is healthy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Source {
    /// Against the samples before it, by the dynamic PCA.
    Innovation,
    /// Against the other channels of its sample, by the regimes.
    Residual,
    /// Against the context alone, so that channels which move together cannot excuse each other.
    ContextResidual,
}

/// Lanes have an entry for each channel, and are padded with 0.
#[derive(Default)]
pub(crate) struct Row {
    pub width: usize,
    /// 0 where `known` is.
    pub levels: Vec<Lanes>,
    /// 1 for a channel whose reading is believed.
    pub known: Vec<Lanes>,
    /// What the PCA sees of each.
    pub signals: Vec<Lanes>,
    /// The z-scored lagged row, and its projection.
    pub lagged: Vec<f32>,
    pub projected: Projected,
    pub innovation: Vec<Lanes>,
    pub residuals: Residuals,
    pub context_residuals: Residuals,
    /// The distance from the middle of its trained range, in leeways.
    pub reach: Vec<Lanes>,
    /// The half-ranges by which the furthest context lies beyond its trained range.
    pub beyond_context: f32,
    /// 1 within the trained context, and less beyond it.
    pub trust: f32,
    /// The same, and less again while samples come further apart than in training.
    pub trust_in_lags: f32,
}

impl Row {
    #[inline(always)]
    pub fn resize(&mut self, width: usize) {
        let Self { levels, known, innovation, reach, signals, .. } = self;
        if std::mem::replace(&mut self.width, width) != width {
            for row in [levels, known, signals, innovation, reach] {
                row.clear();
                row.resize(groups(width), [0.0; LANES]);
            }
        }
    }

    #[inline(always)]
    pub fn scores(&self, source: Source) -> &[Lanes] {
        match source {
            Source::Innovation => &self.innovation,
            Source::Residual => &self.residuals.scores,
            Source::ContextResidual => &self.context_residuals.scores,
        }
    }

    /// Takes all evidence for or against a channel out of the row.
    pub fn hide(&mut self, channel: usize) {
        let Self { known, innovation, residuals, context_residuals, .. } = self;
        for row in [known, innovation, &mut residuals.scores, &mut context_residuals.scores] {
            row.as_flattened_mut().get_mut(channel).into_iter().for_each(|cell| *cell = 0.0);
        }
    }

    /// Whether these cells of the lagged row are far out mostly in the older samples, as they
    /// are after a spike.
    pub fn is_echo(&self, cells: &[f32]) -> bool {
        let newest = &cells[..self.width];
        2.0 * dot(newest, newest) < dot(cells, cells) * newest.len() as f32 / cells.len() as f32
    }
}
