//! The models that the gateway has made for each device.
//!
//! A version's file never changes, and is on the disk before the list that names it is replaced.
//! So whenever power fails, exactly one whole model is in force.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use atomic_write_file::AtomicWriteFile;
use serde::{Deserialize, Serialize};

use crate::{
    alarm::Signature,
    engine::{ModelChange, OwnModel},
    history::model_file,
    names::{escape, stable_hash},
    time::Time,
    trained::Trained,
};

pub const FOLDER: &str = "models";
pub(super) const LIST: &str = "versions.json";

/// One device's. Version 0 stands for its monitor's model file, or for having none.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Versions {
    #[serde(skip)]
    folder: PathBuf,
    pub device: String,
    /// The fingerprint of the monitor's model file at the last change.
    file: Option<u64>,
    /// The last one says which version is in force.
    pub changes: Vec<Entry>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    pub version: u32,
    /// The version that a rollback from this one goes to.
    before: u32,
    pub time: Time,
    pub message: String,
    pub signature: Signature,
}

impl Versions {
    pub fn of(state_dir: &Path, device: &str) -> Result<Self, String> {
        // A file's name is shorter than a device's may be.
        let name = escape(device);
        let name = format!(
            "{}-{:016x}",
            &name[..name.floor_char_boundary(100)],
            stable_hash(device.as_bytes())
        );
        let folder = state_dir.join(FOLDER).join(name);
        Ok(Self::read(&folder)?.unwrap_or(Self {
            folder,
            device: device.into(),
            ..Self::default()
        }))
    }

    pub fn all(state_dir: &Path) -> impl Iterator<Item = Result<Self, String>> + use<> {
        let folders = fs::read_dir(state_dir.join(FOLDER)).into_iter().flatten().flatten();
        folders.filter_map(|folder| Self::read(&folder.path()).transpose())
    }

    fn read(folder: &Path) -> Result<Option<Self>, String> {
        let failed =
            |why: &dyn std::fmt::Display| format!("{}: {why}", folder.join(LIST).display());
        match fs::read(folder.join(LIST)) {
            Ok(bytes) => serde_json::from_slice(&bytes).map_err(|error| failed(&error)),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(failed(&error)),
        }
        .map(|read: Option<Self>| read.map(|it| Self { folder: folder.into(), ..it }))
    }

    pub fn path(&self, version: u32) -> PathBuf {
        self.folder.join(format!("{version}.json"))
    }

    /// The one in force while the monitor has a model file with this fingerprint.
    fn in_force(&self, file: Option<u64>) -> Option<&Entry> {
        self.changes.last().filter(|last| last.version > 0 && (file.is_none() || file == self.file))
    }

    /// The last change, with its model loaded.
    pub fn last(&self) -> Result<Option<ModelChange>, String> {
        self.changes.last().map(|entry| self.load(entry)).transpose()
    }

    fn load(
        &self,
        Entry { version, message, signature, .. }: &Entry,
    ) -> Result<ModelChange, String> {
        let read = (*version > 0).then(|| model_file::read(&self.path(*version)));
        let read = read.transpose().map_err(|error| error.to_string())?;
        Ok(ModelChange {
            model: read.map(|(trained, fingerprint)| OwnModel {
                trained,
                fingerprint,
                file: self.file,
            }),
            version: *version,
            message: message.clone(),
            signature: signature.clone(),
            accepts: None,
        })
    }

    /// Puts a new version in force.
    pub fn add(
        mut self,
        (trained, message): (&Trained, String),
        file: Option<u64>,
        (signature, time): (Signature, Time),
    ) -> Result<ModelChange, String> {
        let version = 1 + self.changes.iter().map(|entry| entry.version).max().unwrap_or(0);
        model_file::write(&self.path(version), trained).map_err(|error| error.to_string())?;
        let before = self.in_force(file).map_or(0, |entry| entry.version);
        self.commit(Entry { version, before, time, message, signature }, file)
    }

    /// Puts a version in force again: `to`, or the one before the present.
    pub fn roll_back(
        mut self,
        to: Option<u32>,
        file: Option<u64>,
        (signature, time): (Signature, Time),
    ) -> Result<ModelChange, String> {
        let (device, present) = (&self.device, self.in_force(file));
        let version = match to.or(present.map(|entry| entry.before)) {
            None => return Err(format!("{device} has no model of its own to go back from")),
            Some(0) if to.is_none() && file.is_none() => {
                return Err(format!(
                    "{device} has only the model that it learned; `--to 0` makes it learn anew"
                ));
            }
            Some(version) => version,
        };
        let made = self.changes.iter().find(|entry| entry.version == version);
        let (before, message) = match (made, file) {
            (_, Some(_)) if version == 0 => (0, "back to the monitor's model file".into()),
            (_, None) if version == 0 => (0, "back to having no model".into()),
            (Some(made), _) => (made.before, format!("back to version {version}")),
            (None, _) => {
                return Err(format!(
                    "{device} has no version {version}; `offkilter models` lists them"
                ));
            }
        };
        self.commit(Entry { version, before, time, message, signature }, file)
    }

    fn commit(&mut self, entry: Entry, file: Option<u64>) -> Result<ModelChange, String> {
        self.file = file;
        let change = self.load(&entry)?;
        self.changes.push(entry);
        let written = || -> io::Result<()> {
            fs::create_dir_all(&self.folder)?;
            let mut list = AtomicWriteFile::open(self.folder.join(LIST))?;
            list.write_all(&serde_json::to_vec_pretty(self)?)?;
            list.commit()?;
            // The device's folder may be new too.
            self.folder
                .ancestors()
                .skip(1)
                .take(2)
                .try_for_each(|it| fs::File::open(it)?.sync_all())
        };
        written().map(|()| change).map_err(|error| format!("{}: {error}", self.folder.display()))
    }
}
