//! Control limits: the textbook's, and those learned from unseen rows.

use serde::{Deserialize, Serialize};
use statrs::distribution::{ChiSquared, ContinuousCDF, FisherSnedecor, Normal};

use super::averages::{Kind, Layout, Statistic, WINDOWS};
use super::tails::{Spikes, Tail, usual_spread};

const TEXTBOOK_CONFIDENCE: f64 = 0.99;
/// Keeps a limit positive when its statistic is always zero.
const LEAST_LIMIT: f64 = 1e-6;
/// The budget of false alarms is shared among about this many kinds of statistic.
const SHARES: f64 = 24.0;
/// T² and SPE are for gross faults, and stay this far above their 99th percentile at least.
const DISTANCE_MARGIN: f64 = 1.5;
/// A wandering load will go further than it went in training: T² allows it this many deviations.
pub(super) const LOAD_REACH: f64 = 10.0;
/// A burst must be this many deviations of the loudest noise that is healthy.
const LOUD_BURST: f64 = 2.0;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Limits {
    Textbook {
        t2: f64,
        spe: f64,
    },
    Calibrated {
        t2: Percentiles,
        spe: Percentiles,
        /// The share of a kept component's variance that is due to a wandering load.
        wander: f64,
        windows: usize,
        /// Rows in each of the blocks whose maxima the tails describe.
        block_rows: f64,
        /// One for each statistic of the averages.
        tails: Vec<Tail>,
        /// One for each column, or none.
        #[serde(default)]
        spikes: Vec<Spikes>,
    },
}

/// The 50th, 90th and 99th, on unseen rows.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Percentiles(pub [f64; 3]);

