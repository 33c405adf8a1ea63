//! Fitting a model to healthy data.

use super::calibrate::calibrate;
use super::components::{self, Eigen, never_rising, parallel_line};
use super::diagnostics::{self, Diagnostics, EIGENVALUES};
use super::limits::Limits;
use super::moments::Moments;
use super::projection::Projection;
use super::signals::{Signals, count, split};
use super::survey::survey;
use super::{
    FitError, FitOptions, Lags, MAX_CHANNELS, MAX_COLUMNS, MAX_LAGS, Model, TrainingData, parallel,
};

const FOLDS: usize = 5;
const FEWEST_ROWS: usize = 30;

/// Fits a model. The same input gives the same model.
pub fn fit(data: &TrainingData, options: &FitOptions) -> Result<Model, FitError> {
    let lags = match options.lags {
        Lags::Count(lags) => lags,
        Lags::Auto => 2,
    };
    check(data, lags)?;
    let survey = survey(data, options.textbook);
    let modelled = survey.kept.iter().filter(|(_, profile)| profile.is_modelled());
    let names: Vec<_> = modelled.map(|(index, _)| data.channels[*index].name.as_str()).collect();
    if names.is_empty() {
        return Err(FitError::NoUsableChannel);
    }
    let signals = Signals::new(data, &survey.kept);
    let (runs, width) = (signals.runs(lags), signals.width);
    if count(&runs) < FEWEST_ROWS {
        return Err(FitError::TooFewRows { rows: count(&runs), needed: FEWEST_ROWS });
    }
    let folds = split(&runs, FOLDS);
    let parts = parallel::map(&folds, |runs| Moments::of(&signals, runs, lags));
    let whole = parts[1..].iter().fold(parts[0].clone(), |sum, part| sum.combined(1.0, part));
    let (means, scales) = (whole.means(), whole.scales());
    let correlation = whole.covariance(&means, &scales);
    let eigen = Eigen::of(correlation.as_ref())?;
    let (kept, note) = components::choose(options.components, &eigen.values, whole.count)?;
    let leading = |values: &[f64]| values.iter().copied().take(EIGENVALUES).collect();
    let mut diagnostics = Diagnostics {
        rows: count(&runs),
        set_aside: survey.set_aside,
        treated: survey.treated,
        notes: vec![note],
        eigenvalues: leading(&eigen.values),
        total_variance: eigen.values.iter().sum(),
        parallel_line: leading(&parallel_line(whole.count, means.len())),
        duplicates: diagnostics::duplicates(&names, &correlation),
        ..Diagnostics::default()
    };

    let mut variances = eigen.values.clone();
    let limits = if options.textbook {
        let left_out = &mut variances[kept..];
        left_out.fill(left_out.iter().sum::<f64>() / left_out.len() as f64);
        Limits::textbook(&eigen.values, kept, whole.count)
    } else {
        let fitted = parallel::map(&parts, |part| {
            let rest = whole.clone().combined(-1.0, part);
            let means = rest.means();
            let eigen = Eigen::of(rest.covariance(&means, &scales).as_ref())?;
            let unseen = eigen.variances_in(&part.covariance(&means, &scales));
            Ok((means, eigen, unseen))
        });
        let fitted = fitted.into_iter().collect::<Result<Vec<_>, FitError>>()?;
        let mean = |i: usize| fitted.iter().map(|fold| fold.2[i]).sum::<f64>() / FOLDS as f64;
        variances = never_rising(&(0..means.len()).map(mean).collect::<Vec<_>>());
        let projections = parallel::map(&fitted, |(means, eigen, _)| {
            Projection::new((means, &scales), eigen, &variances, kept, width)
        });
        let projections = projections.into_iter().collect::<Result<Vec<_>, _>>()?;
        let (limits, series) = calibrate(&signals, &folds, &projections);
        diagnostics.unseen = diagnostics::unseen(&runs, &series[0], &series[1]);
        limits
    };
    let projection = Projection::new((&means, &scales), &eigen, &variances, kept, width)?;
    diagnostics.scatter = diagnostics::scatter(&signals, &projection, &runs);
    let (channels, profiles) = (survey.kept.into_iter())
        .map(|(index, profile)| (data.channels[index].clone(), profile))
        .unzip();
    let period_seconds = data.period_seconds;
    let model = Model { channels, lags, period_seconds, profiles, projection, limits, diagnostics };
    model.validate().map_err(|_| FitError::Numerical)?;
    Ok(model)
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
