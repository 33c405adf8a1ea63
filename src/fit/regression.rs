//! From a regime's rows to each channel's regression on the others.

use std::ops::Range;

use faer::Mat;

use super::mixture::{Mixture, centred, columns, fewest_rows, fold, unit};
use crate::constants::REGIME_RIDGE;
use crate::expect::Expectation;
use crate::expect::channel::ChannelModel;
use crate::expect::regimes::{Regime, Regimes};
use crate::maths::eigen::inverse;
use crate::maths::matrix::Matrix;

/// One regime's z-scored rows.
#[derive(Clone)]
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
    let local = |shares: &Vec<f64>| Local::of(rows, shares, inputs, left_out.clone(), fewest);
    let locals: Vec<Local> = mixture.shares.iter().map(local).collect();
    let on = |inputs: &Vec<usize>| {
        let each = locals
            .iter()
            .zip(&mixture.states)
            .map(|(it, state)| it.regress((mixture.channels, &mixture.inputs), inputs, *state));
        Some(Regimes::new(inputs.clone(), &each.collect::<Option<Vec<_>>>()?))
    };
    Some((on(inputs)?, mixture.context.as_ref().and_then(on)))
}

/// A regime on all inputs, and on the context alone.
pub(crate) type Pair = (Regime, Option<Regime>);

/// A copy of a regime at the mean of these rows of levels. It follows their relations as far as
/// there are rows to show them.
pub(crate) fn moved_regime(
    expectation: &Expectation,
    number: usize,
    rows: &[Vec<f32>],
) -> Option<Pair> {
    let (channels, inputs) = (&expectation.channels, expectation.regimes.inputs());
    let rows = Mat::from_fn(rows.len(), channels.len(), |row, at| {
        f64::from((rows[row][at] - channels[at].mean) / unit(&channels[at]))
    });
    let new = Local::of(&rows, &vec![1.0; rows.nrows()], inputs, 0..0, 0.0);
    let weight = new.weight + fewest_rows(inputs.len());
    let blend = |old: &mut f64, towards: f64| *old += new.weight / weight * (towards - *old);
    changed_regime(expectation, number, weight, |local| {
        local.mean.clone_from(&new.mean);
        local.variances.iter_mut().zip(&new.variances).for_each(|(old, new)| blend(old, *new));
        faer::zip!(&mut local.covariances, &new.covariances)
            .for_each(|faer::unzip!(old, new)| blend(old, *new));
    })
}

/// A regime whose channels have so much more variance of their own, in levels.
pub(crate) fn noisier_regime(
    expectation: &Expectation,
    number: usize,
    noise: &[f32],
) -> Option<Pair> {
    changed_regime(expectation, number, f64::from(u32::MAX), |local| {
        let noise = |at: usize| f64::from(noise[at] / unit(&expectation.channels[at]).powi(2));
        local.variances.iter_mut().enumerate().for_each(|(at, variance)| *variance += noise(at));
        for (column, &input) in expectation.regimes.inputs().iter().enumerate() {
            local.covariances[(input, column)] += noise(input);
        }
    })
}

/// It rests on `weight` rows, and keeps its share in the vote.
fn changed_regime(
    Expectation { channels, regimes, by_context, .. }: &Expectation,
    number: usize,
    weight: f64,
    change: impl Fn(&mut Local),
) -> Option<Pair> {
    let (inputs, width) = (regimes.inputs(), channels.len());
    let old = Local { weight, ..Local::behind(&regimes.regime(number, width), channels, inputs)? };
    let mut new = old.clone();
    change(&mut new);
    let on = |regimes: &Regimes| {
        let Regime { log_density, state, .. } = regimes.regime(number, width);
        let [old, new] =
            [&old, &new].map(|it| it.regress((channels, inputs), regimes.inputs(), state));
        let (old, new) = (old?, new?);
        Some(Regime { log_density: log_density + new.log_density - old.log_density, ..new })
    };
    Some((on(regimes)?, by_context.as_ref().map_or(Some(None), |it| on(it).map(Some))?))
}

impl Local {
    fn of(
        rows: &Mat<f64>,
        shares: &[f64],
        inputs: &[usize],
        left_out: Range<usize>,
        fewest: f64,
    ) -> Self {
        let (weight, mean, offsets) = centred(rows.as_ref(), shares, left_out, fewest);
        let variances = offsets.col_iter().map(|column| column.squared_norm_l2()).collect();
        let covariances = offsets.transpose() * columns(offsets.as_ref(), inputs);
        Self { weight, mean, variances, covariances }
    }

    /// The way back from a regime's regressions.
    fn behind(regime: &Regime, channels: &[ChannelModel], inputs: &[usize]) -> Option<Self> {
        let unit = |at: usize| f64::from(unit(&channels[at]));
        let left = |at: usize| f64::from(regime.variances[at]) / unit(at).powi(2);
        let slopes = Mat::from_fn(channels.len(), inputs.len(), |at, j| {
            f64::from(regime.slopes.column(j)[at]) * unit(inputs[j]) / unit(at)
        });
        let precision = Mat::from_fn(inputs.len(), inputs.len(), |i, j| {
            (f64::from(i == j) - slopes[(inputs[i], j)]) / left(inputs[i])
        });
        let among_inputs = inverse(precision.as_ref())?.0;
        let mut covariances = &slopes * &among_inputs;
        let explained = |at: usize| covariances.row(at) * slopes.row(at).transpose();
        let variances = (0..channels.len()).map(|at| left(at) + explained(at)).collect();
        for (i, &input) in inputs.iter().enumerate() {
            covariances.row_mut(input).copy_from(among_inputs.row(i));
        }
        let mean = |at: usize| f64::from(regime.means[at] - channels[at].mean) / unit(at);
        Some(Self {
            weight: 0.0,
            mean: (0..channels.len()).map(mean).collect(),
            variances,
            covariances,
        })
    }

    /// On `inputs`, which are some of `all_inputs`.
    fn regress(
        &self,
        (channels, all_inputs): (&[ChannelModel], &[usize]),
        inputs: &[usize],
        state: Option<u8>,
    ) -> Option<Regime> {
        let places: Vec<usize> =
            inputs.iter().flat_map(|it| all_inputs.binary_search(it)).collect();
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
