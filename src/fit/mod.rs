//! Fitting a model to healthy data.

mod angles;
mod columns;
mod components;
mod describe;
mod kinds;
mod lags;
mod mixture;
mod moments;
mod options;
mod outliers;
mod pca;
mod prepare;
mod regression;
mod screen;
mod textbook;

use rayon::prelude::*;

pub use crate::expect::MAX_LAGS;
pub use options::{
    Components, FitError, FitOptions, Lags, MAX_CHANNELS, MAX_COLUMNS, TrainingData,
};
pub(crate) use regression::{moved_regime, noisier_regime};

use crate::calibrate::{self, Distances, FOLDS};
use crate::chart::limit::Limits;
use crate::constants::SMALLEST_CHANGE;
use crate::expect::Expectation;
use crate::maths::lanes::dot;
use crate::maths::runs::{Runs, count, split, without};
use crate::model::{Diagnostics, Model};
use mixture::Mixture;
use moments::Moments;
use outliers::Outliers;
use pca::Pca;
use prepare::Prepared;

const FEWEST_ROWS: usize = 30;

/// Fits a model. The same input gives the same model.
pub fn fit(data: TrainingData, options: &FitOptions) -> Result<Model, FitError> {
    check(&data, if let Lags::Count(lags) = options.lags { lags } else { 0 })?;
    let mut diagnostics = Diagnostics::default();
    let prepared = Prepared::new(&data, options, &mut diagnostics)?;
    let lags = match options.lags {
        Lags::Count(lags) => lags,
        Lags::Auto => {
            let (lags, note) = lags::choose(prepared.signals(), &prepared.stretches)?;
            diagnostics.notes.push(note);
            lags
        }
    };

    let mut runs = prepared.rows(lags, &mut diagnostics.notes);
    let mut fitted = Fitted::new(&prepared, &runs, lags, options, data.values)?;
    let outliers = fitted.outliers(&prepared, &runs, options, &mut diagnostics.notes);
    if options.drop_outliers && !outliers.all.is_empty() {
        runs = without(&runs, &outliers.all);
        fitted = Fitted::new(&prepared, &runs, lags, options, ())?;
    }

    let Fitted { pca, expectation, limits, unseen } = fitted;
    let names: Vec<&str> = prepared.channels.iter().map(|channel| channel.name.as_str()).collect();
    (diagnostics.outlying, diagnostics.sought_outlying) = (outliers.worst, outliers.were_sought);
    diagnostics.duplicates = describe::duplicates(&names, &pca.correlation);
    diagnostics.unseen = unseen.map(|it| describe::unseen(&runs, &it)).unwrap_or_default();
    describe::components(prepared.signals(), &runs, &pca, &mut diagnostics);
    if let count @ 2.. = expectation.regimes.count() {
        let note = format!("{count} regimes follow the machine's stops, curves and other states.");
        diagnostics.notes.insert(1, note);
    }
    let model = Model {
        channels: prepared.channels,
        period_seconds: data.period_seconds,
        textbook: options.textbook,
        expectation,
        limits,
        diagnostics,
    };
    model.validate().map_err(|_| FitError::Numerical)?;
    Ok(model)
}

struct Fitted {
    pca: Pca,
    expectation: Expectation,
    limits: Limits,
    /// Of each row when it was left out; `None` for a textbook model, which leaves none out.
    unseen: Option<Distances>,
}

