//! Two models' backtests of one history, side by side.

use itertools::Itertools;
use jiff::tz::TimeZone;

use super::{
    backtest::{EPISODES_PRINTED, course, figures, more},
    local,
};
use crate::{alarm::Kind, backtest::Backtest, names::count, past::Episode, time::Length};

pub struct Comparison {
    pub(super) conclusion: String,
    /// A figure's name and its two values. The first row has the models' names.
    pub(super) rows: Vec<[String; 3]>,
    /// A model's name, and the calls that only it makes.
    pub(super) only: Vec<(String, Vec<String>)>,
}

type Run<'a> = (&'a str, &'a Backtest);

impl Comparison {
    pub fn new(runs: [Run<'_>; 2], zone: &TimeZone) -> Self {
        let column = |(name, backtest): Run<'_>| {
            let first = backtest.episodes().map(|(_, episode)| episode.start).min();
            let first = first.map_or("-".into(), |first| local(first, zone));
            [vec![("", name.to_string()), ("first call", first)], figures(backtest)].concat()
        };
        let [left, right] = runs.map(column);
        let names = left.iter().chain(&right).map(|(name, _)| *name).unique();
        let row = |name: &str| {
            let value = |column: &[(&str, String)]| {
                column.iter().find(|it| it.0 == name).map_or("0".into(), |it| it.1.clone())
            };
            [name.into(), value(&left), value(&right)]
        };
        let only = [runs, [runs[1], runs[0]]]
            .map(|[own, other]| (own.0.into(), unmatched(own.1, other.1, zone)));
        let only = only.into_iter().filter(|(_, calls)| !calls.is_empty()).collect();
        Self { conclusion: conclusion(runs), rows: names.map(row).collect(), only }
    }

    pub fn text(&self) -> String {
        let width = self.rows.iter().map(|row| row[1].len()).max().unwrap_or(0);
        let mut lines = vec![format!("{}\n", self.conclusion)];
        lines.extend(
            self.rows
                .iter()
                .map(|[name, left, right]| format!("{name:30} {left:width$}   {right}")),
        );
        for (name, calls) in &self.only {
            lines.push(format!("\nOnly with {name}:"));
            lines.extend(calls.iter().map(|call| format!("  {}", call.trim_start())));
        }
        crate::names::text(&lines)
    }
}

fn conclusion(runs: [Run<'_>; 2]) -> String {
    let [(left, Some(ours)), (right, Some(theirs))] =
        runs.map(|(name, run)| (name, run.outcomes.as_ref()))
    else {
        let [left, right] = runs
            .map(|(name, run)| format!("{name} has {}", count(run.episodes().count(), "episode")));
        return format!(
            "{left}, and {right}. Which is better depends on which were real: --labels tells."
        );
    };
    let caught = ours.delays.len().cmp(&theirs.delays.len());
    let quiet = theirs.false_alarms.cmp(&ours.false_alarms);
    let order = caught.then(quiet).then(theirs.median_delay().cmp(&ours.median_delay()));
    let [(name, best), (_, other)] = if order.is_lt() {
        [(right, theirs), (left, ours)]
    } else {
        [(left, ours), (right, theirs)]
    };
    let figures = format!(
        "{} against {}, with {} against {}",
        count(best.delays.len(), "fault"),
        other.delays.len(),
        count(best.false_alarms, "false alarm"),
        other.false_alarms
    );
    match other.median_delay().zip(best.median_delay()) {
        _ if order.is_eq() => "On these labels the two are equally good.".into(),
        _ if caught.is_ne() && caught == quiet.reverse() => {
            format!("Neither is better in all: {name} detects {figures}.")
        }
        Some((late, early)) if caught.is_eq() && quiet.is_eq() => {
            format!("{name} is better: it detects as much, {} sooner.", Length(late - early))
        }
        _ => format!("{name} is better: it detects {figures}."),
    }
}

fn unmatched(own: &Backtest, other: &Backtest, zone: &TimeZone) -> Vec<String> {
    let overlaps = |a: &Episode, b: &Episode| {
        a.end.is_none_or(|end| end > b.start) && b.end.is_none_or(|end| end > a.start)
    };
    let unmatched = own.episodes().filter(|(track, episode)| {
        let theirs = other.tracks.binary_search_by_key(&&track.device, |it| &it.device);
        !theirs.is_ok_and(|at| {
            other.tracks[at].story.of(Kind::Condition).any(|it| overlaps(episode, it))
        })
    });
    let lines = unmatched.clone().take(EPISODES_PRINTED).map(|(track, episode)| {
        let (start, course) = (local(episode.start, zone), course(episode, track));
        format!("{start}  {} {course}: {}", track.device, episode.message())
    });
    lines.chain(more(unmatched.count(), EPISODES_PRINTED)).collect()
}
