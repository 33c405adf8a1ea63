//! Shares the training rows out among regimes: a mixture of Gaussians, with as many as pay on
//! held-out rows.

use std::{collections::BTreeSet, ops::Range};

use faer::{Mat, MatRef};

use super::FitOptions;
use crate::calibrate::FOLDS;
use crate::constants::{
    MOST_REGIMES, REGIME_GAIN, REGIME_RIDGE, REGIME_ROWS, ROWS_AN_INPUT, VOTE_FREEDOM,
};
use crate::expect::channel::{ChannelModel, Role};
use crate::maths::eigen::{Eigen, inverse};
use crate::maths::runs::{Runs, count};
use crate::maths::table::Table;

const SAMPLED_ROWS: usize = 8000;
/// The regimes of a wider model are told apart in its leading components.
const DIMENSIONS: usize = 16;
/// Multiplications for each row that regimes beyond the second may cost.
const WORK: usize = 1 << 15;

pub(super) struct Mixture<'a> {
    pub channels: &'a [ChannelModel],
    /// The channels that explain.
    pub inputs: Vec<usize>,
    /// Those of them that are context or set points, if any context was declared.
    pub context: Option<Vec<usize>>,
    /// Evenly spaced rows, z-scored.
    pub rows: Mat<f64>,
    /// Each regime's share in each of those rows.
    pub shares: Vec<Vec<f64>>,
    pub states: Vec<Option<u8>>,
}

struct Gaussian {
    weight: f64,
    mean: Vec<f64>,
    covariance: Mat<f64>,
}

impl<'a> Mixture<'a> {
    pub fn fit(
        levels: &Table,
        channels: &'a [ChannelModel],
        runs: &Runs,
        options: &FitOptions,
    ) -> Option<Self> {
        let explains =
            |&at: &usize| !channels[at].role.is_feature() && channels[at].deviation > 0.0;
        let inputs: Vec<usize> = (0..channels.len()).filter(explains).collect();
        let is_given = |&at: &usize| matches!(channels[at].role, Role::Context | Role::SetPoint);
        let context = (!options.context.is_empty())
            .then(|| inputs.iter().copied().filter(is_given).collect());

        let wanted =
            if options.textbook { 0 } else { SAMPLED_ROWS }.max(10 * inputs.len()).max(500);
        let (all, mut random) =
            (Vec::from_iter(runs.iter().cloned().flatten()), fastrand::Rng::with_seed(0));
        // One at random from each stride, so as not to fall in step with a machine's cycle.
        let strides = all.chunks(count(runs).div_ceil(wanted));
        let picked: Vec<&[f32]> =
            strides.map(|it| levels.sample(it[random.usize(..it.len())])).collect();
        let rows = Mat::from_fn(picked.len(), channels.len(), |row, at| {
            f64::from((picked[row][at] - channels[at].mean) / unit(&channels[at]))
        });

        let mut shares = vec![vec![1.0; rows.nrows()]];
        let mut states = vec![Some(0)];
        if !options.textbook && !inputs.is_empty() {
            let points = leading_components(columns(rows.as_ref(), &inputs))?;
            let most = (WORK / (inputs.len() * channels.len())).clamp(2, MOST_REGIMES);
            shares = choose(points.as_ref(), most, fewest_rows(inputs.len()))?;
            states = self::states(&gaussians(points.as_ref(), &shares, 0..0))?;
        }
        Some(Self { channels, inputs, context, rows, shares, states })
    }

    /// Each channel's deviation in the state where it is largest, in levels.
    pub fn deviations(&self) -> Vec<f32> {
        let mut deviations = vec![0f32; self.channels.len()];
        for state in BTreeSet::from_iter(self.states.iter().flatten()) {
            let own = self.shares.iter().zip(&self.states).filter(|it| *it.1 == Some(*state));
            let share = |row: usize| own.clone().map(|(shares, _)| shares[row]).sum();
            let shares: Vec<f64> = (0..self.rows.nrows()).map(share).collect();
            let offsets = centred(self.rows.as_ref(), &shares, 0..0, 0.0).2;
            for ((deviation, column), channel) in
                deviations.iter_mut().zip(offsets.col_iter()).zip(self.channels)
            {
                *deviation = deviation.max(column.norm_l2() as f32 * unit(channel));
            }
        }
        deviations
    }
}

/// What a channel is z-scored by.
pub(super) fn unit(channel: &ChannelModel) -> f32 {
    if channel.deviation > 0.0 { channel.deviation } else { channel.leeway }
}

pub(super) fn fewest_rows(inputs: usize) -> f64 {
    ROWS_AN_INPUT * (inputs + 1) as f64
}

pub(super) fn fold(rows: usize, fold: usize) -> Range<usize> {
    rows * fold / FOLDS..rows * (fold + 1) / FOLDS
}

pub(super) fn columns(rows: MatRef<f64>, columns: &[usize]) -> Mat<f64> {
    Mat::from_fn(rows.nrows(), columns.len(), |row, column| rows[(row, columns[column])])
}

