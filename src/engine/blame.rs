//! Puts a condition into words: which channels, and how far from what was expected.

use super::{Mode, Profile};
use crate::{
    alarm::{Component, Contributor, Finding},
    detect::{Contribution, Severity, Tracker},
    model::{Channel, ChannelKind},
    names::figure,
};

const CONTRIBUTORS: usize = 8;
/// A component is named if its moving average is this many deviations out.
const COMPONENT_DEVIATIONS: f64 = 3.0;

pub fn contributors(mode: &Mode, contributions: &[Contribution]) -> Vec<Contributor> {
    let channels = mode.detector.model().channels();
    let known = |value: f64| value.is_finite().then(|| figure(value, 7).parse().unwrap_or(value));
    let leading = contributions.iter().take(CONTRIBUTORS).enumerate();
    leading
        .filter(|(rank, part)| *rank == 0 || part.share >= 0.005)
        .map(|(_, part)| Contributor {
            channel: channels[part.channel].name.clone(),
            share: if part.share.is_finite() { (part.share * 1e3).round() / 1e3 } else { 0.0 },
            value: known(part.value),
            expected: known(part.expected),
        })
        .collect()
}

pub fn finding(profile: &Profile, mode: &Mode, tracker: &Tracker, severity: Severity) -> Finding {
    let contributions = tracker.explain(&mode.detector);
    let channels = mode.detector.model().channels();
    let largest = contributions.first().map_or(0.0, |part| part.share);
    let comparable = contributions.iter().take(3).filter(|part| part.share >= largest / 2.0);
    let mut message = comparable
        .map(|part| sentence(&channels[part.channel], part))
        .collect::<Vec<_>>()
        .join("; ");
    let component = leading_component(profile, mode, tracker);
    if let Some(component) = &component {
        message = format!("{}: {message}", component.name);
    }
    let contributors = contributors(mode, &contributions);
    Finding {
        severity,
        message,
        contributors,
        component,
        mode: mode.name.clone(),
        cause: None,
        channels: Vec::new(),
        is_news: false,
    }
}

fn sentence(channel: &Channel, part: &Contribution) -> String {
    let change = part.value - part.expected;
    if channel.kind == ChannelKind::Band {
        let direction = if change > 0.0 { "up" } else { "down" };
        return format!("{} is {direction} {} dB", channel.name, figure(change.abs(), 2));
    }
    // Enough digits to show two of the difference.
    let digits =
        (part.value.abs().max(part.expected.abs()) / change.abs()).log10().ceil().clamp(0.0, 8.0)
            as usize
            + 2;
    format!(
        "{} is {}, expected {}",
        channel.name,
        figure(part.value, digits),
        figure(part.expected, digits)
    )
}

/// Of the named components, the one that is furthest out.
fn leading_component(profile: &Profile, mode: &Mode, tracker: &Tracker) -> Option<Component> {
    let (variances, traces) =
        (&mode.detector.model().diagnostics().eigenvalues, tracker.components());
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
