//! Learns how far a healthy machine's spectra move.

use super::follow;
use crate::chart::spectrum::{Gauge, Gauges, RATE};
use crate::constants::{BAND_DECIBELS, BAND_DRIFTS, RISE_DEVIATIONS, SUMMARY_PEAKS};
use crate::expect::Expectation;
use crate::maths::lanes::add_scaled;
use crate::maths::runs::{Runs, count};
use crate::maths::table::Table;
use crate::rows::channel::{Channel, ChannelKind};

const LEAST_DECIBELS: f32 = 1e-3;

/// The smoothed mean error of one gauge's channels.
#[derive(Clone, Default)]
struct Level {
    now: f32,
    highest: f32,
    furthest: f32,
    squares: f64,
}

pub(super) fn learn(
    levels: &Table,
    folds: &[&Runs],
    channels: &[Channel],
    expectation: &Expectation,
) -> Gauges {
    let (mut spans, mut end) = (Vec::new(), 0);
    for group in channels.chunk_by(|a, b| a.kind.goes_with(b.kind)) {
        end += group.len();
        spans.extend(
            (group[0].kind.is_feature() && group[0].kind != ChannelKind::Curve)
                .then_some(end - group.len()..end),
        );
    }
    let (mut seen, mut drifts) = (vec![Level::default(); spans.len()], vec![0f32; channels.len()]);
    for runs in folds.iter().filter(|_| !spans.is_empty()) {
        let (mut means, weight) = (vec![0.0; channels.len()], 1.0 / count(runs) as f32);
        follow(levels, runs, expectation, |row| {
            let errors = row.residuals.errors.as_flattened();
            add_scaled(&mut means, weight, errors);
            for (level, span) in seen.iter_mut().zip(&spans) {
                level.take(errors[span.clone()].iter().sum::<f32>() / span.len() as f32);
            }
        });
        drifts.iter_mut().zip(means).for_each(|(drift, mean)| *drift = drift.max(mean.abs()));
    }

    let rows: usize = folds.iter().map(|runs| count(runs)).sum();
    let gauge = |(span, level): (std::ops::Range<usize>, Level)| {
        let (kind, deviation) = (channels[span.start].kind, (level.squares / rows as f64).sqrt());
        let rise = match kind {
            ChannelKind::Summary => SUMMARY_PEAKS * level.furthest,
            _ => (RISE_DEVIATIONS * deviation as f32).max(SUMMARY_PEAKS / 2.0 * level.highest),
        };
        let drift = drifts[span.clone()].iter().copied().fold(0.0, f32::max);
        let tolerance = (BAND_DRIFTS * drift).clamp(LEAST_DECIBELS, BAND_DECIBELS);
        let tolerance = kind.is_in_decibels().then_some(tolerance);
        Gauge { channels: span, rise: rise.max(LEAST_DECIBELS), tolerance }
    };
    Gauges(spans.into_iter().zip(seen).map(gauge).collect())
}

impl Level {
    fn take(&mut self, error: f32) {
        self.now += RATE * (error - self.now);
        (self.highest, self.furthest) =
            (self.highest.max(self.now), self.furthest.max(self.now.abs()));
        self.squares += f64::from(self.now * self.now);
    }
}
