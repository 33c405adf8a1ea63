//! Charts: each gathers one kind of evidence from the rows, as a ratio to its limit.
//!
//! A new chart is a file that implements [`Evidence`], and a line in the list below. Calibration,
//! the model file, blame and sensitivity need nothing more.

pub(crate) mod board;
pub(crate) mod limit;
mod line;
pub(crate) mod press;
pub(crate) mod size;
pub(crate) mod spectrum;

use fearless_simd::Simd;
use serde::{Deserialize, Serialize};

use crate::expect::channel::Role;
use crate::expect::row::{Row, Source};
use crate::maths::lanes::Lanes;

macro_rules! charts {
    ($($file:ident::$name:ident,)*) => {
        $(pub(crate) mod $file;)*

        #[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
        #[serde(rename_all = "lowercase")]
        pub(crate) enum Chart {
            $($name($file::$name),)*
        }

        impl Evidence for Chart {
            fn planned(plan: &Plan) -> Vec<Self> {
                let mut charts = Vec::new();
                $(charts.extend($file::$name::planned(plan).into_iter().map(Self::$name));)*
                charts
            }

            fn traits(&self) -> Traits {
                match self { $(Self::$name(chart) => chart.traits(),)* }
            }

            fn floor(&self, scope: Scope, typical: f32) -> Option<f32> {
                match self { $(Self::$name(chart) => chart.floor(scope, typical),)* }
            }

            #[inline(always)]
            fn update(&self, simd: impl Simd, row: &Row, state: &mut [Lanes], out: &mut [Lanes]) -> f32 {
                match self { $(Self::$name(chart) => chart.update(simd, row, state, out),)* }
            }

            fn abstains(&self, row: &Row) -> bool {
                match self { $(Self::$name(chart) => chart.abstains(row),)* }
            }

            fn start(&self, typical: &[Lanes], state: &mut [Lanes]) {
                match self { $(Self::$name(chart) => chart.start(typical, state),)* }
            }

            fn hold_back(&self, shares: &[Lanes], typical: &[Lanes], state: &mut [Lanes]) {
                match self { $(Self::$name(chart) => chart.hold_back(shares, typical, state),)* }
            }
        }
    };
}

charts! {
    distance::Distance,
    burst::Burst,
    shift::Shift,
    spread::Spread,
    change::Change,
    range::Range,
    single::Single,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Warning,
    Alarm,
}

/// What a model can offer its charts.
pub(crate) struct Plan {
    /// The longest window, in rows, that the training data can calibrate.
    pub longest_window: u32,
    pub has_context: bool,
    /// Each row is a whole stroke or cycle.
    pub is_by_cycle: bool,
}

impl Plan {
    /// Those of these ascending windows that can be calibrated, and the first in any case.
    fn windows(&self, all: &'static [u32]) -> impl Iterator<Item = u32> {
        all.iter().copied().filter(move |&window| window <= self.longest_window.max(all[0]))
    }

    /// The scores that see a channel's level.
    fn residuals(&self) -> impl Iterator<Item = Source> {
        std::iter::once(Source::Residual).chain(self.has_context.then_some(Source::ContextResidual))
    }
}

/// Whom a statistic is about.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Scope {
    Channel(Role),
    /// All channels together.
    Joint,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Traits {
    pub severity: Severity,
    /// The scores that it reads, if it reads any.
    pub source: Option<Source>,
    /// The rows that its average remembers. With 0 it has none.
    pub window: u32,
    /// Padded rows that it keeps for each device.
    pub state_rows: usize,
    /// It judges single rows, so it must stay over its limit for longer than a spike lasts.
    pub is_delayed: bool,
    /// It counts only where the channel has moved by an amount that matters.
    pub is_sized: bool,
    /// Its statistic is a variance, where the others are lengths.
    pub is_square: bool,
}

impl Traits {
    const ROW: Self = Self {
        severity: Severity::Alarm,
        source: None,
        window: 0,
        state_rows: 0,
        is_delayed: true,
        is_sized: false,
        is_square: false,
    };

    fn average(source: Source, window: u32, state_rows: usize) -> Self {
        let (severity, source) = (Severity::Warning, Some(source));
        Self { severity, source, window, state_rows, is_delayed: false, ..Self::ROW }
    }

    /// What makes a square of its statistic.
    pub fn power(self) -> i32 {
        if self.is_square { 1 } else { 2 }
    }
}

pub(crate) trait Evidence: Sized {
    /// The charts of this kind that a new model gets.
    fn planned(plan: &Plan) -> Vec<Self>;

    fn traits(&self) -> Traits;

    /// The least limit that matters, given the statistic's mean; `None` if it is not watched.
    fn floor(&self, scope: Scope, typical: f32) -> Option<f32>;

    /// Takes in a row, writes each channel's statistic, and gives the joint one. The state of a
    /// channel that is not known stands still.
    fn update(&self, simd: impl Simd, row: &Row, state: &mut [Lanes], out: &mut [Lanes]) -> f32;

    /// Whether a row that is over the limit neither counts towards the delay nor restarts it.
    fn abstains(&self, _row: &Row) -> bool {
        false
    }

    /// Sets a state of zeros to that of a healthy machine.
    fn start(&self, _typical: &[Lanes], _state: &mut [Lanes]) {}

    /// Leaves each channel this share of its evidence.
    fn hold_back(&self, _shares: &[Lanes], _typical: &[Lanes], _state: &mut [Lanes]) {}
}
