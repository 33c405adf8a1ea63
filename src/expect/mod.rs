//! What each channel should be, and how surely: the dynamic PCA for sudden changes, and the
//! regimes for levels.

pub(crate) mod channel;
mod missing;
pub(crate) mod projection;
pub(crate) mod regimes;
pub(crate) mod row;
pub(crate) mod sensor;
mod witnesses;

use serde::{Deserialize, Serialize};

use crate::constants::{DISTRUST_BEYOND, GROSS, SLOW_PACE};
use crate::maths::lanes::{larger, preload, smaller};
use crate::rows::lag::LagWindow;
use channel::{ChannelModel, Role};
use missing::Estimator;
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
    baselines: Box<[f32]>,
    /// For each channel, a bit for each sample in the window that was estimated, the newest lowest.
    estimated: Box<[u64]>,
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
    pub fn preload(&mut self) {
        self.window.preload();
        preload(&self.baselines);
        preload(&self.estimated);
    }

    pub fn new(expectation: &Expectation) -> Self {
        let width = expectation.channels.len();
        Self {
            window: LagWindow::new(width, expectation.projection.lags()),
            baselines: vec![f32::NAN; width].into(),
            estimated: vec![0; width].into(),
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

    /// Takes a sample's levels, NaN where one is missing. The `isolated` channels are faulty, and
    /// explain no other. Gives whether there is a row: none while the lag window fills, or with
    /// most channels missing.
    #[inline(always)]
    pub fn step(
        &mut self,
        expectation: &Expectation,
        (levels, isolated): (&[f32], &[usize]),
        buffers: &mut Buffers,
        row: &mut Row,
    ) -> bool {
        self.read(expectation, levels, buffers, row);
        self.window.push(&row.signals.as_flattened()[..row.width]);
        let is_missing = |channel: usize| levels[channel].is_nan();
        if !self.window.is_full()
            || (!buffers.left_out.is_empty() && expectation.lacks_most(is_missing))
        {
            return false;
        }
        self.project(&expectation.projection, &mut buffers.estimator, row);
        self.witnesses.compare(expectation, isolated, buffers, row);
        true
    }

    /// What each level says on its own. Lists the missing channels, and the cells to estimate.
    #[inline(always)]
    fn read(
        &mut self,
        Expectation { channels, projection, .. }: &Expectation,
        levels: &[f32],
        Buffers { estimator, left_out, .. }: &mut Buffers,
        row: &mut Row,
    ) {
        let (width, lags) = (channels.len(), projection.lags());
        row.resize(width);
        left_out.clear();
        estimator.unknown.clear();
        row.beyond_context = 0.0;
        if self.skipped > 0.0 {
            let skipped = std::mem::take(&mut self.skipped);
            for ((channel, level), baseline) in channels.iter().zip(levels).zip(&mut self.baselines)
            {
                let most = skipped * channel.slew.unwrap_or(0.0);
                *baseline += (level - *baseline).max(-most).min(most) * f32::from(!level.is_nan());
            }
        }
        for (index, (channel, &level)) in channels.iter().zip(levels).enumerate() {
            let (missing, estimated) = (level.is_nan(), &mut self.estimated[index]);
            row.signals.as_flattened_mut()[index] =
                channel.signal(level, &mut self.baselines[index]);
            row.levels.as_flattened_mut()[index] = if missing { 0.0 } else { level };
            row.known.as_flattened_mut()[index] = if missing { 0.0 } else { 1.0 };
            row.reach.as_flattened_mut()[index] =
                larger((level - channel.middle()).abs() / channel.leeway, 0.0);
            if channel.role == Role::Context {
                row.beyond_context = larger(channel.beyond_range(level), row.beyond_context);
            }
            *estimated = (*estimated << 1 | u64::from(missing)) & ((2 << lags) - 1);
            if *estimated != 0 {
                let cells = (0..=lags).filter(|lag| *estimated >> lag & 1 == 1);
                estimator.unknown.extend(cells.map(|lag| lag * width + index));
            }
            if missing {
                row.signals.as_flattened_mut()[index] = projection.means[index];
                left_out.push(index);
            }
        }
        row.trust = 1.0 / (1.0 + (row.beyond_context / DISTRUST_BEYOND).powi(2));
    }

    #[inline(always)]
    fn project(&mut self, projection: &Projection, estimator: &mut Estimator, row: &mut Row) {
        let Row { signals, lagged, projected, innovation, trust, .. } = row;
        let signals = &mut signals.as_flattened_mut()[..projection.width()];
        lagged.resize(projection.columns(), 0.0);
        self.window.stack(lagged);
        projection.standardise(lagged);
        projection.project(lagged, projected);
        if !estimator.unknown.is_empty() {
            estimator.fill(projection, lagged, &mut projected.innovation);
            estimator.write_back(projection, lagged, signals);
            self.window.amend(signals);
            projection.project(lagged, projected);
        }

        let size = projected.innovation.iter().fold(0.0, |most, it| larger(it.abs(), most));
        self.echo = match self.echo {
            (peak, left) if left > 0 && peak > size => (peak, left - 1),
            // A change is disturbed for one row more than a level.
            _ => (size, if size > GROSS { projection.lags() as u32 + 1 } else { 0 }),
        };
        // Samples that are further apart than in training foretell each other less well.
        let slowness = if self.pace > SLOW_PACE { self.pace * self.pace.sqrt() } else { 1.0 };
        row.trust_in_lags = *trust / slowness;
        let gain = smaller(GROSS / self.echo.0, row.trust_in_lags);
        for (tamed, value) in innovation.as_flattened_mut().iter_mut().zip(&projected.innovation) {
            *tamed = gain * value;
        }
    }
}
