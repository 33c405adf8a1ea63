//! What the engine tells its driver.

use std::{fmt, sync::Arc};

use super::{Mode, Remembered};
use crate::{
    alarm::Record,
    detect::{Score, Scratch, Severity, Tracker},
    rows::{
        frame::Frame,
        kept::{RowFormat, Tier},
    },
    time::Time,
    train::TrainOptions,
};

/// Why input was not used. Each has a counter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loss {
    Retained,
    Unreadable,
    Irrelevant,
    Duplicate,
    TooFrequent,
    Untimely,
    BadQuality,
    NoModel,
    RefusedDevice,
    SequenceGap,
    Conflict,
}

impl Loss {
    pub const ALL: [(Self, &str); 11] = [
        (Self::Retained, "retained"),
        (Self::Unreadable, "unreadable"),
        (Self::Irrelevant, "irrelevant"),
        (Self::Duplicate, "duplicate"),
        (Self::TooFrequent, "too_frequent"),
        (Self::Untimely, "untimely"),
        (Self::BadQuality, "bad_quality"),
        (Self::NoModel, "no_model"),
        (Self::RefusedDevice, "refused_device"),
        (Self::SequenceGap, "sequence_gap"),
        (Self::Conflict, "conflict"),
    ];
}

#[derive(Clone, Debug, Default)]
pub struct Counts {
    pub messages: u64,
    pub scored: u64,
    /// Rows while the lag window filled, the machine stood, or too much was missing.
    pub unscored: u64,
    pub gaps: u64,
    pub events: u64,
    /// In the order of `Loss::ALL`.
    pub losses: [u64; Loss::ALL.len()],
}

pub struct Scored<'a> {
    pub score: Score,
    pub mode: &'a Mode,
    pub tracker: &'a Tracker,
    pub scratch: &'a Scratch,
    pub format: &'a Arc<RowFormat>,
    /// Whether the monitor's `scores_every` has passed.
    pub due: bool,
}

pub struct Sample<'a> {
    pub device: &'a str,
    pub time: Time,
    pub scored: Option<Scored<'a>>,
    /// Of the `condition` alarm, after this sample.
    pub severity: Option<Severity>,
}

/// A row for the archive.
#[derive(Clone, Copy)]
pub struct Kept<'a> {
    pub tier: Tier,
    /// The hash of its name.
    pub device: u64,
    pub format: &'a Arc<RowFormat>,
    pub row: Frame<'a>,
    pub mode_text: &'a str,
}

pub trait Output {
    fn event(&mut self, record: &Record);
    /// A row as it was made, with the last text on its mode channel.
    fn row(&mut self, _device: &str, _row: Frame<'_>, _mode_text: &str) {}
    fn keep(&mut self, _kept: Kept<'_>) {}
    /// A device has learned for long enough, and is to be trained on its rows since then.
    fn learned(&mut self, _device: &str, _since: Time, _options: &TrainOptions) {}
    fn sample(&mut self, _sample: &Sample<'_>) {}
    fn lost(&mut self, _loss: Loss, _detail: fmt::Arguments<'_>) {}
    /// A device spoke for the first time under its monitor, or for the first time usably.
    fn appeared(&mut self, _device: &str, _remembered: Remembered) {}
    fn forgotten(&mut self, _device: &str) {}
    /// This Sparkplug node, `group/node`, should repeat its births.
    fn needs_birth(&mut self, _node: &str) {}
    /// This one has been quiet for so long that it should be asked whether it lives.
    fn doubts_node(&mut self, _node: &str) {}
}

/// From 100, well within every limit, through 50 at the nearest limit. Beyond that it halves each
/// time a fault grows fourfold.
pub fn health(ratio: f64) -> f64 {
    if ratio <= 1.0 { 100.0 / (1.0 + ratio.powi(6)) } else { 50.0 / ratio.sqrt() }
}
