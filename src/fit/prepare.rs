//! From readings to the tables that a model is fitted on.

use rayon::prelude::*;

use super::kinds::Kinds;
use super::screen::{self, Fences};
use super::{FEWEST_ROWS, FitError, FitOptions, TrainingData, angles};
use crate::expect::channel::{ChannelModel, Scale, Unit};
use crate::expect::scales::Scales;
use crate::maths::lanes::vectorised;
use crate::maths::quantile::quantile;
use crate::maths::runs::{Runs, count, joined, lagged, without};
use crate::maths::table::Table;
use crate::model::Diagnostics;
use crate::rows::channel::Channel;

/// Rows that the medians are taken from.
const SAMPLED_ROWS: usize = 1000;

/// Of the channels that the model keeps.
pub(super) struct Prepared {
    pub channels: Vec<Channel>,
    pub models: Vec<ChannelModel>,
    pub period_seconds: f64,
    /// With the last value held where one is missing.
    pub levels: Table,
    /// What the PCA sees, unless that is the levels.
    signals: Option<Table>,
    /// The samples to learn from, broken at each gap.
    pub stretches: Runs,
    /// The samples in which a value was held.
    incomplete: Runs,
}

impl Prepared {
    pub fn new(
        data: &TrainingData,
        options: &FitOptions,
        diagnostics: &mut Diagnostics,
    ) -> Result<Self, FitError> {
        let starts = || data.starts.iter().copied();
        let bounds = std::iter::once(0).chain(starts()).zip(starts().chain([data.rows()]));
        let stretches: Runs = bounds.map(|(start, end)| start..end).collect();
        // One row at random from each stride, so as not to fall in step with a machine's cycle.
        let (mut random, stride) =
            (fastrand::Rng::with_seed(0), data.rows().div_ceil(SAMPLED_ROWS));
        let sampled: Vec<&[f64]> = (0..data.rows() / stride)
            .map(|n| data.row(n * stride + random.usize(..stride)))
            .collect();

        let angles = angles::find(data, &sampled, options);
        let (scales, fences): (Vec<Scale>, Vec<Fences>) = (0..data.channels.len())
            .into_par_iter()
            .map(|channel| scale(data, &sampled, channel, &angles, options.textbook))
            .unzip();
        let mut levels = levels(data, &scales);
        if !options.textbook {
            screen::screen(data, &mut levels, &fences, diagnostics);
        }
        let kinds = Kinds { channels: data.channels, scales: &scales, angles: &angles, options };
        let (kept, mut models) = kinds.sort(&levels, &stretches, diagnostics);
        if !models.iter().any(|model| model.role.is_predicted()) {
            return Err(FitError::NoUsableChannel);
        }

        let place = |channel: usize| kept.binary_search(&channel).ok();
        for model in &mut models {
            if let Unit::Degrees { from } = &mut model.scale.unit {
                *from = from.and_then(place);
            }
        }
        let is_kept = |name: &String| kept.iter().any(|&at| data.channels[at].name == *name);
        diagnostics.error_codes.retain(|code| code.channel.iter().all(is_kept));
        levels.narrow(&kept);
        let incomplete = hold_missing(&mut levels, &models);
        let wanders = models.iter().any(|model| model.slew.is_some());
        Ok(Self {
            channels: kept.iter().map(|&channel| data.channels[channel].clone()).collect(),
            signals: wanders.then(|| signals(levels.clone(), &models, &stretches)),
            models,
            period_seconds: data.period_seconds,
            levels,
            stretches,
            incomplete,
        })
    }

    pub fn signals(&self) -> &Table {
        self.signals.as_ref().unwrap_or(&self.levels)
    }

