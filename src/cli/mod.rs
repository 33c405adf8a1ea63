//! The command line, with a file for each verb.

mod check;
mod decode;
#[cfg(feature = "demo")]
mod demo;
mod input;
mod inspect;
mod lesson;
mod listen;
mod notify;
mod operate;
mod record;
mod replay;
mod run;
mod state;
mod train;
mod upkeep;

use std::{
    io::{self, IsTerminal, Write},
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, Result};
use clap::{CommandFactory, Parser, Subcommand};

use crate::{alarm::Action, config};

/// sysexits.h. systemd does not restart after it.
const BAD_CONFIGURATION: u8 = 78;

#[derive(Parser)]
#[command(name = "offkilter", version, about, max_term_width = 100)]
struct Arguments {
    #[command(subcommand)]
    verb: Verb,
    /// Log more
    #[arg(short, long, global = true)]
    verbose: bool,
}

#[derive(Subcommand)]
enum Verb {
    /// Watch a simulated stamping press drift to failure, through an embedded broker
    #[cfg(feature = "demo")]
    Demo(demo::Arguments),
    /// Fit a model to healthy history
    Train(train::Arguments),
    /// Describe a model
    Inspect(inspect::Arguments),
    /// Backtest history through the daemon's own engine
    Replay(replay::Arguments),
    /// Watch the broker and publish alarms
    Run(ConfigFile),
    /// Load what `run` would load, and report every fault
    Check(ConfigFile),
    /// Save the broker's messages, for `train` and `replay`
    Record(record::Arguments),
    /// Show how payloads are read, from files or from the broker
    Decode(decode::Arguments),
    /// Show the running daemon's devices and alarms
    Status(operate::Status),
    /// Acknowledge an alarm
    Ack(operate::Target),
    /// Keep an alarm quiet for a time; without an alarm, the same as `maintenance`
    Shelve(operate::Shelve),
    /// Take an alarm off the shelf
    Unshelve(operate::Target),
    /// Keep a device quiet during planned work
    Maintenance(upkeep::Maintenance),
    /// Take a machine's present state as normal
    Accept(upkeep::Accept),
    /// Go back to a device's model before
    Rollback(upkeep::Rollback),
    /// List the models that the gateway has made for a device
    Models(upkeep::Models),
    /// Write the samples that the gateway has kept of a device
    Export(state::Export),
    /// Copy the alarms, the journal, the gateway's models and its archive into a new folder
    Backup(state::Backup),
    /// Put a backup in place, while the daemon is stopped
    Restore(state::Backup),
    /// Send a test message to each webhook
    Notify(ConfigFile),
    #[command(hide = true)]
    Lesson,
    /// Drop a device that is gone for good, with its alarms
    Forget(operate::Forget),
    /// List past events, and who did what
    Journal(operate::Journal),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
    /// Write the manual pages into a folder
    Manual { folder: PathBuf },
}

#[derive(clap::Args)]
struct ConfigFile {
    /// The configuration file
    #[arg(
        short,
        long,
        env = "OFFKILTER_CONFIG",
        default_value = "/etc/offkilter/offkilter.toml",
        value_name = "FILE"
    )]
    config: PathBuf,
}

pub fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let level = match arguments.verb {
        _ if arguments.verbose => tracing::Level::DEBUG,
        #[cfg(feature = "demo")]
        Verb::Demo(_) => tracing::Level::ERROR,
        _ => tracing::Level::INFO,
    };
    start_logging(level);
    let Err(error) = dispatch(arguments.verb) else { return ExitCode::SUCCESS };
    if error
        .downcast_ref::<io::Error>()
        .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
    {
        return ExitCode::SUCCESS;
    }
    let is_configuration = error.is::<config::Error>();
    let _ = writeln!(
        io::stderr(),
        "{}",
        for_terminal(&if is_configuration {
            error.to_string()
        } else {
            format!("error: {error:#}")
        })
    );
    if is_configuration { BAD_CONFIGURATION.into() } else { ExitCode::FAILURE }
}

fn dispatch(verb: Verb) -> Result<()> {
    match verb {
        #[cfg(feature = "demo")]
        Verb::Demo(arguments) => demo::run(&arguments),
        Verb::Train(arguments) => train::run(&arguments),
        Verb::Inspect(arguments) => inspect::run(&arguments),
        Verb::Replay(arguments) => replay::run(&arguments),
        Verb::Run(file) => run::run(&file.config),
        Verb::Check(file) => check::run(&file.config),
        Verb::Record(arguments) => record::run(&arguments),
        Verb::Decode(arguments) => decode::run(&arguments),
        Verb::Status(arguments) => arguments.run(),
        Verb::Ack(target) => target.command(Action::Acknowledge, None),
        Verb::Shelve(arguments) => arguments.run(),
        Verb::Unshelve(target) => target.command(Action::Unshelve, None),
        Verb::Maintenance(arguments) => arguments.run(),
        Verb::Accept(arguments) => arguments.run(),
        Verb::Rollback(arguments) => arguments.run(),
        Verb::Models(arguments) => arguments.run(),
        Verb::Export(arguments) => arguments.run(),
        Verb::Backup(arguments) => arguments.make(),
        Verb::Restore(arguments) => arguments.restore(),
        Verb::Notify(file) => notify::run(&file.config),
        Verb::Lesson => lesson::run(),
        Verb::Forget(arguments) => arguments.run(),
        Verb::Journal(arguments) => arguments.run(),
        Verb::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "offkilter", &mut script);
            Ok(io::stdout().write_all(&script)?)
        }
        Verb::Manual { folder } => {
            std::fs::create_dir_all(&folder)?;
            Ok(clap_mangen::generate_to(
                Arguments::command().disable_help_subcommand(true),
                folder,
            )?)
        }
    }
}

/// Only our own lines: libraries' may quote what they were given.
fn start_logging(level: tracing::Level) {
    use tracing_subscriber::{
        Layer, filter::Targets, layer::SubscriberExt, util::SubscriberInitExt,
    };
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(io::stderr)
        .with_target(false)
        .log_internal_errors(false);
    // The journal adds its own times.
    let lines = if std::env::var_os("JOURNAL_STREAM").is_some() && !io::stderr().is_terminal() {
        lines.without_time().boxed()
    } else {
        lines.boxed()
    };
    tracing_subscriber::registry()
        .with(lines)
        .with(Targets::new().with_target("offkilter", level))
        .init();
}

/// Names come from files and messages, and must not steer the terminal.
fn for_terminal(text: &str) -> String {
    text.split('\n').map(crate::names::printable).collect::<Vec<_>>().join("\n")
}

fn say(text: impl AsRef<str>) -> io::Result<()> {
    writeln!(io::stdout(), "{}", for_terminal(text.as_ref()))
}

fn say_line(text: impl AsRef<str>) -> io::Result<()> {
    say(crate::names::printable(text.as_ref()))
}

fn say_json(value: &impl serde::Serialize) -> Result<()> {
    Ok(writeln!(io::stdout(), "{}", serde_json::to_string(value)?)?)
}

fn write_page(path: &Path, page: askama::Result<String>) -> Result<()> {
    std::fs::write(path, page?).with_context(|| path.display().to_string())
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}
