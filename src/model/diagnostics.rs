//! What training found, kept in the model so that a report needs no data.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::rows::error_code::ErrorCode;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Diagnostics {
    /// Lagged rows that the model was fitted on.
    pub rows: usize,
    /// Channels that the model does not use.
    pub set_aside: Vec<ChannelNote>,
    /// Channels that it watches in a special way.
    pub treated: Vec<ChannelNote>,
    pub notes: Vec<String>,
    /// Readings that were found to stand for a failed sensor.
    #[serde(default)]
    pub error_codes: Vec<ErrorCode>,
    /// The leading ones.
    pub eigenvalues: Vec<f64>,
    pub total_variance: f64,
    /// What random data would give in place of each eigenvalue.
    pub parallel_line: Vec<f64>,
    /// PC1 and PC2 of evenly spaced rows, in deviations.
    pub scatter: Vec<[f32; 2]>,
    /// The worst stretches of training rows, in time order.
    pub outlying: Vec<Range<usize>>,
    #[serde(default)]
    pub sought_outlying: bool,
    /// Pairs of channels that say the same, with their correlation.
    pub duplicates: Vec<(String, String, f64)>,
    /// The statistics on rows left out of the fit, thinned to their peaks.
    pub unseen: Vec<UnseenPoint>,
    /// The share of the median channel's variance that lies between the folds.
    #[serde(default)]
    pub drift_share: f64,
    /// The warnings for each training row that the press rule gave, with its usual settings.
    #[serde(default)]
    pub press_warnings: Option<f64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChannelNote {
    pub channel: String,
    pub why: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct UnseenPoint {
    pub row: usize,
    pub t2: f32,
    pub spe: f32,
}
