//! The one way from a statistic's tail to its limit: a Gumbel law for its maxima over blocks of
//! unseen rows, continued to the rate asked for. Maxima are used because rows are not independent.

use crate::chart::limit::{Calibrated, Tail};
use crate::chart::{Chart, Evidence, Scope};
use crate::constants::{CROWD_MARGIN, RESIDUAL_LIKENESS, SHORT_RECORD_MARGIN, TAIL_MARGIN};
use crate::expect::channel::Role;
use crate::maths::lanes::{LANES, Lanes};
use crate::maths::quantile::median;

/// What one chart's statistics did in one block of rows: the channels', and last the joint one.
#[derive(Clone)]
pub(super) struct Block {
    pub rows: usize,
    pub maxima: Vec<Lanes>,
    pub sums: Vec<Lanes>,
}

impl Block {
    pub fn new(groups: usize) -> Self {
        Self { rows: 0, maxima: vec![[0.0; LANES]; groups], sums: vec![[0.0; LANES]; groups] }
    }
}

/// What one channel's scores did on unseen rows.
pub(super) struct Habits {
    pub role: Role,
    /// The share of its residual's variance that lies between the blocks.
    pub wandering: f32,
    /// What its innovation and its residual reach by chance, now and then.
    pub spikes: [f32; 2],
}

/// `short_by` is the decades by which the record is shorter than a month.
pub(super) fn fit(
    chart: Chart,
    blocks: &[&Block],
    channels: &[Habits],
    short_by: f32,
) -> Calibrated {
    let traits = chart.traits();
    let margin = match (traits.is_sized, 1.0 + CROWD_MARGIN * (channels.len() as f32).ln()) {
        (false, _) => TAIL_MARGIN,
        (true, crowd) if traits.window == 0 => TAIL_MARGIN * crowd,
        (true, crowd) => crowd,
    };
    let tail = |lane: usize, scope: Scope| {
        let (typical, mean, scale) = moments(blocks, lane, traits.power());
        let mut floor = chart.floor(scope, typical)?;
        if traits.window == 0 && traits.source.is_some() {
            floor = floor.max(channels[lane].spikes[usize::from(traits.is_sized)]);
        }
        let growth = if traits.is_sized {
            1.0 + SHORT_RECORD_MARGIN * short_by * channels[lane].wandering
        } else {
            1.0
        };
        // Maxima that vary little beside their height show a tail that is close to normal.
        let heaviness = (2.0 * scale / (mean - typical.powi(traits.power())).max(1e-12)).min(1.0);
        let margin = match scope {
            Scope::Joint => 1.0 + (margin - 1.0) * heaviness * heaviness,
            Scope::Channel(_) => margin,
        };
        // The mean of a Gumbel law is Euler's constant times its scale above its mode.
        let [mode, scale] = [mean - 0.5772 * scale, margin * scale].map(|it| growth * growth * it);
        Some(Tail { typical, mode, scale, floor })
    };
    let mut each: Vec<Option<Tail>> =
        channels.iter().enumerate().map(|(lane, it)| tail(lane, Scope::Channel(it.role))).collect();
    // A scale far under the other channels' came out so by chance. Innovations are all alike, and
    // residuals differ, which only a long record can show.
    let likeness = if traits.is_sized { RESIDUAL_LIKENESS * short_by.min(1.0) } else { 1.0 };
    let usual = likeness * median(each.iter().flatten().map(|tail| tail.scale.into())) as f32;
    each.iter_mut().flatten().for_each(|tail| tail.scale = tail.scale.max(usual));
    if each.iter().all(Option::is_none) {
        each.clear();
    }
    let joint = tail(channels.len().next_multiple_of(LANES), Scope::Joint);
    Calibrated { chart, channels: each, joint }
}

/// A statistic's mean, and of this power of its maxima, the mean and the Gumbel scale.
fn moments(blocks: &[&Block], lane: usize, power: i32) -> (f32, f32, f32) {
    const SCALE_A_DEVIATION: f64 = 0.7797;
    let rows: usize = blocks.iter().map(|block| block.rows).sum();
    let sum: f32 = blocks.iter().map(|block| block.sums.as_flattened()[lane]).sum();
    let maxima = blocks.iter().map(|it| f64::from(it.maxima.as_flattened()[lane]).powi(power));
    let count = blocks.len() as f64;
    let mean = maxima.clone().sum::<f64>() / count;
    let squares: f64 = maxima.map(|most| (most - mean).powi(2)).sum();
    let scale = SCALE_A_DEVIATION * (squares / (count - 1.0)).sqrt();
    (sum / rows as f32, mean as f32, scale as f32)
}
