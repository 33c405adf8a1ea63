use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use indicatif::ProgressBar;
use tracing::warn;

use super::{listen::Tap, say};
use crate::{
    decode::Source,
    history::recording::Writer,
    names::{count, printable},
};

#[derive(clap::Args)]
pub struct Arguments {
    /// The recording; an existing one is continued
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    #[command(flatten)]
    tap: Tap,
}

pub fn run(Arguments { output, tap }: &Arguments) -> Result<()> {
    ensure!(!tap.is_configured() || tap.topic.is_none(), "give --config or --topic, not both");
    let mut listener = tap.listener(tap.topic.clone())?;
    // The recording may be read in another zone.
    let zone =
        jiff::fmt::temporal::DateTimePrinter::new().time_zone_to_string(&tap.zone.get()).ok();
    let with_zone = |source: &Source| Source {
        timezone: source.timezone.clone().or(zone.clone()),
        ..source.clone()
    };
    let sources: Vec<Source> =
        listener.decoders.iter().map(|decoder| with_zone(decoder.source())).collect();
    let named = || output.display().to_string();
    let mut writer = Writer::open(output, &sources).with_context(named)?;
    let (bar, mut unreadable) = (ProgressBar::new_spinner(), 0);
    bar.set_style(indicatif::ProgressStyle::with_template(
        "{spinner} {pos} messages in {elapsed}; Ctrl-C ends it",
    )?);
    let received = listener.run(tap, |message, arrival, decoded, more_are_waiting| {
        if let Err(why) = decoded {
            unreadable += 1;
            if unreadable == 1 {
                bar.suspend(|| {
                    warn!(
                        "{}",
                        printable(&format!(
                            "a message on {} is saved, but cannot be read: {why}",
                            message.topic
                        ))
                    )
                });
            }
        }
        bar.inc(1);
        writer
            .write(message, arrival)
            .and_then(|()| if more_are_waiting { Ok(()) } else { writer.flush() })
            .with_context(named)
    })?;
    writer.flush().with_context(named)?;
    bar.finish_and_clear();
    Ok(say(format!(
        "Saved {} to {}, {unreadable} of them unreadable.",
        count(received as usize, "message"),
        output.display()
    ))?)
}