    /// The lagged rows to fit. A held value breaks the relations among channels and so blunts
    /// the model; rows with one are left out if enough others remain.
    pub fn rows(&self, lags: usize, notes: &mut Vec<String>) -> Runs {
        const AMPLE_ROWS_A_COLUMN: usize = 50;
        let all = lagged(&self.stretches, lags);
        let complete = lagged(&without(&self.stretches, &self.incomplete), lags);
        let lost = count(&all) - count(&complete);
        let ample = AMPLE_ROWS_A_COLUMN * self.levels.width * (lags + 1);
        if lost == 0 {
            all
        } else if count(&complete) >= ample.min(count(&all) / 2).max(FEWEST_ROWS) {
            notes.push(format!("{lost} rows with a missing value were left out."));
            complete
        } else {
            notes.push(format!("In {lost} rows, a missing value was held from the sample before."));
            all
        }
    }
}

/// A channel's scale puts its median at 0, and its usual distance from that at 1.
fn scale(
    data: &TrainingData,
    sampled: &[&[f64]],
    channel: usize,
    angles: &[Option<angles::Angle>],
    textbook: bool,
) -> (Scale, Fences) {
    let kind = data.channels[channel].kind;
    let is_amplitude = !textbook && kind.is_amplitude();
    let (unit, centre) = match angles[channel] {
        Some(angle) => (Unit::Degrees { from: angle.from }, angle.centre),
        None => (if is_amplitude { Unit::Decibels } else { Unit::Plain }, 0.0),
    };
    let mut scale = Scale { unit, centre, gain: 1.0 };
    let believed = sampled.iter().filter(|row| !screen::is_sentinel(row[channel]));
    let offsets = believed.map(|row| (row[channel], scale.offset(row, channel)));
    let mut values: Vec<f64> =
        offsets.filter(|it| (it.0 + it.1).is_finite()).map(|it| it.1).collect();
    let median = if angles[channel].is_some() { 0.0 } else { quantile(&mut values, 0.5) };
    scale.centre += median;
    values.iter_mut().for_each(|value| *value = (*value - median).abs());
    values.sort_unstable_by(f64::total_cmp);
    if !is_amplitude && !kind.is_in_decibels() {
        let moves = &values[values.partition_point(|distance| *distance == 0.0)..];
        let units = [moves.get(moves.len() / 2).copied().unwrap_or(0.0), scale.centre.abs()];
        scale.gain = units.map(f64::recip).into_iter().find(|it| it.is_normal()).unwrap_or(1.0);
    }
    values.iter_mut().for_each(|value| *value *= scale.gain);
    (scale, Fences::around(&values, (scale.centre * scale.gain).abs()))
}

/// The level of every channel, NaN where it is missing.
fn levels(data: &TrainingData, scales: &[Scale]) -> Table {
    const ROWS_A_JOB: usize = 1024;
    let (width, mut values) = (scales.len(), vec![0.0; data.values.len()]);
    let scales = Scales::new(scales.into());
    let rows = values.par_chunks_mut(width).zip(data.values.par_chunks(width));
    rows.with_min_len(ROWS_A_JOB)
        .for_each(|(levels, sample)| vectorised!(simd => scales.levels(simd, sample, levels)));
    Table { values, width }
}

/// Gives the samples in which a value was held.
fn hold_missing(levels: &mut Table, models: &[ChannelModel]) -> Runs {
    let rows = levels.values.par_chunks(levels.width).enumerate();
    let has_hole = |sample: &[f32]| sample.iter().fold(false, |any, level| any | level.is_nan());
    let incomplete: Vec<usize> = rows.filter(|(_, it)| has_hole(it)).map(|(row, _)| row).collect();
    for at in incomplete.iter().flat_map(|row| row * levels.width..(row + 1) * levels.width) {
        if levels.values[at].is_nan() {
            let before = at.checked_sub(levels.width);
            levels.values[at] = before.map_or_else(|| models[at].mean, |it| levels.values[it]);
        }
    }
    joined(incomplete)
}

fn signals(mut levels: Table, models: &[ChannelModel], stretches: &Runs) -> Table {
    for stretch in stretches {
        let mut baselines = vec![f32::NAN; models.len()];
        for row in stretch.clone() {
            for ((cell, model), baseline) in
                levels.sample_mut(row).iter_mut().zip(models).zip(&mut baselines)
            {
                *cell = model.signal(*cell, baseline);
            }
        }
    }
    levels
}
