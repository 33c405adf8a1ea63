//! Brings what is expected of each channel into line with the present state.
//!
//! If the other channels can tell the new state from the old, it gets regimes of its own, and both
//! are normal. If they cannot, as after a new sensor, keeping both would blind the channel between
//! its two levels, so its level is moved.

use std::collections::BTreeMap;

use super::present::{Present, Residual};
use crate::{
    constants::MOST_REGIMES,
    expect::{
        Expectation,
        channel::Unit,
        regimes::{REGIME_LIMIT, Regime, Regimes},
    },
    fit::moved_regime,
    maths::quantile::quantile,
    model::Model,
    names::figure,
};

/// A channel is off if its mean error is this share of its deviation,
const OFF: f32 = 0.5;
/// or, if it is blamed, this many times the mean's own.
const SURELY_OFF: f32 = 3.0;
/// New regimes may widen a channel's deviation by this much.
const BLUNTING: f32 = 1.5;
/// The rows that make a state or a regime worth a change.
const FEWEST_ROWS: usize = 16;

pub(super) struct Shift {
    pub channel: usize,
    /// In levels.
    by: f32,
}

impl Shift {
    pub fn describe(&self, model: &Model) -> String {
        let scale = model.expectation.channels[self.channel].scale;
        let size = figure(f64::from(self.by.abs()) / scale.gain, 2);
        let is_level = model.channels()[self.channel].kind.is_in_decibels();
        format!(
            "{} is expected {size}{} {}",
            model.channels()[self.channel].name,
            if is_level || scale.unit == Unit::Decibels { " dB" } else { "" },
            if self.by > 0.0 { "higher" } else { "lower" }
        )
    }
}

/// One channel's residuals in one state of the machine.
#[derive(Clone, Copy, Default)]
struct Summary {
    rows: usize,
    error: f32,
    deviation: f32,
}

impl Summary {
    fn by_state(residuals: &[Residual]) -> BTreeMap<Option<u8>, Self> {
        let mut states = BTreeMap::<_, Self>::new();
        for residual in residuals {
            let own = states.entry(residual.state).or_default();
            own.rows += 1;
            own.error += (residual.error - own.error) / own.rows as f32;
            own.deviation += (residual.deviation - own.deviation) / own.rows as f32;
        }
        states.retain(|_, it| it.rows >= FEWEST_ROWS.min(residuals.len() / 2));
        states
    }

    /// Of the state in which it is most surely off.
    fn worst(residuals: &[Residual]) -> Self {
        let states = Self::by_state(residuals).into_values();
        states.max_by(|a, b| a.evidence().total_cmp(&b.evidence())).unwrap_or_default()
    }

    fn score(self) -> f32 {
        self.error.abs() / self.deviation.max(f32::MIN_POSITIVE)
    }

    fn evidence(self) -> f32 {
        self.score() * (self.rows as f32).sqrt()
    }
}

/// Gives the channels whose levels were moved, and whether regimes were added.
pub(super) fn amend(expectation: &mut Expectation, present: &Present) -> (Vec<Shift>, bool) {
    let (mut shifts, mut is_new_state) = (Vec::<Shift>::new(), false);
    let is_blamed = |at: usize| present.blamed.iter().any(|blamed| blamed.0 == at);
    let is_off =
        |at: usize, it: Summary| it.evidence() > SURELY_OFF && (it.score() > OFF || is_blamed(at));
    let roles: Vec<_> = expectation.channels.iter().map(|channel| channel.role).collect();
    let judged = || (0..roles.len()).filter(|&at| roles[at].is_predicted());
    for _ in 0..=expectation.regimes.inputs().len() {
        let residuals = present.residuals(expectation);
        let now: Vec<Summary> = residuals.iter().map(|it| Summary::worst(it)).collect();
        let mut off: Vec<usize> = judged().filter(|&at| is_off(at, now[at])).collect();
        if off.is_empty() && !is_beyond_range(expectation, present) {
            break;
        }
        if let Some(wider) = with_present_regimes(expectation, present) {
            let then = present.residuals(&wider);
            off.retain(|&at| {
                let (then, usual) = (Summary::worst(&then[at]), expectation.channels[at].noise);
                is_off(at, then) || then.deviation > BLUNTING * now[at].deviation.max(usual)
            });
            off.retain(|&at| shifts.iter().all(|shift| shift.channel != at));
            if off.is_empty() {
                (*expectation, is_new_state) = (wider, true);
                break;
            }
        }
        // One input that is off puts all the others off, and features put nothing off.
        let inputs = off.iter().copied().filter(|&at| !roles[at].is_feature());
        let rank = |at: &usize| (is_blamed(*at), now[*at].evidence().to_bits());
        let moved = inputs.max_by_key(rank).map_or(off, |worst| vec![worst]);
        for channel in moved {
            let by = shift(expectation, channel, &residuals[channel]);
            match shifts.iter_mut().find(|shift| shift.channel == channel) {
                Some(shift) => shift.by += by,
                None => shifts.push(Shift { channel, by }),
            }
        }
    }
    shifts.sort_by(|a, b| b.by.abs().total_cmp(&a.by.abs()));
    (shifts, widen_ranges(expectation, present) | is_new_state)
}

