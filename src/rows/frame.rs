//! A reading with its place in a row, a whole row, and how rows are timed.

use serde::{Deserialize, Serialize};

use crate::time::{Length, Micros, SECOND, Time};

/// A longer step than this many periods is a gap.
pub const GAP_PERIODS: i64 = 5;
/// The most rows that are made up from held values in one go.
pub const HELD_PERIODS: i64 = 10_000;
/// In a backlog of changes, a longer step is taken for a clock that was set.
const QUIET_STEP: Micros = 300 * SECOND;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Timing {
    pub period: Length,
    /// No lagged row spans a longer step.
    pub gap: Length,
    /// How long a row waits for late channels.
    pub wait: Length,
    /// Even complete rows are put on the period's grid.
    pub resampled: bool,
    /// The period was seen in the data, so rows that come much faster are thinned to it.
    pub measured: bool,
    /// Silence means that nothing changed.
    pub by_exception: bool,
    /// Rows come at no fixed period, and each stands on its own.
    #[serde(default)]
    pub irregular: bool,
}

impl Timing {
    /// The longest step in a device's times that held values fill.
    pub(super) fn longest_step(&self) -> Micros {
        let quiet =
            if self.by_exception { QUIET_STEP.min(HELD_PERIODS * self.period.0) } else { 0 };
        quiet.max(self.gap.0)
    }

    pub fn every(period: Micros) -> Self {
        Self {
            period: Length(period),
            gap: Length(GAP_PERIODS * period),
            wait: Length(2 * SECOND),
            resampled: false,
            measured: true,
            by_exception: false,
            irregular: false,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Cell {
    pub time: Time,
    pub slot: u32,
    pub value: f64,
}

#[derive(Clone, Copy, Debug)]
pub struct Frame<'a> {
    pub time: Time,
    pub after_gap: bool,
    /// NaN where a channel is missing.
    pub values: &'a [f64],
}

/// It does not stop at the first, so that it vectorises.
#[inline(always)]
pub fn has_missing(values: &[f64]) -> bool {
    values.iter().fold(false, |missing, value| missing | value.is_nan())
}
