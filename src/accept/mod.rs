//! Makes a model take a machine's present state as normal, from a few rows of it and without the
//! rows that it was trained on.

mod levels;
mod limits;
mod noise;
mod present;

use std::sync::Arc;

use itertools::Itertools;
use present::Present;

use crate::{
    alarm::Blamed,
    constants::QUIET_ROWS,
    detect::Settings,
    engine::{Case, Profile},
    fit::{FitOptions, Lags},
    model::Model,
    names::{count, list},
    rows::{kept::KeptRow, operation::Phase, series::Series},
    time::Length,
    train::{Recipe, rows::History, train},
    trained::{Trained, Variant},
};

/// The most rows that it looks at. Without an alarm, nothing says when the present state began,
/// and it takes fewer.
const MOST_ROWS: usize = 4096;
const ROWS_WITHOUT_ALARM: usize = 256;
/// A new mode has no model to build on.
const NEW_MODE_ROWS: usize = 500;
const NEW_MODE_ROWS_A_COLUMN: usize = 10;

pub struct Accepted {
    pub trained: Trained,
    /// What has changed, in plain words.
    pub summary: String,
}

impl Case {
    /// The latest rows that `accept` can use.
    pub fn most_rows(&self) -> usize {
        let most = MOST_ROWS.max(2 * self.new_mode_rows());
        if self.called.is_some() { most } else { ROWS_WITHOUT_ALARM }
    }

    /// `rows` are the device's latest, in time order.
    pub fn accept<'a>(
        &self,
        rows: impl IntoIterator<Item = &'a KeptRow>,
    ) -> Result<Accepted, String> {
        let profile = &self.profile;
        let mut series = profile.format.series(&self.device, rows);
        series.values.chunks_mut(series.channels.len()).for_each(|row| profile.mask(row));
        let firsts = Vec::from_iter((0..series.times.len()).filter(|&it| series.breaks_before(it)));
        let history = History { series: &series, firsts: &firsts, timing: profile.timing };
        let phases = history.phases(&profile.operation);
        let is_present = |row: &usize| self.called.is_none_or(|since| series.times[*row] >= since);
        let in_mode = |mode: f64| -> Vec<usize> {
            (0..phases.len()).filter(|&it| phases[it] == Phase::Running(mode)).collect()
        };
        let last = phases.iter().rev().find_map(|phase| match phase {
            Phase::Running(mode) => Some(*mode),
            _ => None,
        });
        let last = last.ok_or_else(|| self.too_few(0, QUIET_ROWS as usize))?;
        let mut trained = Trained::clone(&profile.trained);
        let mut changes = Vec::new();
        if profile.modes.iter().all(|mode| mode.value != last) {
            let variant = self.learn_mode(&series, &in_mode(last))?;
            changes.push(format!("mode {} is learned", variant.mode_name.as_deref().unwrap_or("")));
            trained.variants.push(variant);
        }
        for variant in &mut trained.variants[..profile.modes.len()] {
            let is_own = |it: &&Blamed| it.mode.is_none() || it.mode == variant.mode_name;
            let blamed: Vec<&Blamed> = self.blamed.iter().filter(is_own).collect();
            if variant.mode != last && blamed.is_empty() {
                continue;
            }
            let mut rows = in_mode(variant.mode);
            rows.retain(is_present);
            let mut present = Present::new(&history, &rows, &variant.model, &blamed);
            present.begin_after_last_step(&variant.model.expectation);
            match present.telling_rows(&variant.model.expectation) {
                rows if rows < QUIET_ROWS as usize => {
                    return Err(self.too_few(rows, QUIET_ROWS as usize));
                }
                _ => {
                    changes.extend(amend(&mut variant.model, &present, &profile.tuning.detection)?)
                }
            }
        }
        if changes.is_empty() && self.called.is_none() {
            return Err("its present state is normal already".into());
        }
        let summary =
            if changes.is_empty() { "it was back to normal".into() } else { list(&changes) };
        Ok(Accepted { trained, summary })
    }

    fn too_few(&self, rows: usize, needed: usize) -> String {
        format!(
            "it has run in this state for {} so far, and needs {needed}: try again after {} more of it",
            count(rows, "row"),
            Length((needed - rows) as i64 * self.profile.timing.period.0)
        )
    }

    fn new_mode_rows(&self) -> usize {
        let columns = |it: &Variant| it.model.expectation.projection.columns();
        let columns = self.profile.trained.variants.iter().map(columns).max().unwrap_or(0);
        NEW_MODE_ROWS.max(NEW_MODE_ROWS_A_COLUMN * columns)
    }

    /// Trains on these rows as the first mode was trained.
    fn learn_mode(&self, series: &Series, rows: &[usize]) -> Result<Variant, String> {
        let Profile { trained, operation, timing, .. } = &*self.profile;
        if rows.len() < self.new_mode_rows() {
            return Err(self.too_few(rows.len(), self.new_mode_rows()));
        } else if trained.variants.len() >= crate::limits::MODES {
            return Err(format!("its model has {} modes already", crate::limits::MODES));
        }
        let like = &trained.variants[0].model;
        let channels = like.channels().iter().enumerate();
        let context =
            channels.filter(|(at, _)| like.is_context(*at)).map(|(_, it)| it.name.clone());
        let fit = FitOptions {
            lags: Lags::Count(like.lags()),
            textbook: like.is_textbook(),
            context: context.collect(),
            ..FitOptions::default()
        };
        let mut series = series.clone();
        series.retain_rows(|_, row, _| rows.binary_search(&row).is_ok());
        // These rows have settled already.
        let operation =
            crate::rows::operation::Operation { settle: Length(0), ..operation.clone() };
        let recipe = Recipe { fit, operation, ..Recipe::default() };
        Ok(train(vec![series], *timing, &recipe)?.variants.swap_remove(0))
    }
}

/// Gives what it has changed, in plain words.
fn amend(
    model: &mut Arc<Model>,
    present: &Present,
    settings: &Settings,
) -> Result<Vec<String>, String> {
    let model = Arc::make_mut(model);
    let (shifts, is_new_state) = levels::amend(&mut model.expectation, present);
    let mut changes: Vec<String> = shifts.iter().map(|shift| shift.describe(model)).collect();
    changes.extend(is_new_state.then(|| "a further state of the machine is known".into()));
    let shifted: Vec<usize> = shifts.iter().map(|shift| shift.channel).collect();
    let mut widened = noise::amend(&mut model.expectation, present);
    widened.extend(limits::amend(model, present, (&shifted, is_new_state), settings));
    let name = |at: usize| model.channels().get(at).map_or("all channels together", |it| &it.name);
    let widened: Vec<&str> = widened.into_iter().sorted().dedup().map(name).collect();
    changes
        .extend((!widened.is_empty()).then(|| format!("more room is given to {}", list(&widened))));
    model.validate().map(|()| changes).map_err(|_| "its numbers are too extreme to learn".into())
}
