//! A backtest in words, as a page, and beside another.

use askama::Template;
use jiff::tz::TimeZone;
use serde_json::{Value, json};

use super::{assets, chart_time, embedded, local, percent, rounded, zone_name};
use crate::{
    alarm::Contributor,
    backtest::{Backtest, Episode, Stage, Track},
    names::{count, figure},
    time::{DAY, Length, Time},
};

const EPISODES_PRINTED: usize = 20;
const OUTAGES_PRINTED: usize = 5;
const DEVICES_SHOWN: usize = 50;
const EPISODES_SHOWN: usize = 200;

fn lasted(start: Time, end: Option<Time>, track: &Track) -> String {
    match end {
        Some(end) => format!("for {}", Length(end - start)),
        None => format!("for the last {}", Length((track.last - start).max(0))),
    }
}

impl Episode {
    fn severity(&self) -> &'static str {
        if self.alarm.is_some() { "alarm" } else { "warning" }
    }

    /// A warning that becomes an alarm counts once.
    fn calls(&self) -> usize {
        1 + self.stages.iter().filter(|stage| !stage.is_escalation).count()
    }

    fn course(&self, track: &Track) -> String {
        let lasted = lasted(self.start, self.end, track);
        match self.alarm.filter(|alarm| *alarm > self.start) {
            Some(alarm) => {
                format!("{lasted} (a warning, and after {} an alarm)", Length(alarm - self.start))
            }
            None => format!("{lasted} ({})", self.severity()),
        }
    }
}

impl Stage {
    fn told(&self, zone: &TimeZone) -> String {
        let what = if self.is_escalation { "became an alarm" } else { "called again" };
        format!("{}  {what}: {}", local(self.time, zone), self.message)
    }
}

fn values(part: &Contributor) -> [String; 3] {
    let show = |value: Option<f64>| value.map_or("-".into(), |value| figure(value, 5));
    [percent(part.share), show(part.value), show(part.expected)]
}

fn extent(track: &Track, zone: &TimeZone) -> String {
    let samples = count(track.samples as usize, "sample");
    format!(
        "{samples} from {} to {}, {} scored",
        local(track.first, zone),
        local(track.last, zone),
        track.scored
    )
}

/// The figures that sum a backtest up, each with its name.
fn figures(backtest: &Backtest) -> Vec<(&'static str, String)> {
    let total = |part: fn(&Track) -> u64| backtest.tracks.iter().map(part).sum::<u64>();
    let episodes = || backtest.tracks.iter().flat_map(|track| &track.episodes);
    let alarms = episodes().filter(|episode| episode.alarm.is_some()).count();
    let days = total(|track| track.watched as u64) as f64 / DAY as f64;
    let mut figures = vec![
        ("alarms", alarms.to_string()),
        ("warnings that stayed warnings", (episodes().count() - alarms).to_string()),
        (
            "both, per machine and day",
            if days > 0.0 { figure(episodes().count() as f64 / days, 2) } else { "-".into() },
        ),
        (
            "samples flagged",
            percent(total(|track| track.flagged) as f64 / total(|track| track.samples) as f64),
        ),
        ("data alarms", total(|track| track.outages.len() as u64).to_string()),
    ];
    if let accepted @ 1.. = total(|track| track.accepted.len() as u64) {
        figures.push(("states accepted", accepted.to_string()));
    }
    if let Some(tally) = &backtest.tally {
        let share = |faulty| tally.flagged(faulty).map_or("-".into(), percent);
        figures.extend([
            ("labelled faults detected", format!("{} of {}", tally.delays.len(), tally.faults)),
            (
                "median delay",
                tally.median_delay().map_or("-".into(), |delay| Length(delay).to_string()),
            ),
            ("faulty samples flagged", share(true)),
            ("false alarms", tally.false_alarms.to_string()),
            ("healthy samples flagged", share(false)),
        ]);
    }
    figures
}

fn verdict(backtest: &Backtest, zone: &TimeZone) -> String {
    let episodes = backtest
        .tracks
        .iter()
        .flat_map(|track| track.episodes.iter().map(move |episode| (track, episode)));
    match episodes.clone().min_by_key(|(_, episode)| episode.start) {
        None if backtest.tracks.iter().all(|track| track.scored == 0) => {
            "No sample could be scored, so this says nothing about the machine.".into()
        }
        None => "Operators would have had no warning and no alarm about the machine.".into(),
        Some((track, first)) => {
            let times = count(episodes.map(|(_, episode)| episode.calls()).sum(), "time");
            format!(
                "Operators would have been called {times}, first for {} at {}.",
                track.device,
                local(first.start, zone)
            )
        }
    }
}

/// Those with the most to show come first.
fn worst_first(backtest: &Backtest) -> Vec<&Track> {
    let mut tracks: Vec<&Track> = backtest.tracks.iter().collect();
    tracks.sort_by_key(|track| std::cmp::Reverse((track.flagged, track.outages.len())));
    tracks.truncate(DEVICES_SHOWN);
    tracks
}

