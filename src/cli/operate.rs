//! The operators' verbs, which talk to a running daemon or read its journal.

use anyhow::{Context, Result, bail};
use jiff::tz::TimeZone;

use super::{ConfigFile, say_json, say_line};
use crate::{
    alarm::{Action, Command, Event, Kind, State},
    config,
    daemon::{
        control,
        messages::{Query, Response},
    },
    engine::{Snapshot, Standing},
    names::{closest, count},
    report::local,
    store,
    time::Length,
};

impl ConfigFile {
    fn call(&self, query: &Query) -> Result<Response> {
        let folder = config::load_state_dir(&self.config)?;
        match control::call(&folder, query).with_context(|| {
            format!(
                "no daemon answers in {}; is it running, and may you write there?",
                folder.display()
            )
        })? {
            Response::Refused(why) => bail!(why),
            response => Ok(response),
        }
    }

    fn snapshot(&self) -> Result<Snapshot> {
        match self.call(&Query::Status)? {
            Response::Status(snapshot) => Ok(*snapshot),
            _ => bail!("the daemon gave no status"),
        }
    }
}

/// As it is written in events.
fn word(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).unwrap_or_default().trim_matches('"').into()
}

fn describe(event: &Event, zone: &TimeZone) -> String {
    let what = if event.alarm == Kind::Data { "data fault".into() } else { word(&event.severity) };
    let until = event
        .shelved_until
        .map(|until| format!(" until {}", local(until, zone)))
        .unwrap_or_default();
    let by = event
        .by
        .as_ref()
        .map(|by| match word(&event.change) {
            done if done == word(&event.state) => format!(" by {by}"),
            done => format!(", {done} by {by}"),
        })
        .unwrap_or_default();
    let reason = event.reason.as_ref().map(|reason| format!(" ({reason})")).unwrap_or_default();
    format!("{what}, {}{until}{by}{reason}: {}", word(&event.state), event.message)
}

#[derive(clap::Args)]
pub struct Status {
    /// Print everything, as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    file: ConfigFile,
}

impl Status {
    pub fn run(&self) -> Result<()> {
        let (snapshot, zone) = (self.file.snapshot()?, TimeZone::system());
        if self.json {
            return say_json(&snapshot);
        }
        let link = if snapshot.connected { "connected to" } else { "NOT CONNECTED to" };
        say_line(format!(
            "{} is {link} its broker, and knows {}.",
            snapshot.instance,
            count(snapshot.devices.len(), "device")
        ))?;
        let detail = |event: &Event| {
            say_line(format!(
                "    since {}, {} [{}]",
                local(event.since, &zone),
                describe(event, &zone),
                event.occurrence
            ))
        };
        for event in &snapshot.system {
            say_line(&event.device)?;
            detail(event)?;
        }
        let width =
            snapshot.devices.iter().map(|device| device.name.chars().count()).max().unwrap_or(0);
        for device in &snapshot.devices {
            let standing = word(&device.standing).replace('_', " ");
            let standing = if device.standing < Standing::Waiting {
                standing.to_uppercase()
            } else {
                standing
            };
            let health =
                device.health.map(|health| format!("  health {health:3}")).unwrap_or_default();
            let last = device
                .time
                .map(|time| format!("  last sample {}", local(time, &zone)))
                .unwrap_or_default();
            say_line(format!("{:width$}  {standing:8}{health}{last}", device.name))?;
            device.alarms.iter().try_for_each(detail)?;
        }
        Ok(())
    }
}

#[derive(clap::Args)]
struct Operator {
    /// Who does this, for the journal [default: your user name]
    #[arg(long, value_name = "NAME")]
    by: Option<String>,
}

impl Operator {
    fn name(&self) -> Option<String> {
        self.by
            .clone()
            .or_else(|| {
                ["SUDO_USER", "USER", "LOGNAME"]
                    .into_iter()
                    .find_map(|name| std::env::var(name).ok())
            })
            .or(Some("local".into()))
    }
}