/// A regime's rows outside `left_out`: their number, their mean, and each less that mean, scaled
/// so that their products add up to the covariance. The regime's own share stands in if it has
/// too few there, as when a machine stopped only once.
pub(super) fn centred(
    rows: MatRef<f64>,
    shares: &[f64],
    left_out: Range<usize>,
    fewest: f64,
) -> (f64, Vec<f64>, Mat<f64>) {
    const NEGLIGIBLE: f64 = 1e-4;
    let mut own: Vec<usize> = (0..shares.len()).filter(|&row| shares[row] > NEGLIGIBLE).collect();
    let outside = own.iter().filter(|row| !left_out.contains(row));
    if outside.map(|&row| shares[row]).sum::<f64>() >= fewest {
        own.retain(|row| !left_out.contains(row));
    }
    let weight = own.iter().map(|&row| shares[row]).sum::<f64>().max(NEGLIGIBLE);
    let mean_of = |at| own.iter().map(|&row| shares[row] * rows[(row, at)]).sum::<f64>() / weight;
    let mean: Vec<f64> = (0..rows.ncols()).map(mean_of).collect();
    let roots: Vec<f64> = own.iter().map(|&row| (shares[row] / weight).sqrt()).collect();
    let offsets =
        Mat::from_fn(own.len(), mean.len(), |i, at| roots[i] * (rows[(own[i], at)] - mean[at]));
    (weight, mean, offsets)
}

fn leading_components(points: Mat<f64>) -> Option<Mat<f64>> {
    if points.ncols() <= DIMENSIONS {
        return Some(points);
    }
    let eigen = Eigen::of((points.transpose() * &points).as_ref())?;
    Some(points * eigen.vectors.subcols(0, DIMENSIONS))
}

/// Doubles the regimes for as long as there are rows for them, and takes the best.
fn choose(points: MatRef<f64>, most: usize, fewest: f64) -> Option<Vec<Vec<f64>>> {
    let mut best = vec![vec![1.0; points.nrows()]];
    let (mut record, mut failures) = (held_out_fit(points, &best)?, 0);
    let counts = (1..=most.ilog2()).map(|doublings| 1 << doublings);
    let has_rows =
        |&count: &usize| REGIME_ROWS * fewest * (count * count) as f64 <= points.nrows() as f64;
    for count in counts.take_while(has_rows) {
        let shares = maximise(points, count, fewest)?;
        let fit = held_out_fit(points, &shares)?;
        failures += 1;
        if fit > record + REGIME_GAIN * f64::from(failures) {
            (best, record, failures) = (shares, fit, 0);
        } else if failures == 2 {
            break;
        }
    }
    Some(best)
}

/// The mean log-likelihood of each fold under the others' regimes, with the tails of the vote.
fn held_out_fit(points: MatRef<f64>, shares: &[Vec<f64>]) -> Option<f64> {
    let (freedom, mut total) = (f64::from(VOTE_FREEDOM), 0.0);
    let power = (freedom + points.ncols() as f64) / 2.0;
    for rows in (0..FOLDS).map(|it| fold(points.nrows(), it)) {
        let gaussians = gaussians(points, shares, rows.clone());
        let unseen = points.subrows(rows.start, rows.len());
        total += vote(unseen, &gaussians, |distance| -power * (distance / freedom).ln_1p())?.1;
    }
    Some(total / points.nrows() as f64)
}

/// Expectation-maximisation, from the clusters of k-means.
fn maximise(points: MatRef<f64>, count: usize, fewest: f64) -> Option<Vec<Vec<f64>>> {
    const MOST_ROUNDS: usize = 25;
    let (mut shares, mut before) = (clusters(points, count), f64::MIN);
    for _ in 0..MOST_ROUNDS {
        let mut gaussians = gaussians(points, &shares, 0..0);
        gaussians.retain(|gaussian| gaussian.weight >= fewest);
        let total;
        (shares, total) = vote(points, &gaussians, |distance| -distance / 2.0)?;
        if total - std::mem::replace(&mut before, total)
            < REGIME_GAIN / 10.0 * points.nrows() as f64
        {
            break;
        }
    }
    Some(shares)
}

/// k-means, seeded as Arthur and Vassilvitskii do.
fn clusters(points: MatRef<f64>, count: usize) -> Vec<Vec<f64>> {
    const ROUNDS: usize = 8;
    let (rows, mut random) = (points.nrows(), fastrand::Rng::with_seed(1));
    let mut nearest = vec![(f64::MAX, 0); rows];
    let approach = |nearest: &mut [(f64, usize)], cluster: usize, centre: &[f64]| {
        let mut distances = vec![0.0; rows];
        for (column, centre) in points.col_iter().zip(centre) {
            distances
                .iter_mut()
                .zip(column.iter())
                .for_each(|(sum, it)| *sum += (it - centre).powi(2));
        }
        let closer = nearest.iter_mut().zip(distances).filter(|(best, it)| *it < best.0);
        closer.for_each(|(best, distance)| *best = (distance, cluster));
    };
    let mut seed = random.usize(..rows);
    for cluster in 0..count {
        approach(&mut nearest, cluster, &Vec::from_iter(points.row(seed).iter().copied()));
        let mut left = random.f64() * nearest.iter().map(|it| it.0).sum::<f64>();
        seed = nearest
            .iter()
            .position(|it| {
                left -= it.0;
                left <= 0.0
            })
            .unwrap_or(0);
    }
    for _ in 0..ROUNDS {
        let mut sums = vec![(0.0, vec![0.0; points.ncols()]); count];
        for (row, &(_, cluster)) in nearest.iter().enumerate() {
            sums[cluster].0 += 1.0;
            sums[cluster].1.iter_mut().zip(points.row(row).iter()).for_each(|(sum, it)| *sum += it);
        }
        nearest.fill((f64::MAX, 0));
        for (cluster, (size, sum)) in sums.iter().enumerate().filter(|(_, it)| it.0 > 0.0) {
            approach(&mut nearest, cluster, &Vec::from_iter(sum.iter().map(|it| it / size)));
        }
    }
    (0..count)
        .map(|cluster| nearest.iter().map(|it| f64::from(it.1 == cluster)).collect())
        .collect()
}

