use std::path::Path;

use anyhow::Result;

use super::say;
use crate::{
    config,
    detect::{PressRule, Trend},
    engine::Monitor,
    names::{count, list},
    report::press_words,
    time::Length,
};

pub fn run(path: &Path) -> Result<()> {
    let config = config::load(path)?;
    say(format!(
        "{} is good. Instance {} will connect to {}.",
        path.display(),
        config.setup.instance,
        config.endpoint
    ))?;
    for monitor in &config.plan.monitors {
        let topics: Vec<&str> =
            monitor.decoders.iter().map(|decoder| decoder.source().topic.as_str()).collect();
        let models = match monitor.profiles()[..] {
            [profile] => format!(
                "a sample every {} with {}",
                profile.timing.period,
                list(&profile.inputs.sources())
            ),
            ref profiles => count(profiles.len(), "model"),
        };
        let learns = monitor
            .course
            .iter()
            .map(|it| format!("; a device without one learns for {}", Length(it.length)));
        let models = models + &learns.collect::<String>();
        say(format!("  {}: {}; {models}", monitor.name, list(&topics)))?;
        doubts(monitor).iter().try_for_each(|doubt| say(format!("    ! {doubt}")))?;
    }
    Ok(())
}

/// What is allowed, but probably not meant.
fn doubts(monitor: &Monitor) -> Vec<String> {
    let profiles = monitor.profiles();
    let period = profiles.iter().map(|profile| profile.timing.period.0).max().unwrap_or(0);
    let hasty = monitor.stale_after.filter(|stale| *stale < 2 * period).map(|stale| {
        format!(
            "`stale_after` is only {}, so a sample every {} may count as silence",
            Length(stale),
            Length(period)
        )
    });
    let renamed = monitor.decoders.iter().flat_map(|decoder| decoder.source().rename.values());
    let unused = renamed
        .filter(|_| monitor.course.is_none())
        .filter(|name| !profiles.iter().any(|profile| profile.inputs.sources().contains(name)));
    let unmodelled = monitor.tuning.bounds.iter().map(|bound| &bound.channel).filter(|name| {
        let models =
            profiles.iter().flat_map(|profile| &profile.modes).map(|mode| mode.detector.model());
        !profiles.is_empty()
            && !models.flat_map(|it| it.channels()).any(|it| it.name.eq_ignore_ascii_case(name))
    });
    let press = match monitor.tuning.detection.trend {
        Trend::Press(rule) => {
            let rates = profiles
                .iter()
                .flat_map(|it| &it.modes)
                .filter_map(|it| it.detector.model().press_rate());
            Some(match rates.reduce(f64::max).filter(|_| rule == PressRule::default()) {
                Some(rate) => press_words(rate),
                None => "the press rule warns on any healthy machine, every hundred samples or so; `replay` counts how often".into(),
            })
        }
        Trend::Default | Trend::Off => None,
    };
    hasty
        .into_iter()
        .chain(press)
        .chain(unmodelled.map(|name| {
            format!("{name} has a limit but is not in the model, so messages must bring it too")
        }))
        .chain(unused.map(|name| format!("the model has no channel {name} for `rename`")))
        .collect()
}
