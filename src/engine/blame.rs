//! Puts a condition into words: which channels, and how far from what was expected.

use super::{Mode, Profile};
use crate::{
    alarm::{Component, Contributor, Finding},
    detect::{Contribution, Severity, Tracker},
    names::{figure, list},
    rows::channel::{Channel, ChannelKind},
    time::{DAY, HOUR, MINUTE, SECOND},
};

const CONTRIBUTORS: usize = 8;
/// A component is named if its moving average is this many deviations out.
const COMPONENT_DEVIATIONS: f64 = 3.0;

pub fn contributors(mode: &Mode, contributions: &[Contribution]) -> Vec<Contributor> {
    let (channels, period) = (mode.detector.model().channels(), period(mode));
    let known = |value: f64, digits| {
        value.is_finite().then(|| figure(value, digits).parse().unwrap_or(value))
    };
    let leading = contributions.iter().take(CONTRIBUTORS).enumerate();
    leading
        .filter(|(rank, part)| *rank == 0 || part.share >= 0.005)
        .map(|(_, part)| Contributor {
            channel: channels[part.channel].name.clone(),
            share: if part.share.is_finite() { (part.share * 1e3).round() / 1e3 } else { 0.0 },
            value: known(part.value, digits(part).max(7)),
            expected: known(part.expected, digits(part).max(7)),
            growth_per_hour: part.growth.and_then(|it| known(it * HOUR as f64 / period, 3)),
            degrees: if let ChannelKind::Position(degrees) = channels[part.channel].kind {
                Some(degrees)
            } else {
                None
            },
            limit: None,
        })
        .collect()
}

pub fn finding(profile: &Profile, mode: &Mode, tracker: &Tracker, severity: Severity) -> Finding {
    let contributions = tracker.explain(&mode.detector);
    let channels = mode.detector.model().channels();
    let largest = contributions.first().map_or(0.0, |part| part.share);
    let comparable = contributions.iter().take(3).filter(|part| part.share >= largest / 2.0);
    let mut message = comparable
        .map(|part| sentence(&channels[part.channel], part, period(mode)))
        .collect::<Vec<_>>()
        .join("; ");
    let component = leading_component(profile, mode, tracker);
    if let Some(component) = &component {
        message = format!("{}: {message}", component.name);
    }
    let diagnosis = tracker.diagnose(&mode.detector);
    if let Some(diagnosis) = diagnosis {
        message = format!("{}: {message}", diagnosis.name());
    }
    let finding = Finding::condition(severity, message, contributors(mode, &contributions));
    Finding { component, diagnosis, mode: mode.name.clone(), ..finding }
}

/// In microseconds.
fn period(mode: &Mode) -> f64 {
    mode.detector.model().period_seconds() * SECOND as f64
}

/// Enough to show two digits of the difference.
fn digits(part: &Contribution) -> usize {
    let size = part.value.abs().max(part.expected.abs());
    (size / (part.value - part.expected).abs()).log10().ceil().clamp(1.0, 12.0) as usize + 2
}

fn sentence(channel: &Channel, part: &Contribution, period: f64) -> String {
    let (name, change) = (&channel.name, part.value - part.expected);
    if let Some(swing) = part.swing {
        return format!("{name} swings {} times as much as usual", figure(swing, 2));
    }
    if !change.is_finite() {
        return format!("{name} has no reading");
    }
    let way = |change: f64, up, down| if change > 0.0 { up } else { down };
    let unit = if channel.kind.is_in_decibels() { " dB" } else { "" };
    let moved = format!("{} {}{unit}", way(change, "up", "down"), figure(change.abs(), 2));
    let growing = part.growth.map_or(String::new(), |growth| {
        const ROWS: f64 = 30.0;
        let spans = [(MINUTE, "a minute"), (HOUR, "an hour")].into_iter();
        let (span, each) =
            { spans }.find(|it| it.0 as f64 >= ROWS * period).unwrap_or((DAY, "a day"));
        let rate = figure(growth.abs() * span as f64 / period, 2);
        format!(", and {} by {rate}{unit} {each}", way(growth, "rising", "falling"))
    });
    if channel.kind.is_in_decibels() {
        return format!("{name} is {moved}{growing}");
    }
    // Scoring in single precision leaves a reading of 0 a little beside it.
    let spell =
        |it: f64| figure(if it.abs() < 1e-6 * change.abs() { 0.0 } else { it }, digits(part));
    let [value, expected] = [part.value, part.expected].map(spell);
    format!("{name} is {value}, expected {expected}: {moved}{growing}")
}

/// In words, and the channels.
pub fn outside_context(mode: &Mode, tracker: &Tracker) -> (String, Vec<String>) {
    let outside = tracker.outside_context(&mode.detector).into_iter();
    let (sentences, names): (Vec<String>, Vec<String>) = outside
        .map(|(channel, reading, [least, most])| {
            let name = &mode.detector.model().channels()[channel].name;
            let [reading, least, most] = [reading, least, most].map(|it| figure(it, 4));
            (format!("{name} is {reading}, and was {least} to {most} in training"), name.clone())
        })
        .unzip();
    let sentences = list(&sentences);
    (format!("small faults may be missed until it is trained on this too: {sentences}"), names)
}

/// Of the named components, the one that is furthest out.
fn leading_component(profile: &Profile, mode: &Mode, tracker: &Tracker) -> Option<Component> {
    let (variances, traces) = (
        &mode.detector.model().diagnostics().eigenvalues,
        tracker.components().collect::<Vec<_>>(),
    );
    let deviations = |number: usize| {
        Some(traces.get(number - 1)?.mean.abs() / variances.get(number - 1)?.sqrt())
    };
    let named = profile
        .tuning
        .component_names
        .iter()
        .filter_map(|(number, name)| Some((deviations(*number)?, *number, name)));
    let (_, number, name) = named
        .filter(|(out, ..)| *out >= COMPONENT_DEVIATIONS)
        .max_by(|a, b| a.0.total_cmp(&b.0))?;
    Some(Component { number, name: name.clone() })
}
