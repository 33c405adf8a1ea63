//! What each channel should be, and how surely: the dynamic PCA for sudden changes, and the
//! regimes for levels.

pub(crate) mod channel;
pub(crate) mod factors;
mod missing;
pub(crate) mod panel;
pub(crate) mod projection;
pub(crate) mod regimes;
pub(crate) mod review;
pub(crate) mod row;
pub(crate) mod scales;
pub(crate) mod sensor;
mod witnesses;

use fearless_simd::prelude::*;
use serde::{Deserialize, Serialize};

use crate::constants::{DISTRUST_BEYOND, GROSS, SLOW_PACE};
use crate::maths::cache::prefetch;
use crate::maths::lanes::{Vectors, larger, smaller};
use crate::rows::lag::LagWindow;
use channel::{ChannelModel, Role};
use missing::Estimator;
use panel::Panel;
use projection::Projection;
use regimes::Regimes;
use row::Row;
use witnesses::Witnesses;

/// The lags that a bit for each sample in the window has room for.
pub const MAX_LAGS: usize = 32;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Expectation {
    pub channels: Vec<ChannelModel>,
    pub projection: Projection,
    pub regimes: Regimes,
    /// The same regimes with only the context for inputs, if any was declared.
    pub by_context: Option<Regimes>,
}

impl Expectation {
    pub fn is_sound(&self) -> bool {
        let width = self.channels.len();
        self.channels.iter().all(|channel| channel.is_sound(width))
            && self.projection.is_sound(width)
            && self.projection.lags() <= MAX_LAGS
            && self.regimes.is_sound(width)
            && self.by_context.iter().all(|regimes| regimes.is_sound(width))
    }

    /// Whether the channels that fail this test are too many to estimate from the rest.
    #[inline(always)]
    pub fn lacks_most(&self, lacks: impl Fn(usize) -> bool) -> bool {
        let moving = |&channel: &usize| self.channels[channel].role != Role::SetPoint;
        let moving = (0..self.channels.len()).filter(moving);
        2 * moving.clone().filter(|&channel| lacks(channel)).count() > moving.count()
    }
}

/// Buffers that all devices share, so that a step allocates nothing.
#[derive(Default)]
pub(crate) struct Buffers {
    estimator: Estimator,
    regimes: regimes::Buffers,
    unisolated: regimes::Residuals,
    left_out: Vec<usize>,
}

/// Turns one device's samples into rows. Calibration and watching both use it.
pub(crate) struct Follower {
    window: LagWindow,
    /// For each channel that wanders.
    baselines: Box<[f32]>,
    /// For each channel, a bit for each sample in the window that was estimated, the newest lowest.
    /// It is empty while none was.
    estimated: Vec<u64>,
    /// The largest entry of a recent gross innovation, and for how many more rows it counts.
    echo: (f32, u32),
    witnesses: Witnesses,
    /// The usual step between samples, in the model's periods.
    pace: f32,
    /// The periods since the last sample, if that was before a gap.
    skipped: f32,
}

impl Follower {
    #[inline(always)]
    pub fn prefetch(&mut self) {
        self.window.prefetch();
        prefetch(&self.baselines);
    }

    pub fn new(expectation: &Expectation) -> Self {
        let width = expectation.channels.len();
        Self {
            window: LagWindow::new(width, expectation.projection.lags()),
            baselines: expectation
                .channels
                .iter()
                .flat_map(|it| it.slew.and(Some(f32::NAN)))
                .collect(),
            estimated: Vec::new(),
            echo: (0.0, 0),
            witnesses: Witnesses::default(),
            pace: 1.0,
            skipped: 0.0,
        }
    }

    pub fn gap(&mut self) {
        self.window.clear();
        self.baselines.fill(f32::NAN);
    }

    /// A gap of known length, in the model's periods. A jump inside it still shows after it.
    pub fn skip(&mut self, periods: f32) {
        self.window.clear();
        self.skipped = periods;
    }

    /// Notes how many of the model's periods the next sample follows the last by.
    #[inline(always)]
    pub fn pass(&mut self, periods: f32) {
        self.pace += (periods - self.pace) / 8.0;
    }

    /// Takes a sample's levels from the row, NaN where one is missing. The `isolated` channels are
    /// faulty, and explain no other. Gives whether there is a row: none while the lag window fills, or with
    /// most channels missing.
    #[inline(always)]
    pub fn step(
        &mut self,
        simd: impl Simd,
        (expectation, panel): (&Expectation, &Panel),
        isolated: &[usize],
        buffers: &mut Buffers,
        row: &mut Row,
    ) -> bool {
        self.read(simd, (expectation, panel), buffers, row);
        self.window.push(&row.signals.as_flattened()[..row.width]);
        let is_missing = |channel: usize| row.known.as_flattened()[channel] == 0.0;
        if !self.window.is_full()
            || (!buffers.left_out.is_empty() && expectation.lacks_most(is_missing))
        {
            return false;
        }
        self.project(simd, &expectation.projection, &mut buffers.estimator, row);
        self.witnesses.compare(simd, expectation, isolated, buffers, row);
        true
    }

