//! The state of one device, and the step that scores its next sample.

use serde::{Deserialize, Serialize};

use super::channel::ChannelState;
use super::latch::{Evidence, Latch};
use super::missing::Estimator;
use super::trend::History;
use super::{ComponentTrace, Detector, Severity, Trend};
use crate::model::Model;
use crate::model::averages::{Averages, Layout, WINDOWS};
use crate::model::matrix::{LANES, Lanes, dot, larger, smaller, vectorised};
use crate::model::projection::Projected;
use crate::signal::lag::LagWindow;

/// A row is normal only when every average is this far back from its limit.
const NORMAL_LOAD: f32 = 0.6;
/// The load of a channel at twice its leeway.
pub(super) const RANGE_ALARM: f32 = 4.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Score {
    pub t2: f64,
    pub spe: f64,
    /// The highest of all the statistics, each from 0 at its typical value to 1 at its limit.
    /// A healthy machine is mostly between 0.1 and 0.5.
    pub load: f64,
    /// How many channels are frozen.
    pub frozen: usize,
}

/// Buffers that all devices share, so that a step allocates nothing.
#[derive(Default)]
pub struct Scratch {
    signals: Vec<f32>,
    /// 1 for each signal that is believed.
    known: Vec<Lanes>,
    row: Vec<f32>,
    projected: Projected,
    estimator: Estimator,
    statistics: Vec<Lanes>,
}

/// The long averages, to carry over a restart.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Memory {
    averages: Averages,
}

/// What the channels of a sample say, each on its own.
#[derive(Default)]
struct Readings {
    missing: usize,
    doubtful: usize,
    frozen: usize,
    range_load: f32,
}

/// One for each device. It must always be used with the detector that it was made for.
pub struct Tracker {
    pub(super) channels: Box<[ChannelState]>,
    window: LagWindow,
    pub(super) averages: Averages,
    layout: Layout,
    /// The smoothed moves of the waveform features.
    moves: Box<[f32]>,
    history: History,
    latch: Latch,
    /// The standing severity was raised on averages that this tracker may not have.
    adopted: bool,
}

impl Tracker {
    pub fn new(detector: &Detector) -> Self {
        let (model, layout) = (&detector.model, detector.loads.layout);
        Self {
            channels: vec![ChannelState::NEW; model.channels().len()].into(),
            window: LagWindow::new(layout.width, model.lags()),
            averages: Averages::new(layout),
            layout,
            moves: vec![0.0; model.materiality.state_size()].into(),
            history: History::new(model.components(), detector.press_rule()),
            latch: Latch::default(),
            adopted: false,
        }
    }

    /// Scores a sample that holds the model's channels in order, NaN where one is missing.
    /// Gives `None` while the lag window fills, or when most channels are missing.
    pub fn step(
        &mut self,
        detector: &Detector,
        scratch: &mut Scratch,
        sample: &[f64],
    ) -> Option<Score> {
        assert_eq!(sample.len(), self.channels.len(), "a sample holds the model's channels");
        vectorised(
            #[inline(always)]
            || {
                let readings = self.read(detector, scratch, sample);
                self.window.push(&scratch.signals);
                if !self.window.is_full() || 2 * readings.missing > self.layout.width {
                    return None;
                }
                self.project(&detector.model, scratch);
                Some(self.judge(detector, scratch, &readings))
            },
        )
    }

    /// Writes the sample's signals, and lists the cells of the lagged row that need estimating.
    #[inline(always)]
    fn read(&mut self, detector: &Detector, scratch: &mut Scratch, sample: &[f64]) -> Readings {
        let (model, width) = (&*detector.model, self.layout.width);
        let Scratch { signals, known, estimator, .. } = scratch;
        signals.resize(width, 0.0);
        known.clear();
        known.resize(self.layout.groups(), [1.0; LANES]);
        estimator.unknown.clear();
        let in_window = (2 << model.lags()) - 1;
        let mut readings = Readings::default();
        let mut column = 0;
        for ((state, profile), &reading) in
            self.channels.iter_mut().zip(&model.profiles).zip(sample)
        {
            state.read(profile, reading);
            readings.frozen += usize::from(state.is_frozen(profile));
            readings.range_load = larger(state.range_load, readings.range_load);
            if !profile.is_modelled() {
                continue;
            }
            let missing = state.level.is_nan();
            let doubtful = !model.is_textbook() && state.is_doubtful(profile);
            signals[column] = profile.signal(state.level, state.baseline);
            state.estimated = (state.estimated << 1 | u64::from(missing || doubtful)) & in_window;
            if state.estimated != 0 {
                readings.missing += usize::from(missing);
                readings.doubtful += usize::from(doubtful);
                estimator.unknown.extend(state.estimated_cells(column, width));
                if missing {
                    signals[column] = model.projection.mean(column);
                }
                if missing || doubtful {
                    known.as_flattened_mut()[column] = 0.0;
                    // The change across an outage is not one step's.
                    state.level = f32::NAN;
                }
            }
            column += 1;
        }
        if readings.too_few(width) {
            estimator.unknown.retain(|&it| !sample[detector.modelled[it % width]].is_finite());
        }
        readings
    }

