//! The verbs for what happens to a machine in service: planned work, and changes of its model.

use anyhow::{Result, anyhow, bail};
use jiff::tz::TimeZone;

use super::{
    ConfigFile,
    operate::{Signed, signed_by},
    say_line,
};
use crate::{
    config,
    daemon::messages::{Query, Response},
    report::local,
    store::versions::Versions,
    time::Length,
};

#[derive(clap::Args)]
pub struct Accept {
    /// Act only if this is still the alarm's occurrence
    #[arg(long, value_name = "ID")]
    occurrence: Option<String>,
    #[command(flatten)]
    signed: Signed,
}

impl Accept {
    pub fn run(&self) -> Result<()> {
        let (device, signature) = (self.signed.device.clone(), self.signed.signature());
        remodel(
            &self.signed,
            &Query::Accept { device, occurrence: self.occurrence.clone(), signature },
        )
    }
}

#[derive(clap::Args)]
pub struct Rollback {
    /// A version as `models` lists it; 0 is the monitor's file, or learning anew [default: the one before]
    #[arg(long, value_name = "VERSION")]
    to: Option<u32>,
    #[command(flatten)]
    signed: Signed,
}

impl Rollback {
    pub fn run(&self) -> Result<()> {
        let (device, signature) = (self.signed.device.clone(), self.signed.signature());
        remodel(&self.signed, &Query::Rollback { device, to: self.to, signature })
    }
}

fn remodel(Signed { device, file, .. }: &Signed, query: &Query) -> Result<()> {
    match file.call(query)? {
        Response::Remodelled(version, message) => {
            Ok(say_line(format!("{device} has version {version}: {message}."))?)
        }
        _ => bail!("the daemon gave no model"),
    }
}

#[derive(clap::Args)]
pub struct Maintenance {
    /// How long, as in 8h; at most 30 days
    #[arg(long = "for", value_name = "LENGTH", required_unless_present = "end")]
    length: Option<Length>,
    /// End it now
    #[arg(long, conflicts_with = "length")]
    end: bool,
    #[command(flatten)]
    signed: Signed,
}

impl Maintenance {
    pub fn run(&self) -> Result<()> {
        self.signed.maintain(self.length)
    }
}

#[derive(clap::Args)]
pub struct Models {
    /// As `status` shows it
    device: String,
    #[command(flatten)]
    file: ConfigFile,
}

impl Models {
    pub fn run(&self) -> Result<()> {
        let folder = config::load_state_dir(&self.file.config)?;
        let versions = Versions::of(&folder, &self.device).map_err(|why| anyhow!(why))?;
        let Some(last) = versions.changes.last() else {
            return Ok(say_line(format!("The gateway has made no model for {}.", self.device))?);
        };
        for entry in &versions.changes {
            let (time, signed) = (local(entry.time, &TimeZone::system()), &entry.signature);
            say_line(format!(
                "{time}  version {}{}: {}",
                entry.version,
                signed_by(signed),
                entry.message
            ))?;
        }
        Ok(say_line(match last.version {
            0 => "None of these is in force.".into(),
            version => format!(
                "In force, unless the monitor has had a new model file since: {}",
                versions.path(version).display()
            ),
        })?)
    }
}
