//! The PCA of a set of lagged rows, with its limits.

use std::ops::Range;

use faer::Mat;

use super::calibrate::{Series, calibrate};
use super::components::{self, Eigen, never_rising};
use super::limits::{LOAD_REACH, Limits};
use super::matrix::Matrix;
use super::moments::Moments;
use super::projection::{LEAST_VARIANCE, Projection};
use super::runs::split;
use super::signals::Signals;
use super::survey::Kept;
use super::{FitError, FitOptions, parallel};

const FOLDS: usize = 5;

pub(super) struct Pca {
    pub projection: Projection,
    pub relations: Matrix,
    pub limits: Limits,
    pub eigenvalues: Vec<f64>,
    /// Among the channels of one sample.
    pub correlation: Mat<f64>,
    pub fold_means: Vec<Vec<f64>>,
    /// The statistics of each row when it was left out; `None` for a textbook model.
    pub unseen: Option<Series>,
    /// How the components were chosen.
    pub note: String,
}

/// The components of the rows outside one fold.
struct Refit {
    means: Vec<f64>,
    eigen: Eigen,
    /// What each component varies by inside the fold.
    unseen_variances: Vec<f64>,
}

impl Pca {
    /// `channels` are those of the signals, in order.
    pub fn fit(
        signals: &Signals,
        channels: &[&Kept],
        runs: &[Range<usize>],
        lags: usize,
        options: &FitOptions,
    ) -> Result<Self, FitError> {
        let width = signals.width;
        let folds = split(runs, FOLDS);
        let mut parts = Moments::of_each(signals, &folds, lags);
        let mut whole =
            parts[1..].iter().fold(parts[0].clone(), |sum, part| sum.combined(1.0, part));
        let correlation = whole.covariance(&whole.means()[..width], &whole.scales()[..width]);
        let noises: Vec<_> = channels.iter().map(|it| it.profile.assumed_noise()).collect();
        parts.iter_mut().chain([&mut whole]).for_each(|moments| moments.blur(&noises));
        // Every fold is scaled as the whole is: a channel may be constant in the rest.
        let scales = whole.scales();
        let left_out = parts.iter().filter(|_| !options.textbook).map(Some);
        let refits = parallel::map(std::iter::once(None).chain(left_out), |part| {
            let rest = part.map_or_else(|| whole.clone(), |it| whole.clone().combined(-1.0, it));
            let means = rest.means();
            let eigen = Eigen::of(rest.covariance(&means, &scales).as_ref())?;
            let unseen = part.map(|part| eigen.variances_in(&part.covariance(&means, &scales)));
            Ok(Refit { means, eigen, unseen_variances: unseen.unwrap_or_default() })
        });
        let refits = refits.into_iter().collect::<Result<Vec<_>, FitError>>()?;
        let Refit { means, eigen, .. } = &refits[0];
        let (kept, note) = components::choose(options.components, &eigen.values, whole.count)?;

        let fold_means: Vec<_> = parts.iter().map(Moments::means).collect();
        let load_shares = load_shares(&refits[0], &scales, &fold_means, channels, kept);
        let mut variances = variances(&eigen.values, kept, &refits[1..]);
        // Where the load stands is no evidence, so the prediction must not pull it to its mean.
        for (variance, share) in variances.iter_mut().zip(&load_shares) {
            *variance *= 1.0 + (LOAD_REACH * share).powi(2);
        }
        let projections = parallel::map(&refits, |Refit { means, eigen, .. }| {
            Projection::new((means, &scales), eigen, &variances, kept, width)
        });
        let mut projections = projections.into_iter().collect::<Result<Vec<_>, _>>()?;
        let projection = projections.remove(0);
        let (limits, unseen) = if options.textbook {
            (Limits::textbook(&eigen.values, kept, whole.count), None)
        } else {
            let load_share = load_shares.iter().copied().fold(0.0, f64::max);
            let (limits, unseen) = calibrate(signals, &folds, &projections, load_share);
            (limits, Some(unseen))
        };

        let newest = eigen.vectors.subrows(0, width);
        let weighted = Mat::from_fn(width, means.len(), |i, j| newest[(i, j)] * variances[j]);
        let relations = Eigen::of((weighted * newest.transpose()).as_ref())?
            .rebuilt(|value| value.max(LEAST_VARIANCE).recip());
        Ok(Self {
            projection,
            relations: Matrix::rounded(relations.as_ref()),
            limits,
            eigenvalues: eigen.values.clone(),
            correlation,
            fold_means,
            unseen,
            note,
        })
    }
}

/// What each component will vary by on new data. Eigenvalues overstate that for the first
/// components and understate it for the last, so it is measured on the folds. Without folds,
/// the components that are not kept share their variance equally.
fn variances(eigenvalues: &[f64], kept: usize, refits: &[Refit]) -> Vec<f64> {
    let mut variances = eigenvalues.to_vec();
    if refits.is_empty() {
        let rest = &mut variances[kept..];
        rest.fill(rest.iter().sum::<f64>() / rest.len() as f64);
        return variances;
    }
    for (component, variance) in variances.iter_mut().enumerate() {
        let unseen = refits.iter().map(|refit| refit.unseen_variances[component]);
        *variance = unseen.sum::<f64>() / refits.len() as f64;
    }
    never_rising(&variances)
}

/// The share of each kept component's variance that a load puts between the folds.
fn load_shares(
    Refit { means, eigen, .. }: &Refit,
    scales: &[f64],
    fold_means: &[Vec<f64>],
    channels: &[&Kept],
    kept: usize,
) -> Vec<f64> {
    let loads = Mat::from_fn(fold_means.len(), means.len(), |fold, column| {
        let follows_load = channels[column % channels.len()].follows_load;
        if follows_load { (fold_means[fold][column] - means[column]) * scales[column] } else { 0.0 }
    });
    let scores = loads * eigen.vectors.subcols(0, kept);
    let share = |component: usize| {
        let variance = scores.col(component).squared_norm_l2() / fold_means.len() as f64;
        variance / eigen.values[component].max(LEAST_VARIANCE)
    };
    (0..kept).map(share).collect()
}
