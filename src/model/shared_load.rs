//! Tells channels that follow a common load from those that wander on their own.

use std::ops::Range;

use faer::Mat;

use super::components::Eigen;
use super::projection::LEAST_VARIANCE;
use super::runs::{count, split};
use super::signals::Signals;
use super::tally::Tally;
use super::{FitError, parallel};

/// Channels are compared by their means over this many parts of the record, or more. Sample by
/// sample, a channel's own noise would hide how closely it follows the load.
const PARTS: usize = 100;
const PARTS_A_CHANNEL: usize = 10;
/// The most that the others may leave of a follower's variance.
const LEFT_VARIANCE: f64 = 0.1;
/// Any two trends seem related, but what one leaves of the other is smoother than this.
const LEFT_SMOOTHNESS: f64 = 0.5;

/// Those of the `drifting` columns whose drift the rest of them explain.
pub(super) fn followers(
    levels: &Signals,
    stretches: &[Range<usize>],
    drifting: &[usize],
) -> Result<Vec<usize>, FitError> {
    if drifting.len() < 2 {
        return Ok(Vec::new());
    }
    let wanted = PARTS_A_CHANNEL * drifting.len();
    let parts = split(stretches, wanted.max(PARTS).min(count(stretches)));
    let means = parallel::map(parts, |part| {
        let tallies = Tally::of(levels, &part);
        let mean = |&column: &usize| (tallies[column].count > 0.0).then(|| tallies[column].mean());
        drifting.iter().map(mean).collect::<Option<Vec<f64>>>()
    });
    let means: Vec<_> = means.into_iter().flatten().collect();
    if 2 * means.len() < wanted {
        return Ok(Vec::new());
    }

    let mut scaled = Mat::from_fn(means.len(), drifting.len(), |part, column| means[part][column]);
    for column in 0..drifting.len() {
        centre_to_unit_length(scaled.col_as_slice_mut(column));
    }
    let precision = Eigen::of((scaled.transpose() * &scaled).as_ref())?
        .rebuilt(|value| value.max(LEAST_VARIANCE).recip());
    let pairs = means.len() - 1;
    let steps = (scaled.subrows(1, pairs) - scaled.subrows(0, pairs)) * &precision;
    let follows = |&column: &usize| {
        let weight = precision[(column, column)];
        let smoothness = 1.0 - steps.col(column).squared_norm_l2() / (2.0 * weight);
        weight.recip() <= LEFT_VARIANCE && smoothness <= LEFT_SMOOTHNESS
    };
    Ok((0..drifting.len()).filter(follows).map(|column| drifting[column]).collect())
}

fn centre_to_unit_length(values: &mut [f64]) {
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
    let length = squares.sqrt().max(f64::MIN_POSITIVE);
    values.iter_mut().for_each(|value| *value = (*value - mean) / length);
}
