//! Notices that a machine stood still during its training data.

use super::rows::History;
use crate::{
    fit::Lags,
    names::{count, figure},
    rows::{
        operation::{Operation, Phase},
        series::Series,
    },
    time::{Length, MINUTE, Micros},
};

const ROWS_LOOKED_AT: usize = 1000;
/// How many of its running deviations a channel must fall by.
const CLEAR_FALL: f64 = 8.0;

/// Advice that leaves fewer rows, or under half of those in which the machine runs, is not given.
const FEWEST_LEFT: usize = 100;

const RUN_WORDS: [&str; 6] = ["rpm", "speed", "running", "drehzahl", "vitesse", "velocidad"];

struct Fall {
    column: usize,
    /// Halfway down, and close to the bottom, where few faults take a running machine.
    middle: f64,
    threshold: f64,
    deviations: f64,
    /// Its name says that it tells whether the machine runs.
    is_named: bool,
    to_zero: bool,
    low: Vec<bool>,
}

/// A sentence that proposes a run condition, if the data shows stops and that would serve.
pub fn propose(history: &History<'_>, operation: &Operation, lags: Lags) -> Option<String> {
    let series = Some(history.series).filter(|_| operation.run_when.is_none())?;
    let stride = series.times.len().div_ceil(ROWS_LOOKED_AT).max(1);
    let candidates =
        (0..series.channels.len()).filter(|&column| !series.channels[column].kind.is_in_decibels());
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
        .filter(|channel| !channel.kind.is_in_decibels())
        .count()
        .div_ceil(5)
        .max(2);
    let best = falls.iter().filter(|fall| company(fall) >= enough).max_by(|a, b| {
        (a.is_named, a.to_zero)
            .cmp(&(b.is_named, b.to_zero))
            .then(a.deviations.total_cmp(&b.deviations))
    })?;
    let rows: Vec<usize> = (0..series.times.len()).collect();
    let is_stopped = |row: &usize| series.row(*row)[best.column] <= best.middle;
    let runs: Vec<&[usize]> = rows.split(is_stopped).filter(|run| !run.is_empty()).collect();
    let running: usize = runs.iter().map(|run| run.len()).sum();
    // Enough digits to keep it between the two levels.
    let digits = (best.threshold / (best.middle - best.threshold)).abs().log10().clamp(0.0, 12.0);
    let threshold = figure(best.threshold, digits as usize + 3);
    let condition = format!("{} > {threshold}", series.channels[best.column].name);
    let minutes =
        std::iter::successors(Some(settling_time(series, &runs) / MINUTE + 1), |minutes| {
            (*minutes > 0).then_some(minutes / 2)
        });
    let tried = |minutes: Micros| {
        let (run_when, settle) = (condition.parse().ok(), Length(minutes * MINUTE));
        let phases = history.phases(&Operation { run_when, settle, ..operation.clone() });
        let mut left = rows.clone();
        left.retain(|&row| matches!(phases[row], Phase::Running(_)));
        let left =
            history.lagged(&left, if let Lags::Count(lags) = lags { lags } else { 1 }).count();
        (left >= FEWEST_LEFT.max(running / 2) && left <= running).then_some((minutes, left))
    };
    let (minutes, left) = { minutes }.find_map(tried)?;
    Some(format!(
        "The machine seems to stand still in {}, which it has learned as normal. To watch it only \
         while it runs, train with --run-when \"{condition}\" --settle {minutes}m, which leaves {}. A \
         fault that brings that channel so low would then look like a stop.",
        count(rows.len() - running, "row"),
        count(left, "row"),
    ))
}

/// How long the channels take after a start to come within what they show later in a run.
fn settling_time(series: &Series, runs: &[&[usize]]) -> Micros {
    let later: Vec<usize> = runs.iter().flat_map(|run| &run[run.len() / 2..]).copied().collect();
    let steady = |column: usize| {
        let values = later
            .iter()
            .step_by(later.len().div_ceil(ROWS_LOOKED_AT))
            .map(|&row| series.row(row)[column]);
        let values = sorted(values);
        quantile(&values, 0.01).unwrap_or(f64::MIN)..=quantile(&values, 0.99).unwrap_or(f64::MAX)
    };
    let ranges: Vec<_> = (0..series.channels.len()).map(steady).collect();
    let settles = |run: &&[usize]| {
        let enters = |column: usize| {
            run.iter().find(|&&row| ranges[column].contains(&series.row(row)[column]))
        };
        (0..ranges.len())
            .filter_map(enters)
            .max()
            .map_or(0.0, |&row| (series.times[row] - series.times[run[0]]) as f64)
    };
    let times = sorted(runs.iter().filter(|run| run[0] > 0).map(settles));
    (1.5 * quantile(&times, 0.75).unwrap_or(0.0)) as Micros
}

fn sorted(values: impl Iterator<Item = f64>) -> Vec<f64> {
    let mut sorted: Vec<f64> = values.filter(|value| !value.is_nan()).collect();
    sorted.sort_unstable_by(f64::total_cmp);
    sorted
}

fn quantile(sorted: &[f64], share: f64) -> Option<f64> {
    sorted.get((sorted.len() as f64 * share) as usize).copied()
}

/// A channel's stretches far below its usual level, if it has any.
fn fall(series: &Series, column: usize, stride: usize) -> Option<Fall> {
    let values: Vec<f64> =
        (0..series.times.len()).step_by(stride).map(|row| series.row(row)[column]).collect();
    let sorted = sorted(values.iter().copied());
    let floor = quantile(&sorted, 0.005)?;
    let threshold = f64::midpoint(floor, quantile(&sorted, 0.9)?);
    let (stopped, running) = sorted.split_at(sorted.partition_point(|value| *value <= threshold));
    let (bottom, name) = (quantile(stopped, 0.75)?, series.channels[column].name.to_lowercase());
    let level = quantile(running, 0.5)?;
    let deviation = (quantile(running, 0.75)? - quantile(running, 0.25)?) / 1.35;
    let low: Vec<bool> = values.iter().map(|value| *value <= threshold).collect();
    let lasting = low.windows(2).filter(|pair| pair[0] && pair[1]).count();
    let deviations = (level - floor) / deviation;
    let in_stretches = lasting >= 4 && 2 * lasting >= low.iter().filter(|low| **low).count();
    (deviations >= CLEAR_FALL && in_stretches).then(|| Fall {
        column,
        middle: threshold,
        threshold: bottom + 0.1 * (level - bottom),
        deviations,
        is_named: RUN_WORDS.iter().any(|word| name.contains(word)),
        to_zero: floor.abs().max(bottom.abs()) < 0.005 * level,
        low,
    })
}
