//! The verbs that copy from and to the state folder.

use std::{io, path::PathBuf};

use anyhow::{Context, Result, bail, ensure};
use atomic_write_file::AtomicWriteFile;

use super::{
    ConfigFile,
    input::{Period, Zone},
    say_line,
};
use crate::{
    archive::{Reader, export},
    config,
    daemon::{control::Home, messages::Query},
    names::count,
    store::backup,
};

impl ConfigFile {
    /// The state folder, with every row that a running daemon has had so far.
    fn flushed_state_dir(&self) -> Result<PathBuf> {
        // Without a daemon there is nothing to wait for.
        let _ = self.call(&Query::Flush);
        Ok(config::load_state_dir(&self.config)?)
    }
}

#[derive(clap::Args)]
pub struct Export {
    /// As `status` shows it
    device: String,
    /// Where to write the rows
    #[arg(short, long, value_name = "FILE.csv")]
    output: PathBuf,
    /// Write the long record instead: health, values and expected values, every 15 minutes
    #[arg(long)]
    long: bool,
    #[command(flatten)]
    period: Period,
    #[command(flatten)]
    zone: Zone,
    #[command(flatten)]
    file: ConfigFile,
}

impl Export {
    pub fn run(&self) -> Result<()> {
        let (folder, window) =
            (self.file.flushed_state_dir()?, self.period.window(&self.zone.get())?);
        let (reader, output) = (Reader::new(&folder, &self.device), self.output.display());
        let mut file = AtomicWriteFile::open(&self.output).with_context(|| output.to_string())?;
        let rows = match self.long {
            true => export::long(&reader, &window, &mut file),
            false => export::samples(&reader, &window, &mut file),
        };
        let rows = rows.with_context(|| format!("from {} to {output}", folder.display()))?;
        ensure!(
            rows > 0,
            "the archive in {} has no such rows of {}",
            folder.display(),
            self.device
        );
        file.commit().with_context(|| output.to_string())?;
        Ok(say_line(format!("Wrote {} to {output}.", count(rows, "row")))?)
    }
}

#[derive(clap::Args)]
pub struct Backup {
    /// The backup's folder
    folder: PathBuf,
    #[command(flatten)]
    file: ConfigFile,
}

impl Backup {
    pub fn make(&self) -> Result<()> {
        let (state_dir, folder) = (self.file.flushed_state_dir()?, self.folder.display());
        backup::back_up(&state_dir, &self.folder)
            .with_context(|| format!("from {} to {folder}", state_dir.display()))?;
        Ok(say_line(format!(
            "Wrote {folder}. The configuration and the model files that it names are not in it."
        ))?)
    }

    pub fn restore(&self) -> Result<()> {
        let state_dir = config::load_state_dir(&self.file.config)?;
        let _lock = match Home::take(&state_dir) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                bail!("the daemon is running in {}; stop it first", state_dir.display())
            }
            home => home.with_context(|| state_dir.display().to_string())?,
        };
        backup::restore(&self.folder, &state_dir)
            .with_context(|| self.folder.display().to_string())?;
        Ok(say_line(format!(
            "Restored {}. What was there is in its folder before-restore.",
            state_dir.display()
        ))?)
    }
}
