//! Decides each channel's part in the model, from what it did in training.

use rayon::prelude::*;

use super::FitOptions;
use super::angles::Angle;
use super::columns::Column;
use crate::calibrate::FOLDS;
use crate::constants::{
    LEEWAY, LEEWAY_ROWS, RESTING_TAGS, SET_POINT_MOVES, SLEW_STEPS, WANDER_NOISE, WANDER_SMOOTHNESS,
};
use crate::expect::channel::{ChannelModel, Role, Scale};
use crate::maths::quantile::median;
use crate::maths::runs::{Runs, count, split};
use crate::maths::table::Table;
use crate::model::{ChannelNote, Diagnostics};
use crate::rows::channel::{Channel, ChannelKind, waveform_numbers};

/// A set point may always move by this share of its value.
const SET_POINT_TOLERANCE: f64 = 0.01;

pub(super) struct Kinds<'a> {
    pub channels: &'a [Channel],
    pub scales: &'a [Scale],
    pub angles: &'a [Option<Angle>],
    pub options: &'a FitOptions,
}

/// One channel over the whole record.
struct Seen {
    whole: Column,
    /// The share of its variance that lies between the folds.
    drift_share: f64,
    /// It stood still for a whole fold.
    rests: bool,
}

impl Seen {
    fn of<'a>(folds: impl Iterator<Item = &'a Column> + Clone) -> Self {
        let whole = folds.clone().fold(Column::EMPTY, Column::with);
        let between: f64 =
            folds.clone().map(|it| it.count * (it.mean() - whole.mean()).powi(2)).sum();
        let drift_share = between / (whole.count * whole.variance()).max(f64::MIN_POSITIVE);
        Self { whole, drift_share, rests: folds.into_iter().any(Column::is_constant) }
    }
}

impl Kinds<'_> {
    /// The channels to keep, and what is known of each.
    pub fn sort(
        &self,
        levels: &Table,
        stretches: &Runs,
        diagnostics: &mut Diagnostics,
    ) -> (Vec<usize>, Vec<ChannelModel>) {
        let folds: Vec<_> =
            split(stretches, FOLDS).par_iter().map(|it| Column::of(levels, it)).collect();
        let seen: Vec<_> =
            (0..levels.width).map(|at| Seen::of(folds.iter().map(move |it| &it[at]))).collect();
        let resting = seen.iter().filter(|it| it.rests && !it.whole.is_constant()).count();
        let waveforms = waveform_numbers(self.channels);

        let (mut kept, mut models) = (Vec::new(), Vec::new());
        for (index, seen) in seen.iter().enumerate() {
            let note = |why: &str| ChannelNote {
                channel: self.channels[index].name.clone(),
                why: why.into(),
            };
            if let Some(why) = self.unusable(index, &seen.whole, count(stretches), resting) {
                diagnostics.set_aside.push(note(why));
                continue;
            }
            let (role, mut why) = self.role(index, &seen.whole, waveforms[index]);
            let wanders = !self.options.textbook
                && !role.is_feature()
                && !self.channels[index].kind.is_pace()
                && seen.whole.smoothness() > WANDER_SMOOTHNESS;
            if wanders && why.is_none() {
                why = Some("it wanders, so the PCA sees its changes, and the regimes its level");
            }
            diagnostics.treated.extend(why.map(note));
            // These are counted, not sensed, and may well repeat.
            let is_made =
                matches!(self.channels[index].kind, ChannelKind::StrokeRate | ChannelKind::Curve);
            kept.push(index);
            models.push(model(role, self.scales[index], seen, (wanders, is_made)));
        }
        let judged = kept.iter().zip(&models).filter(|(_, model)| model.role == Role::Measured);
        diagnostics.drift_share = median(judged.map(|(&index, _)| seen[index].drift_share));
        (kept, models)
    }

    fn is_context(&self, index: usize) -> bool {
        self.options.context.contains(&self.channels[index].name)
    }

    fn role(&self, index: usize, whole: &Column, waveform: Option<usize>) -> (Role, Option<&str>) {
        let seldom_moves = whole.rises + whole.falls <= SET_POINT_MOVES * whole.count;
        match (self.angles[index], waveform) {
            _ if self.is_context(index) => {
                (Role::Context, Some("it is context, and is never blamed"))
            }
            _ if whole.is_constant() => {
                (Role::SetPoint, Some("it is constant, so any real move raises a warning"))
            }
            (Some(Angle { is_free: true, .. }), _) => (
                Role::Context,
                Some("it is an angle that goes all the way round, so it is context"),
            ),
            (Some(Angle { from: Some(_), .. }), _) => {
                (Role::Measured, Some("it is an angle, watched against the angle that it follows"))
            }
            (Some(_), _) => (Role::Measured, Some("it is an angle, which wraps at 360°")),
            (_, Some(waveform)) => (Role::Feature(waveform), None),
            _ if seldom_moves && !self.options.textbook => {
                let why = "it seldom moves, so it explains the others, and is watched by its range";
                (Role::SetPoint, Some(why))
            }
            _ => (Role::Measured, None),
        }
    }

    fn unusable(&self, index: usize, whole: &Column, rows: usize, resting: usize) -> Option<&str> {
        const COUNTER_STEPS: f64 = 20.0;
        let one_way = whole.rises.min(whole.falls) == 0.0
            && whole.rises.max(whole.falls) >= COUNTER_STEPS
            && self.channels[index].kind == ChannelKind::Process;
        if whole.count < (rows as f64 / 2.0).max(2.0) {
            Some("most of its values are missing")
        } else if self.options.textbook {
            (whole.is_constant() && !self.channels[index].kind.is_pace())
                .then_some("it is constant")
        } else if self.is_context(index) || self.angles[index].is_some() {
            None
        } else if whole.is_constant() && resting >= RESTING_TAGS {
            Some(
                "it is constant, and other tags here rest for long and then move while healthy, \
                 so a move of this one would prove nothing",
            )
        } else {
            one_way.then_some("it only ever moves one way, like a counter")
        }
    }
}

fn model(
    role: Role,
    scale: Scale,
    Seen { whole, rests, .. }: &Seen,
    (wanders, is_made): (bool, bool),
) -> ChannelModel {
    // A short record has seen little of how far a channel goes, and a random walk's reach grows
    // with the root of time.
    let half_range = f64::from(whole.most - whole.least) / 2.0;
    let reach = LEEWAY * (1.0 + LEEWAY_ROWS / whole.count).sqrt() * half_range;
    let least_leeway = match role {
        Role::SetPoint | Role::Context => SET_POINT_TOLERANCE * (scale.centre * scale.gain).abs(),
        Role::Measured | Role::Feature(_) => 0.0,
    };
    let deviation = whole.variance().sqrt();
    // With less than its noise, a gentle slope would pile up into a jump.
    let slew = (SLEW_STEPS * whole.step_deviation()).max(WANDER_NOISE * deviation);
    ChannelModel {
        role,
        scale,
        mean: whole.mean() as f32,
        deviation: deviation as f32,
        smallest: 0.0,
        noise: deviation as f32,
        range: [whole.least, whole.most],
        leeway: reach.max(least_leeway).clamp(1e-9, 1e9) as f32,
        slew: wanders.then_some(slew as f32),
        longest_rest: (role != Role::SetPoint && !rests && !is_made)
            .then_some(whole.longest_rest as u32),
    }
}
