//! The features of one stroke: its level every few degrees, and the spectrum of its main impact.

use std::ops::Range;

use super::spectrum::{Spectrum, decibels};
use crate::{
    maths::lanes::{LANES, Lanes, lanes},
    rows::channel::{Channel, ChannelKind},
};

pub const DEGREES: usize = 360;
/// From one position to the next. Each reaches to its neighbours' middles, with less weight the
/// further, so that an impact on a border does not jump between two.
const SPACING: usize = 4;
/// The share of a position's power that the one before gets too. Without it, an impact that now and
/// then comes a little early would lift a quiet position by tens of decibels.
const FOREWARNING: f64 = 0.02;
const POSITIONS: usize = DEGREES / SPACING;

pub(super) fn channels(source: &str, first_degree: i16, impact: &Spectrum) -> Vec<Channel> {
    let position = |degrees: i16| {
        Channel::of(source, format_args!("at {degrees}°"), ChannelKind::Position(degrees))
    };
    let positions = (first_degree..).step_by(SPACING).take(POSITIONS).map(position);
    positions.chain(impact.channels(&format!("{source} impact"))).collect()
}

/// `edges` has the sample at which each degree begins, and the end of the last.
pub(super) fn features(
    samples: &[f32],
    edges: &[usize],
    (impact, window): (&mut Spectrum, usize),
    out: &mut [f64],
) {
    let whole = &samples[edges[0]..edges[DEGREES]];
    let mean = sum(whole, |points| points) / whole.len() as f32;
    let span = |degree: usize| edges[degree]..edges[degree + 1];
    let energy = |span: Range<usize>| sum(&samples[span], |it| (it - mean) * (it - mean));
    let energies: Vec<f32> = (0..DEGREES).map(span).map(energy).collect();
    let (levels, rest) = out.split_at_mut(POSITIONS);
    for (middle, level) in (0..DEGREES).step_by(SPACING).zip(&mut *levels) {
        let degrees = middle.saturating_sub(SPACING)..(middle + SPACING).min(DEGREES);
        let weight = |degree: usize| SPACING as f32 - (degree as f32 + 0.5 - middle as f32).abs();
        let weighed =
            |of: &dyn Fn(usize) -> f32| degrees.clone().map(|it| weight(it) * of(it)).sum::<f32>();
        *level = (weighed(&|degree| energies[degree])
            / weighed(&|degree| span(degree).len() as f32))
        .into();
    }
    let mut next = 0.0;
    for level in levels.iter_mut().rev() {
        next = *level + FOREWARNING * next;
        *level = decibels(next as f32);
    }
    // It rises fast and rings on, so its start is steadier than its loudest moment.
    let power = |degree: usize| energies[degree] / span(degree).len().max(1) as f32;
    let loudest = (0..DEGREES).max_by(|&a, &b| power(a).total_cmp(&power(b))).unwrap_or(0);
    let start = (0..=loudest)
        .rev()
        .take_while(|&it| power(it) >= power(loudest) / 16.0)
        .last()
        .unwrap_or(loudest);
    let from = edges[start].saturating_sub(window);
    impact.features(&samples[from..(from + 4 * window).min(samples.len())], rest);
}

fn sum(samples: &[f32], of: impl Fn(f32) -> f32) -> f32 {
    let (groups, rest) = samples.as_chunks::<LANES>();
    let add = |sums: Lanes, group: &Lanes| lanes(|i| sums[i] + of(group[i]));
    groups.iter().fold([0.0; LANES], add).into_iter().chain(rest.iter().copied().map(&of)).sum()
}
