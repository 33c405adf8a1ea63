//! Notices that a machine stood still during its training data.

use crate::{
    model::ChannelKind,
    names::{count, figure},
    signal::series::Series,
};

const ROWS_LOOKED_AT: usize = 1000;
/// How many of its running deviations a channel must fall by.
const CLEAR_FALL: f64 = 8.0;

struct Fall {
    column: usize,
    threshold: f64,
    deviations: f64,
    to_zero: bool,
    low: Vec<bool>,
}

/// A sentence that proposes a run condition, if the data shows stops.
pub fn propose(series: &Series) -> Option<String> {
    let stride = series.times.len().div_ceil(ROWS_LOOKED_AT).max(1);
    let candidates = (0..series.channels.len())
        .filter(|&column| series.channels[column].kind != ChannelKind::Band);
    let falls: Vec<Fall> = candidates.filter_map(|column| fall(series, column, stride)).collect();
    // One valve that closes is not a stop: a good part of the machine must fall with it.
    let company = |fall: &Fall| {
        let lows = fall.low.iter().filter(|low| **low).count();
        let with = |other: &&Fall| {
            2 * fall.low.iter().zip(&other.low).filter(|(a, b)| a != b).count() < lows
        };
        falls.iter().filter(with).count()
    };
    let enough = series
        .channels
        .iter()
        .filter(|channel| channel.kind != ChannelKind::Band)
        .count()
        .div_ceil(5)
        .max(2);
    let best = falls
        .iter()
        .filter(|fall| company(fall) >= enough)
        .max_by(|a, b| a.to_zero.cmp(&b.to_zero).then(a.deviations.total_cmp(&b.deviations)))?;
    let stopped = (0..series.times.len())
        .filter(|&row| series.row(row)[best.column] <= best.threshold)
        .count();
    Some(format!(
        "The machine seems to stand still in {}, which the model would learn as normal. Train again with \
         --run-when \"{} > {}\" --settle 1m (or as long as it takes to come up).",
        count(stopped, "row"),
        series.channels[best.column].name,
        figure(best.threshold, 3)
    ))
}

/// A channel's stretches far below its usual level, if it has any.
fn fall(series: &Series, column: usize, stride: usize) -> Option<Fall> {
    let values: Vec<f64> =
        (0..series.times.len()).step_by(stride).map(|row| series.row(row)[column]).collect();
    let mut sorted: Vec<f64> = values.iter().copied().filter(|value| !value.is_nan()).collect();
    sorted.sort_unstable_by(f64::total_cmp);
    let quantile =
        |sorted: &[f64], share: f64| sorted.get((sorted.len() as f64 * share) as usize).copied();
    let floor = quantile(&sorted, 0.005)?;
    let threshold = f64::midpoint(floor, quantile(&sorted, 0.9)?);
    let running = &sorted[sorted.partition_point(|value| *value <= threshold)..];
    let level = quantile(running, 0.5)?;
    let deviation = (quantile(running, 0.75)? - quantile(running, 0.25)?) / 1.35;
    let low: Vec<bool> = values.iter().map(|value| *value <= threshold).collect();
    let lasting = low.windows(2).filter(|pair| pair[0] && pair[1]).count();
    let deviations = (level - floor) / deviation;
    let in_stretches = lasting >= 4 && 2 * lasting >= low.iter().filter(|low| **low).count();
    (deviations >= CLEAR_FALL && in_stretches).then(|| Fall {
        column,
        threshold,
        deviations,
        to_zero: floor.abs() < 0.1 * level,
        low,
    })
}
