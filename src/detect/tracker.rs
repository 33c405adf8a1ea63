//! The state of one device, and the step that scores its next sample.

use serde::{Deserialize, Serialize};

use super::latch::{Evidence, Latch};
use super::missing::Estimator;
use super::trend::History;
use super::{ComponentTrace, Detector, Severity, Trend};
use crate::model::averages::{Averages, WINDOWS};
use crate::model::projection::Projected;
use crate::signal::lag::LagWindow;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Score {
    pub t2: f64,
    pub spe: f64,
    /// The largest statistic over its limit, of all detectors: 1 is at the limit.
    pub load: f64,
    /// How many channels are frozen.
    pub frozen: usize,
}

/// Buffers that all devices share, so that a step allocates nothing.
#[derive(Default)]
pub struct Scratch {
    signals: Vec<f32>,
    row: Vec<f32>,
    projected: Projected,
    estimator: Estimator,
    statistics: Vec<f32>,
}

/// The long averages, to carry over a restart.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Memory {
    averages: Averages,
}

#[derive(Clone)]
pub(super) struct ChannelState {
    pub value: f64,
    baseline: f64,
    repeats: u32,
    /// A bit for each recent sample that was missing, the newest lowest.
    missing: u64,
}

/// One for each device.
pub struct Tracker {
    pub(super) channels: Box<[ChannelState]>,
    window: LagWindow,
    pub(super) surprise: Box<[f32]>,
    pub(super) averages: Averages,
    history: History,
    latch: Latch,
}

impl Tracker {
    pub fn new(detector: &Detector) -> Self {
        let model = &detector.model;
        let state = ChannelState { value: f64::NAN, baseline: f64::NAN, repeats: 0, missing: 0 };
        let width = detector.modelled.len();
        Self {
            channels: vec![state; model.channels().len()].into(),
            window: LagWindow::new(width, model.lags()),
            surprise: vec![0.0; width].into(),
            averages: Averages::new(width, model.limits.windows()),
            history: History::new(model.components(), detector.press_rule()),
            latch: Latch::default(),
        }
    }

    /// Scores a sample that holds the model's channels in order, NaN where one is missing.
    /// Gives `None` while the lag window fills, or when too little is known.
    pub fn step(
        &mut self,
        detector: &Detector,
        scratch: &mut Scratch,
        sample: &[f64],
    ) -> Option<Score> {
        let (model, projection) = (&*detector.model, &detector.model.projection);
        let Scratch { signals, row, projected, estimator, statistics } = scratch;
        let width = projection.width();
        signals.clear();
        estimator.unknown.clear();
        let mut frozen = 0;
        for ((state, profile), &value) in self.channels.iter_mut().zip(&model.profiles).zip(sample)
        {
            state.repeats = if value == state.value { state.repeats.saturating_add(1) } else { 0 };
            state.value = value;
            let stuck = profile.frozen_after.is_some_and(|after| state.repeats >= after);
            frozen += usize::from(stuck);
            if profile.is_modelled() {
                let missing = stuck || !value.is_finite();
                state.missing = state.missing << 1 | u64::from(missing);
                let lags = (0..=model.lags()).filter(|lag| state.missing >> lag & 1 == 1);
                estimator.unknown.extend(lags.map(|lag| lag * width + signals.len()));
                if missing {
                    state.baseline = f64::NAN;
                }
                signals.push(if missing {
                    0.0
                } else {
                    profile.signal(value, &mut state.baseline)
                });
            }
        }
        self.window.push(signals);
        let absent = estimator.unknown.iter().filter(|&&column| column < width).count();
        if !self.window.is_full() || 2 * absent > width {
            return None;
        }
        row.resize(projection.columns(), 0.0);
        self.window.stack(row);
        projection.standardise(row);
        projection.project(row, projected);
        if !estimator.unknown.is_empty() {
            estimator.fill(projection, row, &mut projected.surprises);
            for &column in estimator.unknown.iter().filter(|&&column| column < width) {
                signals[column] = row[column].clamp(-6.0, 6.0) / projection.scale(column).max(1e-6);
            }
            self.window.amend(signals);
            projection.project(row, projected);
        }
        self.surprise.copy_from_slice(&projected.surprises);
        self.history.push(&projected.scores);
        statistics.resize(detector.limits.len(), 0.0);
        (statistics[0], statistics[1]) = (projected.t2[0], projected.spe[0]);
        if !model.is_textbook() {
            self.averages.update(&projected.surprises, &mut statistics[2..]);
        }
        let loads =
            || statistics.iter().zip(&detector.limits).map(|(&s, limit)| f64::from(s) / limit);
        let alarm = loads().take(3).fold(0.0, f64::max);
        let drift = if detector.trend == Trend::Default {
            loads().skip(3).fold(0.0, f64::max)
        } else {
            0.0
        };
        let press = detector.press_rule().map_or(Some(false), |rule| self.history.meets(&rule));
        let filled = WINDOWS[..model.limits.windows()]
            .last()
            .is_none_or(|&w| self.averages.rows as usize >= w);
        let load = alarm.max(drift);
        let evidence = Evidence {
            warning: drift > 1.0 || press == Some(true),
            alarm: alarm > 1.0,
            normal: load < 0.9 && press == Some(false) && filled,
        };
        self.latch.update(evidence, detector.delays);
        Some(Score { t2: statistics[0].into(), spe: statistics[1].into(), load, frozen })
    }

    /// Marks a break in the samples. The long averages and the standing severity stay.
    pub fn gap(&mut self) {
        self.window.clear();
        self.history.clear();
        self.latch = Latch::holding(self.latch.standing);
        self.channels.iter_mut().for_each(|state| state.baseline = f64::NAN);
    }

    /// What stands, after the on- and off-delays.
    pub fn severity(&self) -> Option<Severity> {
        self.latch.standing
    }

    /// Adopts a severity from before a restart, reload or change of mode. Only enough samples
    /// scored as normal clear it.
    pub fn hold(&mut self, standing: Option<Severity>) {
        self.latch = Latch::holding(standing);
    }

    /// Every kept component at the latest scored row.
    pub fn components(&self) -> Vec<ComponentTrace> {
        self.history.traces()
    }

    /// The channels that have been stuck for longer than training makes plausible.
    pub fn frozen(&self, detector: &Detector) -> Vec<usize> {
        let profiles = &detector.model.profiles;
        (0..profiles.len())
            .filter(|&i| {
                profiles[i].frozen_after.is_some_and(|after| self.channels[i].repeats >= after)
            })
            .collect()
    }

    pub fn memory(&self) -> Memory {
        Memory { averages: self.averages.clone() }
    }

    /// Takes up the long averages again, unless they are of another shape.
    pub fn recall(&mut self, _detector: &Detector, memory: &Memory) {
        if memory.averages.means.len() == self.averages.means.len() {
            self.averages = memory.averages.clone();
        }
    }
}
