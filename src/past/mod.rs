//! A machine's past as the pages show it, whether from a backtest or from the gateway's archive.

pub mod archived;
mod shape;
mod story;
mod timeline;

pub use shape::{Shape, shapes};
pub use story::{Episode, Story};
pub use timeline::{Timeline, Trend};

use serde::Serialize;

use crate::engine::LEVELS;

/// NaN is written as null.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Levels {
    pub actual: Vec<f32>,
    pub expected: Vec<f32>,
    pub band: Vec<f32>,
}

impl FromIterator<[f64; LEVELS]> for Levels {
    fn from_iter<T: IntoIterator<Item = [f64; LEVELS]>>(levels: T) -> Self {
        let each = levels.into_iter().map(|[a, b, band]| (a as f32, b as f32, rounded(band)));
        let (actual, expected, band) = each.collect();
        Self { actual, expected, band }
    }
}

/// Four digits are all that a statistic's chart can show, and half the bytes.
pub fn rounded(value: f64) -> f32 {
    let scale = 10_f64.powi(3 - value.abs().max(1e-30).log10().floor().min(30.0) as i32);
    ((value * scale).round() / scale) as f32
}
