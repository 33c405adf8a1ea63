//! The operators' verbs, which talk to a running daemon or read its journal.

use anyhow::{Context, Result, bail};
use jiff::tz::TimeZone;

use super::{ConfigFile, say_json, say_line};
use crate::{
    alarm::{Action, Command, Event, Kind, Signature, State},
    config,
    daemon::{
        control,
        messages::{Query, Response},
    },
    engine::{DeviceState, DeviceStatus, Snapshot},
    names::{closest, count},
    report::local,
    store,
    time::Length,
};

impl ConfigFile {
    pub(super) fn call(&self, query: &Query) -> Result<Response> {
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

pub fn signed_by(Signature { by, reason }: &Signature) -> String {
    let by = by.iter().map(|by| format!(" by {by}"));
    by.chain(reason.iter().map(|reason| format!(" ({reason})"))).collect()
}

fn describe(event: &Event, zone: &TimeZone) -> String {
    let signed = signed_by(&Signature { by: event.by.clone(), reason: event.reason.clone() });
    if let Some(version) = event.model_version {
        return format!("version {version}{signed}: {}", event.message);
    }
    let what = match event.alarm {
        _ if event.maintenance && !event.active => event.alarm.name().into(),
        Kind::Data => "data fault".into(),
        Kind::Condition => word(&event.severity),
    };
    let until = event
        .shelved_until
        .map(|until| format!(" until {}", local(until, zone)))
        .unwrap_or_default();
    let (change, state) = (word(&event.change), word(&event.state));
    let done =
        if event.by.is_some() && change != state { format!(", {change}") } else { String::new() };
    format!("{what}, {state}{until}{done}{signed}: {}", event.message)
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
            let standing = if device.standing < DeviceState::Waiting {
                standing.to_uppercase()
            } else {
                standing
            };
            let health =
                device.health.map(|health| format!("  health {health:3}")).unwrap_or_default();
            let progress = device.learning.map_or(String::new(), |share| {
                let name = if device.standing == DeviceState::Learning { "" } else { " learning" };
                format!("{name} {:.0}%", (100.0 * share).floor())
            });
            let last = device
                .time
                .map(|time| format!("  last sample {}", local(time, &zone)))
                .unwrap_or_default();
            say_line(format!("{:width$}  {standing:8}{health}{progress}{last}", device.name))?;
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

/// A device, and who acts on it.
#[derive(clap::Args)]
pub struct Signed {
    /// As `status` shows it
    pub device: String,
    /// Why, for the journal
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    #[command(flatten)]
    operator: Operator,
    #[command(flatten)]
    pub file: ConfigFile,
}

impl Signed {
    pub fn signature(&self) -> Signature {
        Signature { by: self.operator.name(), reason: self.reason.clone() }
    }

    /// Begins maintenance of this length, or ends it.
    pub fn maintain(&self, length: Option<Length>) -> Result<()> {
        self.file.call(&Query::Maintain {
            device: self.device.clone(),
            length,
            signature: self.signature(),
        })?;
        Ok(say_line(match length {
            Some(length) => {
                format!("{} is in maintenance for {length}, and calls nobody.", self.device)
            }
            None => format!("{} is back in service.", self.device),
        })?)
    }
}

#[derive(clap::Args)]
pub struct Target {
    #[command(flatten)]
    signed: Signed,
    /// Which of its alarms, if both could be meant
    #[arg(value_enum)]
    alarm: Option<Kind>,
    /// Act only if this is still the alarm's occurrence [default: the present one]
    #[arg(long, value_name = "ID")]
    occurrence: Option<String>,
}

impl Target {
    pub fn command(&self, command: Action, length: Option<Length>) -> Result<()> {
        let Signed { device, file, .. } = &self.signed;
        let snapshot = file.snapshot()?;
        let status = snapshot.devices.iter().find(|it| it.name == *device);
        // With no alarm to name, the shelf is for the whole device.
        let is_whole = |status: &DeviceStatus| match command {
            Action::Shelve => status.alarms.iter().all(|event| event.maintenance),
            Action::Unshelve => status.standing == DeviceState::Maintenance,
            Action::Acknowledge | Action::Accept => false,
        };
        if self.alarm.is_none() && self.occurrence.is_none() && status.is_some_and(is_whole) {
            return self.signed.maintain(length);
        }
        let occurrence = self
            .occurrence
            .clone()
            .map_or_else(|| self.present_occurrence(command, &snapshot), Ok)?;
        let Signature { by, reason } = self.signed.signature();
        let command = Command { command, occurrence, length, by, reason };
        Ok(say_line(match file.call(&Query::Command { device: device.clone(), command })? {
            Response::Done(Some(event)) => {
                format!("{}: {}", event.device, describe(&event, &TimeZone::system()))
            }
            _ => "That had been done already.".into(),
        })?)
    }

    fn present_occurrence(&self, action: Action, snapshot: &Snapshot) -> Result<String> {
        let device = &self.signed.device;
        let all = || {
            snapshot.system.iter().chain(snapshot.devices.iter().flat_map(|device| &device.alarms))
        };
        let fits = |event: &&Event| match action {
            Action::Acknowledge => matches!(event.state, State::Unacknowledged | State::Returned),
            Action::Shelve | Action::Accept => true,
            Action::Unshelve => event.state == State::Shelved,
        };
        let own = all().filter(|event| {
            event.device == *device && self.alarm.is_none_or(|kind| kind == event.alarm)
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
            [] if names().any(|name| name == *device) => {
                let state = match action {
                    Action::Acknowledge => "unacknowledged ",
                    Action::Shelve | Action::Accept => "",
                    Action::Unshelve => "shelved ",
                };
                let kind = self.alarm.map(|kind| format!("{} ", kind.name())).unwrap_or_default();
                bail!("{} has no {state}{kind}alarm", device)
            }
            [] => bail!(
                "there is no device {}{}",
                device,
                closest(device, names())
                    .map(|meant| format!("; did you mean {meant}?"))
                    .unwrap_or_default()
            ),
            _ => bail!("{} has two alarms; add `condition` or `data`", device),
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