pub fn backtest_text(backtest: &Backtest, zone: &TimeZone) -> String {
    let mut lines = vec![verdict(backtest, zone)];
    lines.extend(backtest.notes.iter().cloned());
    let more = |all: usize, shown: usize| {
        (all > shown).then(|| format!("  and {} more; --events lists all", all - shown))
    };
    for track in worst_first(backtest) {
        lines.push(if track.samples == 0 {
            format!("\n{}", track.device)
        } else {
            format!("\n{}: {}", track.device, extent(track, zone))
        });
        for episode in track.episodes.iter().take(EPISODES_PRINTED) {
            lines.push(format!(
                "  {}  {}: {}",
                local(episode.start, zone),
                episode.course(track),
                episode.message
            ));
            let stages = episode.stages.iter().take(EPISODES_PRINTED);
            lines.extend(stages.map(|stage| format!("    {}", stage.told(zone))));
            lines.extend(more(episode.stages.len(), EPISODES_PRINTED));
        }
        lines.extend(more(track.episodes.len(), EPISODES_PRINTED));
        for outage in track.outages.iter().take(OUTAGES_PRINTED) {
            lines.push(format!(
                "  {}  data fault {}: {}",
                local(outage.start, zone),
                lasted(outage.start, outage.end, track),
                outage.message
            ));
        }
        lines.extend(more(track.outages.len(), OUTAGES_PRINTED));
    }
    lines.extend(more(backtest.tracks.len(), DEVICES_SHOWN));
    lines.push(String::new());
    lines.extend(figures(backtest).into_iter().map(|(name, value)| format!("{name:30} {value}")));
    lines.push(format!("\nTimes are in {}.", zone_name(zone)));
    crate::names::text(&lines)
}

/// Two models' backtests of one history, side by side.
pub fn comparison_text(runs: [(&str, &Backtest); 2], zone: &TimeZone) -> String {
    let column = |(name, backtest): (&str, &Backtest)| {
        let first = backtest
            .tracks
            .iter()
            .flat_map(|track| &track.episodes)
            .map(|episode| episode.start)
            .min();
        let mut column = vec![
            ("", name.to_string()),
            ("first call", first.map_or("-".into(), |first| local(first, zone))),
        ];
        column.extend(figures(backtest));
        column
    };
    let [left, right] = runs.map(column);
    let width = left.iter().map(|(_, value)| value.len()).max().unwrap_or(0);
    let mut lines: Vec<String> = left
        .iter()
        .zip(&right)
        .map(|((name, left), (_, right))| format!("{name:30} {left:width$}   {right}"))
        .collect();
    for [(name, own), (_, other)] in [runs, [runs[1], runs[0]]] {
        let overlaps = |a: &Episode, b: &Episode| {
            a.end.is_none_or(|end| end > b.start) && b.end.is_none_or(|end| end > a.start)
        };
        let unmatched = own.tracks.iter().flat_map(|track| {
            let theirs = other
                .tracks
                .iter()
                .find(|theirs| theirs.device == track.device)
                .map_or(&[][..], |theirs| &theirs.episodes);
            track
                .episodes
                .iter()
                .filter(move |episode| !theirs.iter().any(|their| overlaps(episode, their)))
                .map(move |episode| (track, episode))
        });
        for (index, (track, episode)) in unmatched.take(EPISODES_PRINTED).enumerate() {
            lines.extend((index == 0).then(|| format!("\nOnly with {name}:")));
            lines.push(format!(
                "  {}  {} {}: {}",
                local(episode.start, zone),
                track.device,
                episode.course(track),
                episode.message
            ));
        }
    }
    crate::names::text(&lines)
}

#[derive(Template)]
#[template(path = "backtest.html")]
struct Page<'a> {
    name: &'a str,
    backtest: &'a Backtest,
    tracks: Vec<&'a Track>,
    zone: &'a TimeZone,
    data: String,
}

pub fn backtest_page(name: &str, backtest: &Backtest, zone: &TimeZone) -> askama::Result<String> {
    let tracks = worst_first(backtest);
    let charts = tracks.iter().map(|track| chart_data(track, zone)).collect();
    Page { name, backtest, tracks, zone, data: embedded(&Value::Array(charts)) }.render()
}

fn chart_data(track: &Track, zone: &TimeZone) -> Value {
    let (points, at) = (&track.timeline.points, |time: Time| chart_time(time, zone));
    // A chart needs its times in order, though clocks go back in autumn.
    let times = points.iter().scan(f64::MIN, |latest, (time, _)| {
        *latest = latest.max(at(*time));
        Some(*latest)
    });
    let episodes = track.episodes.iter().map(|episode| {
        json!({"start": at(episode.start), "alarm": episode.alarm.map(at), "end": at(episode.end.unwrap_or(track.last)), "spectrum": episode.spectrum})
    });
    json!({
        "times": times.collect::<Vec<_>>(),
        "series": (0..6).map(|index| points.iter().map(|(_, values)| rounded(values[index])).collect()).collect::<Vec<Vec<_>>>(),
        "episodes": episodes.collect::<Vec<_>>(),
    })
}
