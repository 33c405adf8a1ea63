use std::path::Path;

use anyhow::Result;

use super::say;
use crate::{
    config,
    names::{count, list},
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
                list(&profile.sources())
            ),
            ref profiles => count(profiles.len(), "model"),
        };
        say(format!("  {}: {}; {models}", monitor.name, list(&topics)))?;
    }
    Ok(())
}