/// Moves a channel's level, in each state of the machine by what that state shows.
fn shift(expectation: &mut Expectation, channel: usize, residuals: &[Residual]) -> f32 {
    let (states, by) = (Summary::by_state(residuals), Summary::worst(residuals).error);
    let (width, scale) = (expectation.channels.len(), expectation.channels[channel].scale);
    expectation.channels[channel].scale.centre += f64::from(by) / scale.gain;
    for regimes in [&mut expectation.regimes].into_iter().chain(&mut expectation.by_context) {
        let mut each = regimes.each(width);
        for Regime { means, state, .. } in &mut each {
            // What reads zero while the machine stands does so with any sensor.
            let is_zero =
                scale.reading(means[channel]).abs() * scale.gain < f64::from(by.abs()) / 4.0;
            let unseen = if is_zero { 0.0 } else { by };
            means[channel] += states.get(state).map_or(unseen, |it| it.error) - by;
        }
        *regimes = Regimes::new(regimes.inputs().into(), &each);
    }
    by
}

/// Each regime that the rows lie nearest to gets a copy that is moved to them.
fn with_present_regimes(expectation: &Expectation, present: &Present) -> Option<Expectation> {
    let (width, regimes) = (expectation.channels.len(), &expectation.regimes);
    let mut nearest = vec![Vec::new(); regimes.count()];
    present.follow(expectation, |_, row| {
        let (winners, known) = (row.residuals.regimes.as_flattened(), row.known.as_flattened());
        let votes =
            |regime: &usize| winners[..width].iter().filter(|it| **it as usize == *regime).count();
        let source =
            |at: usize| if known[at] > 0.0 { &row.levels } else { &row.residuals.expected };
        let levels: Vec<f32> = (0..width).map(|at| source(at).as_flattened()[at]).collect();
        nearest[(0..regimes.count()).max_by_key(votes).unwrap_or(0)].push(levels);
    });
    let mut each = regimes.each(width);
    let mut by_context = expectation.by_context.as_ref().map(|it| it.each(width));
    for (parent, rows) in nearest.iter().enumerate().filter(|(_, it)| it.len() >= FEWEST_ROWS) {
        let (regime, of_context) = moved_regime(expectation, parent, rows)?;
        each.push(regime);
        by_context.iter_mut().zip(of_context).for_each(|(all, regime)| all.push(regime));
    }
    let rebuilt = |old: &Regimes, mut each: Vec<Regime>| {
        // Those from training come first, and stay.
        if let surplus @ 1.. = each.len().saturating_sub(REGIME_LIMIT) {
            each.drain(MOST_REGIMES..MOST_REGIMES + surplus);
        }
        Regimes::new(old.inputs().into(), &each)
    };
    let by_context =
        expectation.by_context.as_ref().zip(by_context).map(|(old, each)| rebuilt(old, each));
    let wider = Expectation { regimes: rebuilt(regimes, each), by_context, ..expectation.clone() };
    wider.is_sound().then_some(wider)
}

/// The least and the most of each channel, without its spikes.
fn ranges(expectation: &Expectation, present: &Present) -> Vec<Option<[f32; 2]>> {
    let mut all = vec![Vec::new(); expectation.channels.len()];
    present.follow(expectation, |_, row| {
        let cells = row.levels.as_flattened().iter().zip(row.known.as_flattened());
        for (own, (level, _)) in all.iter_mut().zip(cells).filter(|it| *it.1.1 > 0.0) {
            own.push(f64::from(*level));
        }
    });
    let ends = |own: &mut Vec<f64>| {
        (!own.is_empty()).then(|| [0.02, 0.98].map(|it| quantile(own, it) as f32))
    };
    all.iter_mut().map(ends).collect()
}

fn is_beyond_range(expectation: &Expectation, present: &Present) -> bool {
    let mut each = expectation.channels.iter().zip(ranges(expectation, present));
    each.any(|(channel, ends)| {
        ends.into_iter().flatten().any(|end| channel.beyond_range(end) > OFF)
    })
}

/// Each channel may go as far beyond its new range as beyond its old one. Gives whether any had left it.
fn widen_ranges(expectation: &mut Expectation, present: &Present) -> bool {
    let (was_beyond, ranges) =
        (is_beyond_range(expectation, present), ranges(expectation, present));
    for (channel, ends) in expectation.channels.iter_mut().zip(ranges) {
        let Some([least, most]) = ends else { continue };
        let before = channel.range[1] - channel.range[0];
        channel.range = [channel.range[0].min(least), channel.range[1].max(most)];
        channel.leeway += (channel.range[1] - channel.range[0] - before) / 2.0;
    }
    was_beyond
}
