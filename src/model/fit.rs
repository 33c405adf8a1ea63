//! Fitting a model to healthy data.

use super::calibrate::{Series, project_rows};
use super::components::parallel_line;
use super::diagnostics::{self, Diagnostics, EIGENVALUES};
use super::materiality::Materiality;
use super::outliers::{self, Outliers};
use super::pca::Pca;
use super::runs::{Runs, count, lagged, without};
use super::signals::Signals;
use super::survey::{Kept, Survey};
use super::{
    FitError, FitOptions, Lags, MAX_CHANNELS, MAX_COLUMNS, MAX_LAGS, Model, TrainingData, lags,
    screen,
};

const FEWEST_ROWS: usize = 30;

/// Fits a model. The same input gives the same model.
pub fn fit(data: &TrainingData, options: &FitOptions) -> Result<Model, FitError> {
    check(data, if let Lags::Count(lags) = options.lags { lags } else { 0 })?;
    let mut diagnostics = Diagnostics::default();
    let prepared = prepare(data, options.textbook, &mut diagnostics)?;
    let Prepared { kept, signals, stretches, .. } = &prepared;
    let lags = match options.lags {
        Lags::Count(lags) => lags,
        Lags::Auto => {
            let (lags, note) = lags::choose(signals, stretches)?;
            diagnostics.notes.push(note);
            lags
        }
    };

    let mut runs = prepared.rows(lags, &mut diagnostics.notes);
    let mut pca = prepared.fit(&runs, lags, options)?;
    let outliers = find_outliers(signals, &runs, &pca, options, &mut diagnostics.notes);
    if options.drop_outliers && !outliers.all.is_empty() {
        runs = without(&runs, &outliers.all);
        pca = prepared.fit(&runs, lags, options)?;
    }

    let modelled = kept.iter().filter(|kept| kept.profile.is_modelled());
    let (names, kinds): (Vec<_>, Vec<_>) =
        modelled.map(|it| &data.channels[it.index]).map(|it| (it.name.as_str(), it.kind)).unzip();
    let materiality = if options.textbook {
        Materiality::default()
    } else {
        Materiality::learn(&kinds, signals, &runs, &pca.fold_means)
    };
    diagnostics.outlying = outliers.worst;
    diagnostics.duplicates = diagnostics::duplicates(&names, &pca.correlation);
    describe(signals, &runs, &pca, &mut diagnostics);
    let model = Model {
        channels: kept.iter().map(|kept| data.channels[kept.index].clone()).collect(),
        lags,
        period_seconds: data.period_seconds,
        profiles: kept.iter().map(|kept| kept.profile.clone()).collect(),
        projection: pca.projection,
        relations: pca.relations,
        limits: pca.limits,
        materiality,
        diagnostics,
    };
    model.validate().map_err(|_| FitError::Numerical)?;
    Ok(model)
}

struct Prepared {
    kept: Vec<Kept>,
    signals: Signals,
    /// The samples to learn from, broken at each gap.
    stretches: Runs,
    /// The samples in which a missing value was held.
    incomplete: Runs,
}

fn prepare(
    data: &TrainingData,
    textbook: bool,
    diagnostics: &mut Diagnostics,
) -> Result<Prepared, FitError> {
    let starts = || data.starts.iter().copied();
    let bounds = std::iter::once(0).chain(starts()).zip(starts().chain([data.rows()]));
    let mut stretches: Runs = bounds.map(|(start, end)| start..end).collect();
    let (scales, fences) = screen::scales(data, textbook);
    let mut signals = Signals::levels(data, &scales);
    if !textbook {
        screen::screen(
            data.channels,
            &mut signals,
            &fences,
            &mut stretches,
            &mut diagnostics.notes,
        );
    }
    let (channels, levels) = (data.channels, &signals);
    let kept = Survey { channels, scales: &scales, levels, stretches: &stretches, textbook }
        .run(diagnostics)?;
    let modelled = kept.iter().filter(|kept| kept.profile.is_modelled());
    let (indices, columns): (Vec<_>, Vec<_>) =
        modelled.map(|kept| (kept.index, (&kept.profile, kept.has_holes))).unzip();
    if indices.is_empty() {
        return Err(FitError::NoUsableChannel);
    }
    signals.narrow(&indices);
    let incomplete = signals.finish(&columns, &stretches);
    Ok(Prepared { kept, signals, stretches, incomplete })
}

