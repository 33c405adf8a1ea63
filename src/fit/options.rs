//! What fitting takes, and why it may refuse.

use std::str::FromStr;

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::expect::MAX_LAGS;
use crate::rows::channel::Channel;

pub const MAX_CHANNELS: usize = 2048;
/// Channels × (lags + 1). Fitting takes memory by its square and time by its cube.
pub const MAX_COLUMNS: usize = 4096;

/// Samples of a healthy machine, in time order.
#[derive(Clone, Debug)]
pub struct TrainingData<'a> {
    pub channels: &'a [Channel],
    /// Row-major; NaN is missing. If they are owned, fitting frees them early.
    pub values: Cow<'a, [f64]>,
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Written", into = "Written")]
pub enum Lags {
    Count(usize),
    /// By the procedure of Ku, Storer and Georgakis.
    Auto,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Written", into = "Written")]
pub enum Components {
    /// Those that explain more than they would in random data, and at least three.
    Parallel,
    Count(usize),
    /// The fewest that explain this share of the variance, from 0 to 1.
    Share(f64),
}

impl FromStr for Lags {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "auto" => Ok(Self::Auto),
            _ => text.parse().map(Self::Count).map_err(|_| "give a count or `auto`"),
        }
    }
}

impl FromStr for Components {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let share = text
            .strip_suffix('%')
            .map_or(text.parse(), |percent| percent.parse().map(|percent: f64| percent / 100.0));
        match (text.parse(), share) {
            _ if text == "auto" => Ok(Self::Parallel),
            (Ok(count @ 1..), _) => Ok(Self::Count(count)),
            (_, Ok(share)) if share > 0.0 && share < 1.0 => Ok(Self::Share(share)),
            _ => Err("give a count from 1, or a share such as 90%"),
        }
    }
}

/// In a configuration.
#[derive(Serialize, Deserialize)]
#[serde(untagged, expecting = "a number or text")]
enum Written {
    Number(f64),
    Text(String),
}

impl Written {
    fn parse<T: FromStr>(self) -> Result<T, T::Err> {
        match self {
            Self::Number(number) => number.to_string().parse(),
            Self::Text(text) => text.parse(),
        }
    }
}

impl TryFrom<Written> for Lags {
    type Error = &'static str;

    fn try_from(written: Written) -> Result<Self, Self::Error> {
        written.parse()
    }
}

impl TryFrom<Written> for Components {
    type Error = &'static str;

    fn try_from(written: Written) -> Result<Self, Self::Error> {
        written.parse()
    }
}

impl From<Lags> for Written {
    fn from(lags: Lags) -> Self {
        match lags {
            Lags::Count(count) => Self::Number(count as f64),
            Lags::Auto => Self::Text("auto".into()),
        }
    }
}

impl From<Components> for Written {
    fn from(components: Components) -> Self {
        match components {
            Components::Parallel => Self::Text("auto".into()),
            Components::Count(count) => Self::Number(count as f64),
            Components::Share(share) => Self::Number(share),
        }
    }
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