impl Fitted {
    /// `spent` is freed when a core is idle, and before the memory peaks.
    fn new(
        prepared: &Prepared,
        runs: &Runs,
        lags: usize,
        options: &FitOptions,
        spent: impl Send,
    ) -> Result<Self, FitError> {
        if count(runs) < FEWEST_ROWS {
            return Err(FitError::TooFewRows { rows: count(runs), needed: FEWEST_ROWS });
        }
        let (folds, Prepared { levels, models, .. }) = (split(runs, FOLDS), prepared);
        let moments = Moments::of_each(prepared.signals(), &folds, lags);
        let (pca, mixture) = rayon::join(
            || Pca::fit(moments, models, options),
            || {
                drop(spent);
                Mixture::fit(levels, models, runs, options)
            },
        );
        let (pca, mixture) = (pca?, mixture.ok_or(FitError::Numerical)?);
        // The first is of all the rows, and each further one lacks a fold.
        let expectations = pca.projections.par_iter().enumerate().map(|(index, projection)| {
            let (regimes, by_context) = regression::regimes(&mixture, index.checked_sub(1))?;
            let (channels, projection) = (models.clone(), projection.clone());
            Some(Expectation { channels, projection, regimes, by_context })
        });
        let mut expectations: Vec<_> =
            expectations.collect::<Option<_>>().ok_or(FitError::Numerical)?;
        let mut expectation = expectations.remove(0);
        for (channel, deviation) in expectation.channels.iter_mut().zip(mixture.deviations()) {
            channel.smallest = SMALLEST_CHANGE * deviation;
        }
        let (limits, unseen) = if options.textbook {
            let kept = expectation.projection.components();
            (textbook::limits(&pca.eigenvalues, kept, count(runs) as f64), None)
        } else {
            let held_out: Vec<_> = folds.iter().zip(&expectations).collect();
            let (limits, unseen) = calibrate::limits(
                levels,
                &held_out,
                &prepared.channels,
                &mut expectation,
                prepared.period_seconds,
            );
            (limits, Some(unseen))
        };
        Ok(Self { pca, expectation, limits, unseen })
    }

    /// A textbook fit scores no rows, so it looks for outliers only to drop them.
    fn outliers(
        &self,
        prepared: &Prepared,
        runs: &Runs,
        options: &FitOptions,
        notes: &mut Vec<String>,
    ) -> Outliers {
        let projection = &self.expectation.projection;
        if self.unseen.is_none() && !options.drop_outliers {
            return Outliers::default();
        }
        if count(runs) < outliers::ROWS_A_COLUMN * projection.columns() {
            notes.push("There are too few rows for each column to tell which are outlying.".into());
            return Outliers::default();
        }
        let mut seen = Vec::new();
        if self.unseen.is_none() {
            describe::project_rows(
                prepared.signals(),
                projection,
                runs.iter().cloned().flatten(),
                |it| {
                    seen.push(dot(&it.innovation, &it.innovation));
                },
            );
        }
        let distances = self.unseen.as_ref().map_or(&seen, |unseen| &unseen.innovation);
        let predicted = prepared.models.iter().filter(|channel| channel.role.is_predicted());
        let found = outliers::find(runs, distances, predicted.count());
        let (rows, fate) =
            (count(&found.all), if options.drop_outliers { "left out" } else { "kept" });
        let percent = 100.0 * rows as f64 / count(runs) as f64;
        notes.push(format!(
            "{rows} rows ({percent:.1}%; chance alone gives 0.5%) are outlying, and were {fate}."
        ));
        found
    }
}

/// Refuses what cannot be fitted, before any work is done.
fn check(data: &TrainingData, lags: usize) -> Result<(), FitError> {
    let channels = data.channels.len();
    if channels == 0 {
        Err(FitError::NoUsableChannel)
    } else if channels > MAX_CHANNELS {
        Err(FitError::TooManyChannels(channels))
    } else if lags > MAX_LAGS {
        Err(FitError::TooManyLags(lags))
    } else if channels * (lags + 1) > MAX_COLUMNS {
        Err(FitError::TooWide { channels, lags })
    } else if !data.values.len().is_multiple_of(channels) {
        Err(FitError::Malformed("the last row is incomplete"))
    } else if data.rows() < FEWEST_ROWS + lags {
        Err(FitError::TooFewRows { rows: data.rows(), needed: FEWEST_ROWS + lags })
    } else if !data.starts.is_sorted() || data.starts.last() > Some(&data.rows()) {
        Err(FitError::Malformed("the gaps are out of order"))
    } else if !(data.period_seconds.is_finite() && data.period_seconds > 0.0) {
        Err(FitError::Malformed("the sample period is not a positive time"))
    } else {
        Ok(())
    }
}