#[derive(clap::Args)]
pub struct Target {
    /// As `status` shows it
    device: String,
    /// Which of its alarms, if both could be meant
    #[arg(value_enum)]
    alarm: Option<Kind>,
    /// Act only if this is still the alarm's occurrence [default: the present one]
    #[arg(long, value_name = "ID")]
    occurrence: Option<String>,
    /// Why, for the journal
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    #[command(flatten)]
    operator: Operator,
    #[command(flatten)]
    file: ConfigFile,
}

impl Target {
    pub fn command(&self, command: Action, length: Option<Length>) -> Result<()> {
        let occurrence =
            self.occurrence.clone().map_or_else(|| self.present_occurrence(command), Ok)?;
        let command = Command {
            command,
            occurrence,
            length,
            by: self.operator.name(),
            reason: self.reason.clone(),
        };
        Ok(say_line(
            match self.file.call(&Query::Command { device: self.device.clone(), command })? {
                Response::Done(Some(event)) => {
                    format!("{}: {}", event.device, describe(&event, &TimeZone::system()))
                }
                _ => "That had been done already.".into(),
            },
        )?)
    }

    fn present_occurrence(&self, action: Action) -> Result<String> {
        let snapshot = self.file.snapshot()?;
        let all = || {
            snapshot.system.iter().chain(snapshot.devices.iter().flat_map(|device| &device.alarms))
        };
        let fits = |event: &&Event| match action {
            Action::Acknowledge => matches!(event.state, State::Unacknowledged | State::Returned),
            Action::Shelve => true,
            Action::Unshelve => event.state == State::Shelved,
        };
        let own = all().filter(|event| {
            event.device == self.device && self.alarm.is_none_or(|kind| kind == event.alarm)
        });
        let names = || {
            snapshot
                .devices
                .iter()
                .map(|device| device.name.as_str())
                .chain(all().map(|event| event.device.as_str()))
        };
        match own.filter(fits).collect::<Vec<_>>()[..] {
            [event] => Ok(event.occurrence.clone()),
            [] if names().any(|name| name == self.device) => {
                let state = match action {
                    Action::Acknowledge => "unacknowledged ",
                    Action::Shelve => "",
                    Action::Unshelve => "shelved ",
                };
                let kind = self.alarm.map(|kind| format!("{} ", kind.name())).unwrap_or_default();
                bail!("{} has no {state}{kind}alarm", self.device)
            }
            [] => bail!(
                "there is no device {}{}",
                self.device,
                closest(&self.device, names())
                    .map(|meant| format!("; did you mean {meant}?"))
                    .unwrap_or_default()
            ),
            _ => bail!("{} has two alarms; add `condition` or `data`", self.device),
        }
    }
}

#[derive(clap::Args)]
pub struct Shelve {
    /// How long, as in 8h; at most 30 days
    #[arg(long = "for", value_name = "LENGTH")]
    length: Length,
    #[command(flatten)]
    target: Target,
}

impl Shelve {
    pub fn run(&self) -> Result<()> {
        self.target.command(Action::Shelve, Some(self.length))
    }
}

#[derive(clap::Args)]
pub struct Forget {
    /// As `status` shows it
    device: String,
    #[command(flatten)]
    operator: Operator,
    #[command(flatten)]
    file: ConfigFile,
}

impl Forget {
    pub fn run(&self) -> Result<()> {
        self.file.call(&Query::Forget { device: self.device.clone(), by: self.operator.name() })?;
        Ok(say_line(format!("{} is forgotten, until it speaks again.", self.device))?)
    }
}

#[derive(clap::Args)]
pub struct Journal {
    /// Only this device
    device: Option<String>,
    /// How many of the latest events
    #[arg(short = 'n', long, default_value_t = 50, value_name = "N")]
    last: usize,
    /// Print each event as a line of JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    file: ConfigFile,
}

impl Journal {
    pub fn run(&self) -> Result<()> {
        let (folder, zone) = (config::load_state_dir(&self.file.config)?, TimeZone::system());
        let events = store::journal(&folder, self.device.as_deref(), self.last)
            .with_context(|| format!("the journal in {}", folder.display()))?;
        events.iter().try_for_each(|event| match self.json {
            true => say_json(event),
            false => Ok(say_line(format!(
                "{}  {}  {}  {}",
                local(event.time, &zone),
                event.device,
                word(&event.change),
                describe(event, &zone)
            ))?),
        })
    }
}