    /// What each level says on its own. Lists the missing channels, and the cells to estimate.
    #[inline(always)]
    fn read(
        &mut self,
        simd: impl Simd,
        (Expectation { channels, projection, .. }, panel): (&Expectation, &Panel),
        Buffers { estimator, left_out, .. }: &mut Buffers,
        row: &mut Row,
    ) {
        let Row { levels, known, signals, reach, .. } = row;
        signals.copy_from_slice(levels);
        let skipped = std::mem::take(&mut self.skipped);
        for (&at, baseline) in panel.wandering.iter().zip(&mut self.baselines) {
            let level = levels.as_flattened()[at];
            if skipped > 0.0 {
                let most = skipped * channels[at].slew.unwrap_or(0.0);
                *baseline += (level - *baseline).max(-most).min(most) * f32::from(!level.is_nan());
            }
            signals.as_flattened_mut()[at] = channels[at].signal(level, baseline);
        }
        let beyond =
            panel.context.iter().map(|&at| channels[at].beyond_range(levels.as_flattened()[at]));
        row.beyond_context = beyond.fold(0.0, |most, beyond| larger(beyond, most));
        row.trust = 1.0 / (1.0 + (row.beyond_context / DISTRUST_BEYOND).powi(2));

        let (zero, mut lacks_any) = (simd.all(0.0), false);
        for (group, level) in levels.iter_mut().enumerate() {
            let (read, middle) = (simd.vector(*level), simd.vector(panel.middles[group]));
            let (is_missing, away) =
                (read.is_nan(), (read - middle).abs() / simd.vector(panel.leeways[group]));
            *level = is_missing.select(zero, read).into();
            known[group] = is_missing.select(zero, simd.vector(panel.used[group])).into();
            reach[group] = is_missing.select(zero, away).into();
            lacks_any |= is_missing.any_true();
        }
        left_out.clear();
        estimator.unknown.clear();
        if lacks_any || !self.estimated.is_empty() {
            self.list_missing(projection, (left_out, &mut estimator.unknown), row);
        }
    }

    fn list_missing(
        &mut self,
        projection: &Projection,
        (channels, cells): (&mut Vec<usize>, &mut Vec<usize>),
        row: &mut Row,
    ) {
        let (width, lags) = (row.width, projection.lags());
        self.estimated.resize(width, 0);
        for (at, estimated) in self.estimated.iter_mut().enumerate() {
            let is_missing = row.known.as_flattened()[at] == 0.0;
            *estimated = (*estimated << 1 | u64::from(is_missing)) & ((2 << lags) - 1);
            if *estimated != 0 {
                cells.extend(
                    (0..=lags).filter(|lag| *estimated >> lag & 1 == 1).map(|lag| lag * width + at),
                );
            }
            if is_missing {
                row.signals.as_flattened_mut()[at] = projection.means[at];
                channels.push(at);
            }
        }
        if cells.is_empty() {
            self.estimated.clear();
        }
    }

    #[inline(always)]
    fn project(
        &mut self,
        simd: impl Simd,
        projection: &Projection,
        estimator: &mut Estimator,
        row: &mut Row,
    ) {
        let Row { signals, lagged, projected, innovation, trust, .. } = row;
        let signals = &mut signals.as_flattened_mut()[..projection.width()];
        lagged.resize(projection.columns(), 0.0);
        self.window.stack(lagged);
        projection.standardise(lagged);
        projection.project_with(simd, lagged, projected);
        if !estimator.unknown.is_empty() {
            estimator.fill(projection, lagged, &mut projected.innovation);
            estimator.write_back(projection, lagged, signals);
            self.window.amend(signals);
            projection.project(lagged, projected);
        }

        innovation.as_flattened_mut()[..projection.width()].copy_from_slice(&projected.innovation);
        let mut sizes = simd.all(0.0);
        for &group in innovation.iter() {
            sizes = simd.vector(group).abs().max(sizes);
        }
        let size = sizes.reduce_max();
        self.echo = match self.echo {
            (peak, left) if left > 0 && peak > size => (peak, left - 1),
            // A change is disturbed for one row more than a level.
            _ => (size, if size > GROSS { projection.lags() as u32 + 1 } else { 0 }),
        };
        // Samples that are further apart than in training foretell each other less well.
        let slowness = if self.pace > SLOW_PACE { self.pace * self.pace.sqrt() } else { 1.0 };
        row.trust_in_lags = *trust / slowness;
        let gain = smaller(GROSS / self.echo.0, row.trust_in_lags);
        for group in innovation {
            *group = (gain * simd.vector(*group)).into();
        }
    }
}
