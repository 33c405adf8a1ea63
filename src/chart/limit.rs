//! What a model knows of its charts on healthy rows, as laws that give a limit at any rate of
//! false alarms.

use serde::{Deserialize, Serialize};

use super::distance::{Distance, Space};
use super::spectrum::Gauges;
use super::{Chart, Evidence, Severity, Traits};
use crate::constants::BUDGET_SHARES;
use crate::expect::{Expectation, row::Source};

/// A Gumbel law for the square of a statistic's maximum over a block of unseen rows.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(from = "[f32; 4]", into = "[f32; 4]")]
pub(crate) struct Tail {
    /// The statistic's mean.
    pub typical: f32,
    /// The commonest maximum.
    pub mode: f32,
    /// Each such step further out is e times rarer.
    pub scale: f32,
    /// A smaller value does not matter, however rare.
    pub floor: f32,
}

impl Tail {
    /// The same limit at every rate.
    pub fn fixed(limit: f32) -> Self {
        Self { typical: 0.0, mode: 0.0, scale: 0.0, floor: limit }
    }

    /// What one block in e^`steps` exceeds.
    pub fn limit(self, steps: f32, traits: Traits) -> f32 {
        // Keeps a limit above a statistic that never varies.
        const LEAST_MARGIN: f32 = 1e-3;
        let square = (self.mode + self.scale * steps).max(0.0);
        let limit = if traits.is_square { square } else { square.sqrt() };
        limit.max(self.floor).max(self.typical + LEAST_MARGIN)
    }
}

impl From<[f32; 4]> for Tail {
    fn from([typical, mode, scale, floor]: [f32; 4]) -> Self {
        Self { typical, mode, scale, floor }
    }
}

impl From<Tail> for [f32; 4] {
    fn from(tail: Tail) -> Self {
        [tail.typical, tail.mode, tail.scale, tail.floor]
    }
}

/// A statistic without a tail is not watched.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Calibrated {
    pub chart: Chart,
    /// One for each channel, or none at all.
    pub channels: Vec<Option<Tail>>,
    pub joint: Option<Tail>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Limits {
    pub charts: Vec<Calibrated>,
    /// Rows in each of the blocks whose maxima the tails describe.
    pub block_rows: f64,
    pub gauges: Gauges,
}

impl Limits {
    /// T² and SPE alone, as they come.
    pub fn textbook(t2: f64, spe: f64) -> Self {
        let charts = [(Space::T2, t2), (Space::Spe, spe)].map(|(space, limit)| Calibrated {
            chart: Chart::Distance(Distance { space, skips_echoes: false }),
            channels: Vec::new(),
            joint: Some(Tail::fixed(limit.sqrt() as f32)),
        });
        Self { charts: charts.into(), block_rows: 1.0, gauges: Gauges::default() }
    }

    /// How far out in its tail a limit lies, for one of so many like statistics, when a row may
    /// start a false alarm with this chance.
    pub fn steps(&self, chance: f64, siblings: usize) -> f32 {
        (BUDGET_SHARES * siblings as f64 / (chance * self.block_rows)).ln().max(1.0) as f32
    }

    pub fn is_sound(&self, expectation: &Expectation) -> bool {
        const MOST_CHARTS: usize = 256;
        const LONGEST_WINDOW: u32 = 1 << 16;
        let width = expectation.channels.len();
        let is_sound = |Calibrated { chart, channels, joint }: &Calibrated| {
            let (traits, mut tails) = (chart.traits(), channels.iter().chain([joint]).flatten());
            [0, width].contains(&channels.len())
                && traits.window <= LONGEST_WINDOW
                && (traits.window > 0 || traits.severity == Severity::Alarm || traits.is_delayed)
                && (traits.source != Some(Source::ContextResidual)
                    || expectation.by_context.is_some())
                && tails.all(|&tail| <[f32; 4]>::from(tail).iter().all(|it| it.abs() < 1e30))
        };
        self.block_rows >= 1.0
            && self.charts.len() <= MOST_CHARTS
            && self.charts.iter().all(is_sound)
            && self.gauges.is_sound(width)
    }
}