impl Percentiles {
    /// The on-delay takes more than two bad samples. The tail is continued as a power law, which
    /// is safe for heavy tails and generous for light ones.
    /// A loud spell outlasts the on-delay, so the limit is also over the 90th percentile of one.
    fn threshold(self, chance: f64, loudest: f64, allowance: f64) -> Threshold {
        let Self([median, p90, p99]) = self;
        let decades = (0.01 / chance.sqrt()).log10();
        let growth = (p99 / p90.max(LEAST_LIMIT)).max(1.0).powf(decades);
        Threshold::new(median, (p99 * growth.max(DISTANCE_MARGIN) + allowance).max(loudest * p90))
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Threshold {
    pub typical: f64,
    pub limit: f64,
}

impl Threshold {
    fn new(typical: f64, limit: f64) -> Self {
        Self { typical, limit: limit.max(typical + LEAST_LIMIT) }
    }

    /// 0 at the statistic's typical value and 1 at its limit.
    #[inline(always)]
    pub fn load(&self, statistic: f32) -> f32 {
        ((f64::from(statistic) - self.typical) / (self.limit - self.typical)) as f32
    }
}

impl Limits {
    pub(super) fn textbook(eigenvalues: &[f64], kept: usize, rows: f64) -> Self {
        Self::Textbook { t2: hotelling(kept as f64, rows), spe: spe_limit(&eigenvalues[kept..]) }
    }

    pub fn layout(&self, width: usize) -> Layout {
        match self {
            Self::Textbook { .. } => Layout { width, windows: 0 },
            Self::Calibrated { windows, .. } => Layout { width, windows: *windows },
        }
    }

    /// The largest share of a component's variance that a load put between the folds.
    pub fn load_share(&self) -> f64 {
        match self {
            Self::Textbook { .. } => 0.0,
            Self::Calibrated { wander, .. } => *wander,
        }
    }

    /// For T² and SPE, when a row may start a false alarm with this chance.
    pub fn distances(&self, width: usize, chance: f64) -> [Threshold; 2] {
        match self {
            Self::Textbook { t2, spe } => [t2, spe].map(|&limit| Threshold::new(0.0, limit)),
            Self::Calibrated { t2, spe, wander, .. } => {
                let loudest = self.loudest(width, chance);
                [(t2, LOAD_REACH * LOAD_REACH * wander), (spe, 0.0)]
                    .map(|(it, allowance)| it.threshold(chance / SHARES, loudest, allowance))
            }
        }
    }

    /// For each statistic of the averages; `None` where it is not watched.
    pub fn averages(&self, width: usize, chance: f64) -> Vec<Option<Threshold>> {
        let layout = self.layout(width);
        let Self::Calibrated { block_rows, tails, spikes, .. } = self else {
            return vec![None; layout.statistics().count()];
        };
        let loud_burst = LOUD_BURST * LOUD_BURST * self.loudest(width, chance);
        let threshold = |(statistic, tail): (Option<Statistic>, &Tail)| {
            let Statistic { kind, column } = statistic?;
            // Two spikes fill the shortest spread, and the next one sees real noise about as soon.
            if kind == Kind::Spread(0) && layout.windows > 1 {
                return None;
            }
            let siblings = if column.is_some() { width as f64 } else { 1.0 };
            let steps = steps(chance / siblings, *block_rows);
            let mut limit = tail.limit(steps);
            if kind == Kind::Burst {
                let by_spikes = spikes.get(column?).map(|it| it.burst_limit(steps, *block_rows));
                limit = limit.max(loud_burst).max(by_spikes.unwrap_or(0.0));
            }
            Some(Threshold::new(tail.typical.into(), limit))
        };
        layout.statistics().zip(tails).map(threshold).collect()
    }

    /// How many times its usual variance the noise of a healthy machine reaches, for 16 rows or so.
    fn loudest(&self, width: usize, chance: f64) -> f64 {
        let Self::Calibrated { windows, block_rows, tails, .. } = self else { return 1.0 };
        let total = Statistic { kind: Kind::Spread(1.min(windows - 1)), column: None };
        let found = self.layout(width).statistics().zip(tails).find(|(it, _)| *it == Some(total));
        let usual = |tail: &Tail| usual_spread(tail.typical.into(), width as f64);
        found.map_or(1.0, |(_, tail)| tail.limit(steps(chance, *block_rows)) / usual(tail))
    }

    pub(super) fn is_sound(&self, width: usize) -> bool {
        let shaped = match self {
            Self::Textbook { .. } => true,
            Self::Calibrated { windows, block_rows, tails, spikes, .. } => {
                (1..=WINDOWS.len()).contains(windows)
                    && *block_rows >= 1.0
                    && tails.len() == self.layout(width).statistics().count()
                    && tails.iter().flat_map(|&tail| <[f32; 4]>::from(tail)).all(f32::is_finite)
                    && [0, width].contains(&spikes.len())
                    && spikes.iter().flat_map(|it| it.0).all(f32::is_finite)
            }
        };
        shaped && self.distances(width, 1e-6).iter().all(|it| (it.limit + it.typical).is_finite())
    }
}

/// How far out in its tail one kind of statistic has its limit, in scales.
fn steps(chance: f64, block_rows: f64) -> f64 {
    (SHARES / (chance * block_rows)).ln().max(1.0)
}

pub(crate) fn normal_quantile(probability: f64) -> f64 {
    Normal::standard().inverse_cdf(probability)
}

pub(crate) fn chi_squared_quantile(freedom: f64, probability: f64) -> f64 {
    ChiSquared::new(freedom).map_or(f64::NAN, |law| law.inverse_cdf(probability))
}

/// The F limit of T² for a new observation.
fn hotelling(kept: f64, rows: f64) -> f64 {
    // statrs loses the F quantile's accuracy on many rows, where it has all but become χ²'s.
    let quantile = if rows > 1e5 {
        let chi = chi_squared_quantile(kept, TEXTBOOK_CONFIDENCE);
        chi / kept * (1.0 + (chi - kept + 2.0) / (2.0 * (rows - kept)))
    } else {
        FisherSnedecor::new(kept, rows - kept)
            .map_or(f64::NAN, |law| law.inverse_cdf(TEXTBOOK_CONFIDENCE))
    };
    kept * (rows * rows - 1.0) / (rows * (rows - kept)) * quantile
}

/// Jackson and Mudholkar's limit of SPE, from the eigenvalues left out.
fn spe_limit(left_out: &[f64]) -> f64 {
    let [a, b, c] = [1, 2, 3].map(|power| left_out.iter().map(|v| v.powi(power)).sum::<f64>());
    if a < LEAST_LIMIT {
        return LEAST_LIMIT;
    }
    let h = 1.0 - 2.0 * a * c / (3.0 * b * b);
    if h < 1e-3 {
        // Their approximation breaks down here; Box's does not.
        return b / a * chi_squared_quantile(a * a / b, TEXTBOOK_CONFIDENCE);
    }
    let z = normal_quantile(TEXTBOOK_CONFIDENCE);
    a * (z * h * (2.0 * b).sqrt() / a + 1.0 + b * h * (h - 1.0) / (a * a)).powf(1.0 / h)
}
