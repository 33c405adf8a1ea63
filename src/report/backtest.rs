//! A backtest in words.

use std::cmp::Reverse;

use jiff::tz::TimeZone;

use super::{local, percent, zone_name};
use crate::{
    alarm::{Change, Kind},
    backtest::{Backtest, Track},
    names::{count, figure, natural_order},
    past::Episode,
    time::{DAY, Length},
};

pub(super) const EPISODES_PRINTED: usize = 20;
const OUTAGES_PRINTED: usize = 5;
pub(super) const DEVICES_SHOWN: usize = 50;

fn lasted(episode: &Episode, track: &Track) -> String {
    match episode.end {
        Some(end) => format!("for {}", Length(end - episode.start)),
        None => format!("for the last {}", Length((track.last - episode.start).max(0))),
    }
}

pub(super) fn course(episode: &Episode, track: &Track) -> String {
    let severity = match episode.alarm.map(|alarm| alarm - episode.start) {
        Some(wait @ 1..) => format!("a warning, and after {} an alarm", Length(wait)),
        Some(_) => "alarm".into(),
        None => "warning".into(),
    };
    format!("{} ({severity})", lasted(episode, track))
}

pub(super) fn more(all: usize, shown: usize) -> Option<String> {
    (all > shown).then(|| format!("  and {} more; --events lists all", all - shown))
}

/// The class and the words of a device's badge, and its worst episode.
pub(super) fn headline(track: &Track, zone: &TimeZone) -> (&'static str, String, String) {
    let conditions = || track.story.of(Kind::Condition);
    let alarms = || conditions().filter(|it| it.alarm.is_some());
    let (class, mark, noun, episodes): (_, _, _, Vec<&Episode>) = match () {
        () if alarms().next().is_some() => ("alarm", "■", "alarm", alarms().collect()),
        () if conditions().next().is_some() => ("warning", "▲", "warning", conditions().collect()),
        () => ("data", "◆", "data fault", track.story.of(Kind::Data).collect()),
    };
    match episodes.first() {
        Some(first) => {
            let told = format!("{}: {}", local(first.start, zone), first.message());
            (class, format!("{mark} {}", count(episodes.len(), noun)), told)
        }
        None => ("", "quiet".into(), String::new()),
    }
}

pub(super) fn extent(track: &Track, zone: &TimeZone) -> String {
    let samples = count(track.samples as usize, "sample");
    format!(
        "{samples} from {} to {}, {} scored",
        local(track.first, zone),
        local(track.last, zone),
        track.scored
    )
}

/// The figures that sum a backtest up, each with its name.
pub(super) fn figures(backtest: &Backtest) -> Vec<(&'static str, String)> {
    let total = |part: fn(&Track) -> u64| backtest.tracks.iter().map(part).sum::<u64>();
    let episodes = backtest.episodes().count();
    let alarms = backtest.episodes().filter(|(_, episode)| episode.alarm.is_some()).count();
    let days = total(|track| track.watched as u64) as f64 / DAY as f64;
    let flagged = total(|track| track.flagged) as f64 / total(|track| track.samples) as f64;
    let mut figures = vec![
        ("alarms", alarms.to_string()),
        ("warnings that stayed warnings", (episodes - alarms).to_string()),
        (
            "both, per machine and day",
            if days > 0.0 { figure(episodes as f64 / days, 2) } else { "-".into() },
        ),
        ("samples flagged", percent(flagged)),
        ("data alarms", total(|track| track.story.of(Kind::Data).count() as u64).to_string()),
    ];
    if let accepted @ 1.. = total(|track| track.story.models.len() as u64) {
        figures.push(("states accepted", accepted.to_string()));
    }
    if let Some(outcomes) = &backtest.outcomes {
        let share = |faulty| outcomes.flagged(faulty).map_or("-".into(), percent);
        figures.extend([
            (
                "labelled faults detected",
                format!("{} of {}", outcomes.delays.len(), outcomes.faults),
            ),
            (
                "median delay",
                outcomes.median_delay().map_or("-".into(), |delay| Length(delay).to_string()),
            ),
            ("faulty samples flagged", share(true)),
            ("false alarms", outcomes.false_alarms.to_string()),
            ("healthy samples flagged", share(false)),
        ]);
    }
    figures
}

pub(super) fn verdict(backtest: &Backtest, zone: &TimeZone) -> String {
    match backtest.episodes().min_by_key(|(_, episode)| episode.start) {
        None if backtest.tracks.iter().all(|track| track.scored == 0) => {
            "No sample could be scored, so this says nothing about the machine.".into()
        }
        None => "Operators would have had no warning and no alarm about the machine.".into(),
        Some((track, first)) => {
            // A warning that becomes an alarm counts once.
            let calls = |it: &Episode| {
                1 + it.later_calls().filter(|it| it.change == Change::Updated).count()
            };
            let times = count(backtest.episodes().map(|(_, it)| calls(it)).sum(), "time");
            format!(
                "Operators would have been called {times}, first for {} at {}.",
                track.device,
                local(first.start, zone)
            )
        }
    }
}

/// Alarms come before warnings, and those before faults of the data.
pub(super) fn worst_first(backtest: &Backtest) -> Vec<&Track> {
    let mut tracks: Vec<&Track> = backtest.tracks.iter().collect();
    tracks.sort_by_cached_key(|Track { story, flagged, device, .. }| {
        let has_alarm = story.episodes.iter().any(|episode| episode.alarm.is_some());
        (Reverse((has_alarm, *flagged, story.episodes.len())), natural_order(device))
    });
    tracks
}

pub fn backtest_text(backtest: &Backtest, zone: &TimeZone) -> String {
    let mut lines = vec![verdict(backtest, zone)];
    lines.extend(backtest.notes.iter().cloned());
    for track in worst_first(backtest).into_iter().take(DEVICES_SHOWN) {
        lines.push(if track.samples == 0 {
            format!("\n{}", track.device)
        } else {
            format!("\n{}: {}", track.device, extent(track, zone))
        });
        let [episodes, outages] = [Kind::Condition, Kind::Data].map(|kind| track.story.of(kind));
        for episode in episodes.clone().take(EPISODES_PRINTED) {
            let start = local(episode.start, zone);
            lines.push(format!("  {start}  {}: {}", course(episode, track), episode.message()));
            lines.extend(episode.later_calls().take(EPISODES_PRINTED).map(|call| {
                let what = if call.change == Change::Escalated {
                    "became an alarm"
                } else {
                    "called again"
                };
                format!("    {}  {what}: {}", local(call.time, zone), call.message)
            }));
            lines.extend(more(episode.later_calls().count(), EPISODES_PRINTED));
        }
        lines.extend(more(episodes.count(), EPISODES_PRINTED));
        for outage in outages.clone().take(OUTAGES_PRINTED) {
            let start = local(outage.start, zone);
            lines.push(format!(
                "  {start}  data fault {}: {}",
                lasted(outage, track),
                outage.message()
            ));
        }
        lines.extend(more(outages.count(), OUTAGES_PRINTED));
    }
    lines.extend(more(backtest.tracks.len(), DEVICES_SHOWN));
    lines.push(String::new());
    lines.extend(figures(backtest).into_iter().map(|(name, value)| format!("{name:30} {value}")));
    lines.push(format!("\nTimes are in {}.", zone_name(zone)));
    crate::names::text(&lines)
}