    #[inline(always)]
    fn project(&mut self, model: &Model, scratch: &mut Scratch) {
        let projection = &model.projection;
        let Scratch { signals, row, projected, estimator, .. } = scratch;
        row.resize(projection.columns(), 0.0);
        self.window.stack(row);
        projection.standardise(row);
        projection.project(row, projected);
        if !estimator.unknown.is_empty() {
            estimator.fill(model, row, &mut projected.surprises);
            estimator.write_back(projection, row, signals);
            self.window.amend(signals);
            projection.project(row, projected);
        }
        self.history.push(&projected.scores);
    }

    #[inline(always)]
    fn judge(&mut self, detector: &Detector, scratch: &mut Scratch, readings: &Readings) -> Score {
        let Scratch { signals, known, row, projected, statistics, .. } = scratch;
        let (model, layout) = (&*detector.model, self.layout);
        let material = model.materiality.update(&mut self.moves, signals).unwrap_or(f32::INFINITY);
        let (t2, spe) = (projected.t2[0], projected.spe[0]);
        let (by_t2, by_spe) = (detector.distances[0].load(t2), detector.distances[1].load(spe));
        let distance = smaller(larger(by_t2, by_spe), material);

        // With most channels stuck, the averages would gather one row's noise over and over.
        let informative = !readings.too_few(layout.width);
        let (mut burst, mut trend) = (0.0, 0.0);
        if informative {
            statistics.resize(layout.size(), [0.0; LANES]);
            self.averages.update((layout, model.lags()), &projected.surprises, known, statistics);
            (burst, trend) = detector.loads.judge(statistics, material, &mut self.averages);
        }
        let mut range = readings.range_load;
        if detector.trend != Trend::Default {
            (trend, range) = (0.0, range / RANGE_ALARM);
        }
        let press = detector.press_rule().map_or(Some(false), |rule| self.history.meets(&rule));
        let gathered = larger(larger(burst, trend), range);
        let longest = WINDOWS[..layout.windows].last().copied().unwrap_or(0);
        let filled = !self.adopted || self.averages.rows as usize >= longest;
        let calm = distance <= 1.0 && gathered < NORMAL_LOAD && press == Some(false);
        let far_out_of_range = readings.range_load > RANGE_ALARM;
        let distant = distance > 1.0 || far_out_of_range;
        let furthest = if by_t2 > by_spe { row } else { &projected.residuals };
        let echo =
            distant && !far_out_of_range && !model.is_textbook() && is_echo(furthest, layout.width);
        let evidence = Evidence {
            distant: (!echo).then_some(distant),
            out_of_range: range > 1.0,
            burst: burst > 1.0,
            trend: trend > 1.0 || press == Some(true),
            normal: calm && informative && filled,
        };
        self.latch.update(evidence, detector.delays);
        let load = larger(distance, gathered).into();
        Score { t2: t2.into(), spe: spe.into(), load, frozen: readings.frozen }
    }

    /// Marks a break in the samples. The long averages and the standing severity stay.
    pub fn gap(&mut self) {
        self.window.clear();
        self.history.clear();
        self.averages.gap(self.layout);
        self.latch = Latch::holding(self.latch.standing);
        self.channels.iter_mut().for_each(|state| state.level = f32::NAN);
    }

    /// What stands, after the on- and off-delays.
    pub fn severity(&self) -> Option<Severity> {
        self.latch.standing
    }

    /// Adopts a severity from before a restart, reload or change of mode. It clears only once
    /// the averages are full, or recalled, and enough samples have been scored as normal.
    pub fn hold(&mut self, standing: Option<Severity>) {
        self.latch = Latch::holding(standing);
        self.adopted = standing.is_some();
    }

    /// Every kept component at the latest scored row.
    pub fn components(&self) -> Vec<ComponentTrace> {
        self.history.traces()
    }

    /// The channels that have been stuck for longer than training makes plausible.
    pub fn frozen(&self, detector: &Detector) -> Vec<usize> {
        let channels = self.channels.iter().zip(&detector.model.profiles).enumerate();
        channels.filter(|(_, (state, it))| state.is_frozen(it)).map(|(index, _)| index).collect()
    }

    pub fn memory(&self) -> Memory {
        Memory { averages: self.averages.clone() }
    }

    /// Takes up the long averages again, unless they are of another shape.
    pub fn recall(&mut self, detector: &Detector, memory: &Memory) {
        if memory.averages.fits(detector.loads.layout) {
            self.averages = memory.averages.clone();
            self.averages.gap(self.layout);
        }
    }
}

/// Whether a row, or its residual, is far out mostly for its older samples, as it is after a spike.
fn is_echo(row: &[f32], width: usize) -> bool {
    let fair_share = dot(row, row) * width as f32 / row.len() as f32;
    2.0 * dot(&row[..width], &row[..width]) < fair_share
}

impl Readings {
    /// Too few channels are believed to estimate the rest from.
    fn too_few(&self, width: usize) -> bool {
        2 * (self.missing + self.doubtful) > width
    }
}
