//! Whether a change in a spectrum matters.
//!
//! Running in and warming up move energy from band to band, by many deviations and in ways that
//! the past does not foretell. Wear adds energy. So a change counts only when the spectrum as a
//! whole has risen, or a band has moved much further than any band drifted in training. A
//! spectrum that did not drift in training has no such tolerance.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::maths::lanes::larger;

/// The rate at which the features' errors are smoothed.
pub(crate) const RATE: f32 = 0.25;

/// Empty for a model without waveform features.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Gauges(pub Vec<Gauge>);

/// The bands of one spectrum, or one summary. In dB.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Gauge {
    pub channels: Range<usize>,
    /// A rise of the channels' mean that matters.
    pub rise: f32,
    /// A move of one band, up or down, that matters.
    pub tolerance: Option<f32>,
}

impl Gauges {
    pub fn is_sound(&self, width: usize) -> bool {
        self.0.iter().all(|gauge| {
            !gauge.channels.is_empty()
                && gauge.channels.end <= width
                && gauge.rise > 0.0
                && gauge.tolerance.is_none_or(|tolerance| tolerance > 0.0)
        })
    }

    /// The move of this channel alone that matters, if it is a waveform feature.
    pub fn tolerance(&self, channel: usize) -> Option<f32> {
        let gauge = self.0.iter().find(|gauge| gauge.channels.contains(&channel))?;
        Some(gauge.tolerance.unwrap_or(gauge.rise))
    }

    /// Takes a row's errors into the smoothed `moves`. Gives a ratio that is over 1 when a change
    /// matters, and infinite if there are no waveform features.
    #[inline(always)]
    pub fn update(&self, moves: &mut [f32], errors: &[f32]) -> f32 {
        const LARGEST_DECIBELS: f32 = 200.0;
        for (moved, error) in moves.iter_mut().zip(errors) {
            *moved += RATE * (error.clamp(-LARGEST_DECIBELS, LARGEST_DECIBELS) - *moved);
        }
        let ratios = self.0.iter().map(|gauge| {
            let moves = &moves[gauge.channels.clone()];
            let furthest = moves.iter().fold(0.0, |most, moved| larger(moved.abs(), most));
            let rise = moves.iter().sum::<f32>() / moves.len() as f32;
            larger(rise / gauge.rise, gauge.tolerance.map_or(0.0, |it| furthest / it))
        });
        ratios.reduce(larger).unwrap_or(f32::INFINITY)
    }
}
