//! From a regime's rows to each channel's regression on the others.

use faer::Mat;

use super::mixture::{Mixture, centred, columns, fewest_rows, fold, unit};
use crate::constants::REGIME_RIDGE;
use crate::expect::regimes::{Regime, Regimes};
use crate::maths::eigen::inverse;
use crate::maths::matrix::Matrix;

/// One regime's z-scored rows.
struct Local {
    weight: f64,
    mean: Vec<f64>,
    variances: Vec<f64>,
    /// Of each channel with each of the mixture's inputs.
    covariances: Mat<f64>,
}

/// The regimes of the rows outside a fold: on all inputs, and on the context alone.
pub(super) fn regimes(
    mixture: &Mixture,
    left_out: Option<usize>,
) -> Option<(Regimes, Option<Regimes>)> {
    let Mixture { rows, inputs, .. } = mixture;
    let left_out = left_out.map_or(0..0, |it| fold(rows.nrows(), it));
    // A lone regime has no other to fall back on, and is always tested on rows that it has not seen.
    let fewest = if mixture.shares.len() > 1 { fewest_rows(inputs.len()) } else { 0.0 };
    let local = |shares: &Vec<f64>| {
        let (weight, mean, offsets) = centred(rows.as_ref(), shares, left_out.clone(), fewest);
        let variances = offsets.col_iter().map(|column| column.squared_norm_l2()).collect();
        let covariances = offsets.transpose() * columns(offsets.as_ref(), inputs);
        Local { weight, mean, variances, covariances }
    };
    let locals: Vec<Local> = mixture.shares.iter().map(local).collect();
    let on = |inputs: &Vec<usize>| {
        let each = locals
            .iter()
            .zip(&mixture.states)
            .map(|(it, state)| it.regress(mixture, inputs, *state));
        Some(Regimes::new(inputs.clone(), &each.collect::<Option<Vec<_>>>()?))
    };
    Some((on(inputs)?, mixture.context.as_ref().and_then(on)))
}

impl Local {
    fn regress(&self, mixture: &Mixture, inputs: &[usize], state: Option<u8>) -> Option<Regime> {
        let places: Vec<usize> =
            inputs.iter().flat_map(|it| mixture.inputs.binary_search(it)).collect();
        let with_inputs = columns(self.covariances.as_ref(), &places);
        // With few rows for each input, close relations come about by chance.
        let chance = (inputs.len() as f64 / self.weight).powi(2) / 10.0;
        let ridge = |channel: usize| REGIME_RIDGE + chance * self.variances[channel];
        let among_inputs = Mat::from_fn(inputs.len(), inputs.len(), |i, j| {
            with_inputs[(inputs[i], j)] + if i == j { ridge(inputs[i]) } else { 0.0 }
        });
        let (precision, log_determinant) = inverse(among_inputs.as_ref())?;

        let mut slopes = &with_inputs * &precision;
        let left =
            |at: usize| self.variances[at] - slopes.row(at) * with_inputs.row(at).transpose();
        let mut variances: Vec<f64> =
            (0..self.mean.len()).map(|at| left(at).max(0.0) + ridge(at)).collect();
        for (i, &input) in inputs.iter().enumerate() {
            variances[input] = precision[(i, i)].recip();
            for j in 0..inputs.len() {
                slopes[(input, j)] =
                    if i == j { 0.0 } else { -precision[(i, j)] * variances[input] };
            }
        }

        let channels = mixture.channels;
        let unit = |at: usize| unit(&channels[at]);
        Some(Regime {
            means: (0..channels.len())
                .map(|at| channels[at].mean + unit(at) * self.mean[at] as f32)
                .collect(),
            slopes: Matrix::from_fn(channels.len(), inputs.len(), |at, j| {
                slopes[(at, j)] as f32 * unit(at) / unit(inputs[j])
            }),
            variances: (0..channels.len())
                .map(|at| variances[at] as f32 * unit(at).powi(2))
                .collect(),
            log_density: (self.weight.ln() - log_determinant / 2.0) as f32,
            state,
        })
    }
}
