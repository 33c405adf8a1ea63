//! What fitting takes, and why it may refuse.

use crate::expect::MAX_LAGS;
use crate::rows::channel::Channel;

pub const MAX_CHANNELS: usize = 2048;
/// Channels × (lags + 1). Fitting takes memory by its square and time by its cube.
pub const MAX_COLUMNS: usize = 4096;

/// Samples of a healthy machine, in time order.
#[derive(Clone, Copy, Debug)]
pub struct TrainingData<'a> {
    pub channels: &'a [Channel],
    /// Row-major; NaN is missing.
    pub values: &'a [f64],
    /// The rows that follow a gap: ascending, without 0.
    pub starts: &'a [usize],
    pub period_seconds: f64,
}

impl TrainingData<'_> {
    pub(super) fn rows(&self) -> usize {
        self.values.len() / self.channels.len()
    }

    pub(super) fn row(&self, row: usize) -> &[f64] {
        &self.values[row * self.channels.len()..][..self.channels.len()]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lags {
    Count(usize),
    /// By the procedure of Ku, Storer and Georgakis.
    Auto,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Components {
    /// Those that explain more than they would in random data, and at least three.
    Parallel,
    Count(usize),
    /// The fewest that explain this share of the variance, from 0 to 1.
    Share(f64),
}

#[derive(Clone, Debug, PartialEq)]
pub struct FitOptions {
    pub lags: Lags,
    pub components: Components,
    /// Plain dynamic PCA, with the F and Jackson-Mudholkar limits.
    pub textbook: bool,
    /// Fit again without the outlying rows.
    pub drop_outliers: bool,
    /// Channels that explain the others, and are never blamed.
    pub context: Vec<String>,
    /// Channels in degrees that wrap, beside those that are recognised as such.
    pub angles: Vec<String>,
}

impl Default for FitOptions {
    fn default() -> Self {
        Self {
            lags: Lags::Count(2),
            components: Components::Parallel,
            textbook: false,
            drop_outliers: false,
            context: Vec::new(),
            angles: Vec::new(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum FitError {
    #[error(
        "too little data: {rows} usable rows, and a model needs at least {needed}; \
         record for longer, or use fewer lags if the data has many gaps"
    )]
    TooFewRows { rows: usize, needed: usize },
    #[error(
        "no usable channel: each one is constant, mostly missing or context; \
         train on a stretch where the machine is running"
    )]
    NoUsableChannel,
    #[error("{0} channels are over the limit of {MAX_CHANNELS}; ignore some, or make two models")]
    TooManyChannels(usize),
    #[error("{0} lags are over the limit of {MAX_LAGS}; use fewer, or a longer sample period")]
    TooManyLags(usize),
    #[error(
        "{channels} channels with {lags} lags make more than {MAX_COLUMNS} columns; \
         use fewer lags, or ignore some channels"
    )]
    TooWide { channels: usize, lags: usize },
    #[error("cannot keep {asked} components: this data allows 1 to {most}")]
    ComponentCount { asked: usize, most: usize },
    #[error("the share of variance must be above 0 and at most 1, not {0}")]
    Share(f64),
    #[error("the training data is malformed: {0}")]
    Malformed(&'static str),
    #[error("the numbers are too extreme to fit; look for a channel with absurd values")]
    Numerical,
}