fn gaussians(points: MatRef<f64>, shares: &[Vec<f64>], left_out: Range<usize>) -> Vec<Gaussian> {
    let gaussian = |shares: &Vec<f64>| {
        let (weight, mean, offsets) = centred(points, shares, left_out.clone(), 0.0);
        let mut covariance = offsets.transpose() * &offsets;
        (0..mean.len()).for_each(|at| covariance[(at, at)] += REGIME_RIDGE);
        Gaussian { weight, mean, covariance }
    };
    shares.iter().map(gaussian).collect()
}

/// Each regime's share in each point, and the points' log-likelihood. `tail` is the logarithm of
/// the density at a squared distance.
fn vote(
    points: MatRef<f64>,
    gaussians: &[Gaussian],
    tail: impl Fn(f64) -> f64,
) -> Option<(Vec<Vec<f64>>, f64)> {
    let (rows, weight) = (points.nrows(), gaussians.iter().map(|it| it.weight).sum::<f64>());
    let logarithms = |gaussian: &Gaussian| {
        let (precision, log_determinant) = inverse(gaussian.covariance.as_ref())?;
        let offsets =
            Mat::from_fn(rows, points.ncols(), |i, at| points[(i, at)] - gaussian.mean[at]);
        let (pulls, mut distances) = (&offsets * precision, vec![0.0; rows]);
        for at in 0..points.ncols() {
            let products = offsets.col_as_slice(at).iter().zip(pulls.col_as_slice(at));
            distances.iter_mut().zip(products).for_each(|(sum, (a, b))| *sum += a * b);
        }
        let peak = (gaussian.weight / weight).ln() - log_determinant / 2.0;
        Some(distances.into_iter().map(|distance| peak + tail(distance)).collect())
    };
    let mut shares: Vec<Vec<f64>> = gaussians.iter().map(logarithms).collect::<Option<_>>()?;
    let mut total = 0.0;
    for row in 0..rows {
        let most = shares.iter().map(|it| it[row]).fold(f64::MIN, f64::max);
        shares.iter_mut().for_each(|it| it[row] = (it[row] - most).max(-50.0).exp());
        let sum: f64 = shares.iter().map(|it| it[row]).sum();
        shares.iter_mut().for_each(|it| it[row] /= sum);
        total += most + sum.ln();
    }
    Some((shares, total))
}

/// Common regimes that touch make one state, such as running at any load. A rare one may be the
/// way from one state to another, and belongs to a state only if it touches no other.
fn states(gaussians: &[Gaussian]) -> Option<Vec<Option<u8>>> {
    const COMMON_SHARE: f64 = 0.05;
    const TOUCHING_DEVIATIONS: f64 = 5.0;
    let touch = |a: &Gaussian, b: &Gaussian| {
        let apart = Mat::from_fn(a.mean.len(), 1, |at, _| a.mean[at] - b.mean[at]);
        let (precision, _) = inverse((&a.covariance + &b.covariance).as_ref())?;
        Some((apart.transpose() * precision * &apart)[(0, 0)] < TOUCHING_DEVIATIONS.powi(2))
    };
    let weight: f64 = gaussians.iter().map(|it| it.weight).sum();
    let is_common = |at: usize| gaussians[at].weight >= COMMON_SHARE * weight;
    let mut states: Vec<_> =
        (0..gaussians.len()).map(|at| is_common(at).then_some(at as u8)).collect();
    let mut neighbours = Vec::new();
    for (at, own) in gaussians.iter().enumerate() {
        let touches: Vec<bool> =
            gaussians.iter().map(|it| touch(own, it)).collect::<Option<_>>()?;
        neighbours
            .push(Vec::from_iter((0..touches.len()).filter(|&it| touches[it] && is_common(it))));
        for &other in neighbours[at].iter().filter(|_| is_common(at)) {
            let (from, to) = (states[other], states[at]);
            states.iter_mut().filter(|state| **state == from).for_each(|state| *state = to);
        }
    }
    let state = |around: &Vec<usize>| {
        states[*around.first()?]
            .filter(|_| around.iter().all(|&it| states[it] == states[around[0]]))
    };
    Some(neighbours.iter().map(state).collect())
}
