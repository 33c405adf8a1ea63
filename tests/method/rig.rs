//! What the tests share: simulated samples, and a device to feed them to.

use std::sync::Arc;

use offkilter::detect::{Detector, Score, Scratch, Settings, Severity, Tracker};
use offkilter::fit::{FitError, FitOptions, TrainingData, fit};
use offkilter::model::Model;
use offkilter::rows::channel::{Channel, ChannelKind};
use offkilter::simulate::{Noise, Pump};

use crate::healthy::KINDS;
pub use crate::healthy::{student, wander};

pub type Rows = Vec<Vec<f64>>;

/// Uniform noise about zero that any tool can repeat: the generator of Park and Miller.
pub fn uniform() -> impl FnMut() -> f64 {
    let mut state: u64 = 1;
    move || {
        state = state * 48_271 % 2_147_483_647;
        state as f64 / 2_147_483_647.0 - 0.5
    }
}

pub fn pump(seed: u64, rows: usize) -> Rows {
    let mut pump = Pump::new(seed);
    (0..rows).map(|_| pump.sample().to_vec()).collect()
}

/// Channels that mix two smooth causes, always in the same way, and each add their own noise.
pub fn plant(seed: u64, width: usize, rows: usize, mut own: impl FnMut(usize) -> f64) -> Rows {
    let mut design = Noise::new(0);
    let mixing: Vec<_> = (0..width).map(|_| [design.normal(), design.normal()]).collect();
    let (mut first, mut second) = (wander(seed + 1000, 0.8), wander(seed + 2000, 0.8));
    let row = |_| {
        let (a, b) = (first(), second());
        mixing
            .iter()
            .enumerate()
            .map(|(channel, mix)| a * mix[0] + b * mix[1] + own(channel))
            .collect()
    };
    (0..rows).map(row).collect()
}

/// A plant whose own noise is normal, of deviation 1.
pub fn normal_plant(seed: u64, width: usize, rows: usize) -> Rows {
    let mut noise = Noise::new(seed + 3000);
    plant(seed, width, rows, |_| noise.normal())
}

/// So many rows of a healthy machine of the named kind.
pub fn machine(kind: &str, seed: u64, width: usize, rows: usize) -> Rows {
    let mut machine = KINDS.iter().find(|it| it.name == kind).unwrap().machine(seed, width);
    changed(vec![vec![0.0; width]; rows], |_, row| machine(row))
}

/// The rows, each changed by a function of its number.
pub fn changed(mut rows: Rows, mut change: impl FnMut(usize, &mut Vec<f64>)) -> Rows {
    rows.iter_mut().enumerate().for_each(|(index, row)| change(index, row));
    rows
}

pub fn stepped(rows: Rows, channel: usize, step: f64) -> Rows {
    changed(rows, |_, row| row[channel] += step)
}

pub fn fit_channels(
    channels: &[Channel],
    rows: &[Vec<f64>],
    starts: &[usize],
    options: &FitOptions,
) -> Result<Model, FitError> {
    fit(
        TrainingData { channels, values: rows.concat().into(), starts, period_seconds: 1.0 },
        options,
    )
}

pub fn process_channels(width: usize) -> Vec<Channel> {
    (0..width).map(|it| Channel { name: format!("c{it}"), kind: ChannelKind::Process }).collect()
}

pub fn try_fit(rows: &[Vec<f64>], options: &FitOptions) -> Result<Model, FitError> {
    fit_channels(&process_channels(rows[0].len()), rows, &[], options)
}

pub fn train(rows: &[Vec<f64>]) -> Arc<Model> {
    Arc::new(try_fit(rows, &FitOptions::default()).unwrap())
}

pub struct Device {
    pub detector: Detector,
    pub tracker: Tracker,
    scratch: Scratch,
}

impl Device {
    pub fn new(model: &Arc<Model>) -> Self {
        Self::with(model, &Settings::default())
    }

    pub fn with(model: &Arc<Model>, settings: &Settings) -> Self {
        let detector = Detector::new(model.clone(), settings).unwrap();
        Self { tracker: Tracker::new(&detector), detector, scratch: Scratch::default() }
    }

    pub fn step(&mut self, sample: &[f64]) -> Option<Score> {
        self.tracker.step(&self.detector, &mut self.scratch, sample)
    }

    pub fn cautions(&self) -> Vec<String> {
        self.detector.cautions(&self.detector.sensitivity())
    }

    /// Each call's row, and the channel that it leads with.
    pub fn calls(&mut self, rows: &[Vec<f64>]) -> Vec<(usize, usize)> {
        let mut calls = Vec::new();
        for (index, row) in rows.iter().enumerate() {
            if self.step(row).is_some_and(|score| score.is_call) {
                calls.push((index, self.tracker.explain(&self.detector)[0].channel));
            }
        }
        calls
    }

    /// Each change of severity, with the row that caused it.
    pub fn changes(&mut self, rows: &[Vec<f64>]) -> Vec<(usize, Option<Severity>)> {
        let mut changes = Vec::new();
        for (index, row) in rows.iter().enumerate() {
            let before = self.tracker.severity();
            self.step(row);
            if self.tracker.severity() != before {
                changes.push((index, self.tracker.severity()));
            }
        }
        changes
    }

    #[track_caller]
    pub fn stays_as_it_is(&mut self, rows: &[Vec<f64>]) {
        assert_eq!(self.changes(rows), []);
    }

    /// Feeds rows until this severity or a worse one stands, and gives that row.
    pub fn until(&mut self, severity: Severity, rows: &[Vec<f64>]) -> Option<usize> {
        rows.iter().position(|row| {
            self.step(row);
            self.tracker.severity() >= Some(severity)
        })
    }

    /// The channel blamed most at the first warning or alarm.
    pub fn blames(&mut self, rows: &[Vec<f64>]) -> Option<usize> {
        self.until(Severity::Warning, rows)?;
        Some(self.tracker.explain(&self.detector)[0].channel)
    }
}

#[track_caller]
pub fn assert_near(actual: f64, expected: f64, tolerance: f64) {
    assert!((actual - expected).abs() <= tolerance, "{actual} is not {expected} ± {tolerance}");
}
