//! The dynamic PCA of a set of lagged rows, and of that set less each fold.

use faer::Mat;
use rayon::prelude::*;

use super::components::{self, never_rising};
use super::moments::Moments;
use super::{FitError, FitOptions};
use crate::constants::WANDER_NOISE;
use crate::expect::channel::{ChannelModel, Role};
use crate::expect::factors::Factors;
use crate::expect::projection::Projection;
use crate::maths::eigen::{Eigen, inverse, leading_rows_of_inverse};
use crate::maths::matrix::Matrix;

/// No component is trusted to be quieter than this: it is near the rounding of the sums.
const LEAST_VARIANCE: f64 = 1e-5;

pub(super) struct Pca {
    /// Of all the rows, and then, unless it is a textbook model, without each fold in turn.
    pub projections: Vec<Projection>,
    /// One for each column that is not constant.
    pub eigenvalues: Vec<f64>,
    /// Among the channels of one sample.
    pub correlation: Mat<f64>,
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
    /// `parts` are the moments of each fold.
    pub fn fit(
        mut parts: Vec<Moments>,
        channels: &[ChannelModel],
        options: &FitOptions,
    ) -> Result<Self, FitError> {
        let width = channels.len();
        let mut whole =
            parts[1..].iter().fold(parts[0].clone(), |sum, part| sum.combined(1.0, part));
        let correlation = whole.covariance(&whole.means()[..width], &whole.scales()[..width]);
        let noise =
            |it: &ChannelModel| it.slew.map_or(0.0, |_| WANDER_NOISE * f64::from(it.deviation));
        let noises: Vec<_> = channels.iter().map(noise).collect();
        parts.iter_mut().chain([&mut whole]).for_each(|moments| moments.blur(&noises));
        // Every fold is scaled as the whole is: a channel may be constant in the rest.
        let scales = whole.scales();
        let left_out = parts.iter().filter(|_| !options.textbook).map(Some);
        let left_out: Vec<_> = std::iter::once(None).chain(left_out).collect();
        let refits = left_out.par_iter().map(|part| {
            let rest = part.map_or_else(|| whole.clone(), |it| whole.clone().combined(-1.0, it));
            let means = rest.means();
            let eigen = Eigen::of(rest.covariance(&means, &scales).as_ref())?;
            let unseen = part.map(|part| eigen.variances_in(&part.covariance(&means, &scales)));
            Some(Refit { means, eigen, unseen_variances: unseen.unwrap_or_default() })
        });
        let refits: Vec<_> = refits.collect::<Option<_>>().ok_or(FitError::Numerical)?;

        let varying = scales.iter().filter(|scale| **scale > 0.0).count();
        let eigenvalues = refits[0].eigen.values[..varying].to_vec();
        if eigenvalues.is_empty() {
            return Err(FitError::NoUsableChannel);
        }
        let (kept, note) = components::choose(options.components, &eigenvalues, whole.count)?;
        let variances = variances(&refits[0].eigen.values, kept, &refits[1..]);
        let projections = refits
            .par_iter()
            .map(|it| it.projection(&scales, &variances, kept, (channels, options.textbook)));
        let projections = projections.collect::<Option<_>>().ok_or(FitError::Numerical)?;
        Ok(Self { projections, eigenvalues, correlation, note })
    }
}

impl Refit {
    /// `variances` is what each component, kept or not, is expected to vary by on new data.
    fn projection(
        &self,
        scales: &[f64],
        variances: &[f64],
        kept: usize,
        (channels, is_textbook): (&[ChannelModel], bool),
    ) -> Option<Projection> {
        let (width, Eigen { values, vectors }) = (channels.len(), &self.eigen);
        let weighted = Mat::from_fn(scales.len(), scales.len(), |column, component| {
            vectors[(column, component)] * variances[component].max(LEAST_VARIANCE)
        });
        let covariance = weighted * vectors.transpose();
        let within_sample = inverse(covariance.submatrix(0, 0, width, width))?;
        let (whitener, groups) = whitener(&covariance, channels)?;
        let factors =
            (!is_textbook).then(|| Factors::of(whitener.as_ref(), &covariance, &groups)).flatten();
        let rounded = |values: &[f64]| values.iter().map(|&value| value as f32).collect();
        Some(Projection {
            means: rounded(&self.means),
            scales: rounded(scales),
            loadings: Matrix::rounded(vectors.subcols(0, kept)),
            eigenvalues: values[..kept].iter().map(|it| it.max(LEAST_VARIANCE) as f32).collect(),
            whitener: factors
                .as_ref()
                .map_or_else(|| Matrix::rounded(whitener.as_ref()), Factors::product),
            factors,
            precisions: (0..width).map(|at| within_sample.0[(at, at)] as f32).collect(),
        })
    }
}

/// Causes come before effects. The measured channels are predicted from their past and from the
/// context and set points, present included. Waveform features are predicted from all of those and
/// their own past, so that a worn bearing is not taken for a wrong speed. Also gives those two
/// groups of channels.
fn whitener(
    covariance: &Mat<f64>,
    channels: &[ChannelModel],
) -> Option<(Mat<f64>, Vec<Vec<usize>>)> {
    let (width, columns) = (channels.len(), covariance.ncols());
    let (mut whitener, mut groups) = (Mat::zeros(width, columns), Vec::new());
    for features in [false, true] {
        let role = |column: usize| channels[column % width].role;
        let is_own = |&column: &usize| {
            column < width
                && if features { role(column).is_feature() } else { role(column) == Role::Measured }
        };
        let seen = (0..columns).filter(|&column| features || !role(column).is_feature());
        let (own, others): (Vec<usize>, Vec<usize>) = seen.partition(is_own);
        if own.is_empty() {
            continue;
        }
        let order = [&own[..], &others].concat();
        let part = Mat::from_fn(order.len(), order.len(), |i, j| covariance[(order[i], order[j])]);
        // Its own rows of the inverse covariance. Their first block is the inverse covariance of
        // the prediction's error.
        let precision = leading_rows_of_inverse(part.as_ref(), own.len())?;
        let error = Eigen::of(precision.subcols(0, own.len()))?;
        let rows = error.rebuilt(|value| value.sqrt().recip()) * precision;
        for (j, &column) in order.iter().enumerate() {
            own.iter().enumerate().for_each(|(i, &row)| whitener[(row, column)] = rows[(i, j)]);
        }
        groups.push(own);
    }
    Some((whitener, groups))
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