impl Prepared {
    /// The lagged rows to fit. A held value breaks the relations among channels and so blunts
    /// the model; rows with one are left out if enough others remain.
    fn rows(&self, lags: usize, notes: &mut Vec<String>) -> Runs {
        const AMPLE_ROWS_A_COLUMN: usize = 50;
        let all = lagged(&self.stretches, lags);
        let complete = lagged(&without(&self.stretches, &self.incomplete), lags);
        let lost = count(&all) - count(&complete);
        let ample = AMPLE_ROWS_A_COLUMN * self.signals.width * (lags + 1);
        if lost == 0 {
            all
        } else if count(&complete) >= ample.min(count(&all) * 3 / 4).max(FEWEST_ROWS) {
            notes.push(format!("{lost} rows with a missing value were left out."));
            complete
        } else {
            notes.push(format!("In {lost} rows, a missing value was held from the sample before."));
            all
        }
    }

    fn fit(&self, runs: &Runs, lags: usize, options: &FitOptions) -> Result<Pca, FitError> {
        if count(runs) < FEWEST_ROWS {
            return Err(FitError::TooFewRows { rows: count(runs), needed: FEWEST_ROWS });
        }
        let modelled: Vec<_> = self.kept.iter().filter(|kept| kept.profile.is_modelled()).collect();
        Pca::fit(&self.signals, &modelled, runs, lags, options)
    }
}

/// A textbook fit scores no rows, so it looks for outliers only to drop them.
fn find_outliers(
    signals: &Signals,
    runs: &Runs,
    pca: &Pca,
    options: &FitOptions,
    notes: &mut Vec<String>,
) -> Outliers {
    if options.textbook && !options.drop_outliers {
        return Outliers::default();
    }
    if count(runs) < outliers::ROWS_A_COLUMN * pca.projection.columns() {
        notes.push("There are too few rows for each column to tell which are outlying.".into());
        return Outliers::default();
    }
    let mut seen = Series::default();
    if pca.unseen.is_none() {
        project_rows(signals, &pca.projection, runs, |it| seen.add(it, signals.width));
    }
    let found = outliers::find(runs, &pca.unseen.as_ref().unwrap_or(&seen).surprise, signals.width);
    let (rows, fate) = (count(&found.all), if options.drop_outliers { "left out" } else { "kept" });
    let percent = 100.0 * rows as f64 / count(runs) as f64;
    notes.push(format!(
        "{rows} rows ({percent:.1}%; chance alone gives 0.5%) are outlying, and were {fate}."
    ));
    found
}

fn describe(signals: &Signals, runs: &Runs, pca: &Pca, diagnostics: &mut Diagnostics) {
    let leading = |values: &[f64]| values.iter().copied().take(EIGENVALUES).collect();
    diagnostics.rows = count(runs);
    diagnostics.notes.insert(0, pca.note.clone());
    diagnostics.eigenvalues = leading(&pca.eigenvalues);
    diagnostics.total_variance = pca.eigenvalues.iter().sum();
    diagnostics.parallel_line = leading(&parallel_line(count(runs) as f64, pca.eigenvalues.len()));
    diagnostics.scatter = diagnostics::scatter(signals, &pca.projection, runs);
    if let Some(unseen) = &pca.unseen {
        diagnostics.unseen = diagnostics::unseen(runs, &unseen.t2, &unseen.spe);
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
