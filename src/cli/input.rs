//! The options that say how to read history and how to judge it, which several verbs share.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, anyhow, bail};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use jiff::tz::TimeZone;

use crate::{
    detect::Settings,
    engine::{Profile, Tuning},
    history::{self, FileKind, Options, Window, csv::Declared, model_file},
    time::{Time, time_zone},
};

#[derive(clap::Args)]
pub struct Zone {
    /// The zone of times that state none, and of times shown [default: this machine's]
    #[arg(long, value_parser = time_zone, value_name = "ZONE", allow_hyphen_values = true)]
    timezone: Option<TimeZone>,
}

impl Zone {
    pub fn get(&self) -> TimeZone {
        self.timezone.clone().unwrap_or_else(TimeZone::system)
    }
}

#[derive(clap::Args)]
pub struct Period {
    /// Leave out what is before this time
    #[arg(long, value_name = "TIME")]
    from: Option<String>,
    /// Leave out this time and what is after it
    #[arg(long, value_name = "TIME")]
    to: Option<String>,
    /// Leave out a period; may be repeated
    #[arg(long, value_name = "FROM..TO")]
    exclude: Vec<String>,
}

impl Period {
    pub fn window(&self, zone: &TimeZone) -> Result<Window> {
        let time = |text: &str| Time::parse(text, zone).map_err(|why| anyhow!(why));
        let period = |text: &String| {
            let (from, to) = text
                .split_once("..")
                .context("--exclude takes two times, as in 2027-01-05..2027-01-07T12:00")?;
            let period = [time(from)?, time(to)?];
            if period[0] < period[1] {
                Ok(period)
            } else {
                Err(anyhow!("--exclude {text} ends before it begins"))
            }
        };
        Ok(Window {
            from: self.from.as_deref().map(time).transpose()?,
            to: self.to.as_deref().map(time).transpose()?,
            excluded: self.exclude.iter().map(period).collect::<Result<_>>()?,
        })
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Reading history")]
pub struct Input {
    /// CSV files, recordings, WAV files, or folders of them
    #[arg(required = true, value_name = "INPUT", help_heading = None)]
    inputs: Vec<PathBuf>,
    #[command(flatten)]
    period: Period,
    /// Use only this device
    #[arg(long, value_name = "NAME")]
    device: Option<String>,
    /// Give a channel another name; may be repeated
    #[arg(long, value_name = "OLD=NEW")]
    rename: Vec<String>,
    #[command(flatten)]
    pub zone: Zone,
    #[command(flatten)]
    table: Declared,
}

impl Input {
    /// The files, none of which may be among `outputs`.
    pub fn files(&self, outputs: &[Option<&Path>]) -> Result<Vec<(PathBuf, FileKind)>> {
        let files = history::files(&self.inputs)?;
        refuse_overwriting(files.iter().map(|(path, _)| path.as_path()), outputs)?;
        Ok(files)
    }

    pub fn options(&self) -> Result<Options> {
        let zone = self.zone.get();
        let pair = |text: &String| {
            text.rsplit_once('=')
                .map(|(old, new)| (old.into(), new.into()))
                .context("--rename takes OLD=NEW")
        };
        Ok(Options {
            window: self.period.window(&zone)?,
            table: self.table.clone(),
            device: self.device.clone(),
            rename: self.rename.iter().map(pair).collect::<Result<_>>()?,
            zone,
            ..Options::default()
        })
    }
}

pub fn refuse_overwriting<'a>(
    inputs: impl IntoIterator<Item = &'a Path>,
    outputs: &[Option<&Path>],
) -> Result<()> {
    let outputs: Vec<PathBuf> =
        outputs.iter().flatten().filter_map(|path| path.canonicalize().ok()).collect();
    match inputs.into_iter().find(|input| {
        !outputs.is_empty() && input.canonicalize().is_ok_and(|input| outputs.contains(&input))
    }) {
        Some(input) => bail!("{} is an input, and would be overwritten", input.display()),
        None => Ok(()),
    }
}

/// Shows only on a terminal, and leaves no trace.
pub fn progress(files: &[(PathBuf, FileKind)], doing: &'static str) -> ProgressBar {
    let bytes =
        files.iter().filter_map(|(path, _)| path.metadata().ok()).map(|file| file.len()).sum();
    let style = ProgressStyle::with_template("{spinner} {msg} {wide_bar} {percent}% {elapsed}")
        .unwrap_or_else(|_| ProgressStyle::default_bar());
    let bar = ProgressBar::new(bytes)
        .with_style(style)
        .with_message(doing)
        .with_finish(ProgressFinish::AndClear);
    if !bar.is_hidden() {
        bar.enable_steady_tick(std::time::Duration::from_millis(200));
    }
    bar
}

#[derive(clap::Args)]
pub struct Budget {
    /// How many false alarms a month one machine may raise
    #[arg(long, value_name = "RATE", default_value_t = Settings::default().false_alarms_per_month)]
    false_alarms_per_month: f64,
}

impl Budget {
    pub fn tuning(&self) -> Tuning {
        Tuning {
            detection: Settings {
                false_alarms_per_month: self.false_alarms_per_month,
                ..Settings::default()
            },
            ..Tuning::default()
        }
    }
}

pub fn profile(model: &Path, tuning: Tuning) -> Result<Arc<Profile>> {
    let (trained, fingerprint) = model_file::read(model)?;
    Ok(Arc::new(Profile::new(trained, fingerprint, tuning).map_err(|why| anyhow!(why))?))
}
