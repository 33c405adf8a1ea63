//! A copy of the state folder that is whole even while the daemon runs, and the way back.

use std::{
    fs,
    io::{self, ErrorKind},
    os::unix::fs::{DirBuilderExt, MetadataExt, chown},
    path::Path,
};

use super::{schema, versions};
use crate::archive;

const REPLACED: &str = "before-restore";

/// `to` appears only once it is complete.
pub fn back_up(state_dir: &Path, to: &Path) -> io::Result<()> {
    if to.exists() {
        return Err(io::Error::new(
            ErrorKind::AlreadyExists,
            "it exists already; name a new folder",
        ));
    }
    let partial = tempfile::tempdir_in(std::path::absolute(to)?.parent().unwrap_or(to))?;
    let store = schema::open_to_read(state_dir).map_err(io::Error::other)?;
    let copy = partial.path().join(schema::FILE);
    store.execute("VACUUM INTO ?", [copy.to_string_lossy()]).map_err(io::Error::other)?;
    for folder in [versions::FOLDER, archive::FOLDER] {
        copy_all(&state_dir.join(folder), &partial.path().join(folder), None)?;
    }
    fs::File::open(copy)?.sync_all()?;
    fs::rename(partial.path(), to)
}

/// The caller holds the state folder's lock. What was there is kept in a folder within it.
pub fn restore(from: &Path, state_dir: &Path) -> io::Result<()> {
    let failed = |why: schema::Error| {
        io::Error::other(format!("it is not a backup that can be used: {why}"))
    };
    schema::open_to_read(from).and_then(|store| schema::check(&store)).map_err(failed)?;
    let (owner, fresh) = (state_dir.metadata()?, tempfile::tempdir_in(state_dir)?);
    let parts = [schema::FILE, versions::FOLDER, archive::FOLDER];
    for part in parts {
        copy_all(&from.join(part), &fresh.path().join(part), Some(&owner))?;
    }
    let replaced = state_dir.join(REPLACED);
    unless_absent(fs::remove_dir_all(&replaced))?;
    fs::create_dir(&replaced)?;
    let logs = ["-wal", "-shm"].map(|suffix| format!("{}{suffix}", schema::FILE));
    for part in logs.iter().map(String::as_str).chain(parts) {
        unless_absent(fs::rename(state_dir.join(part), replaced.join(part)))?;
        unless_absent(fs::rename(fresh.path().join(part), state_dir.join(part)))?;
    }
    fs::File::open(state_dir)?.sync_all()
}

fn unless_absent(result: io::Result<()>) -> io::Result<()> {
    result.or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

/// A list of versions goes before the models that it names. What is deleted meanwhile is left out.
fn copy_all(from: &Path, to: &Path, owner: Option<&fs::Metadata>) -> io::Result<()> {
    let copy = || {
        if from.metadata()?.is_dir() {
            fs::DirBuilder::new().mode(0o750).create(to)?;
            copy_all(&from.join(versions::LIST), &to.join(versions::LIST), owner)?;
            for entry in fs::read_dir(from)? {
                let name = entry?.file_name();
                if name != versions::LIST {
                    copy_all(&from.join(&name), &to.join(&name), owner)?;
                }
            }
        } else {
            fs::copy(from, to)?;
        }
        owner.map_or(Ok(()), |owner| chown(to, Some(owner.uid()), Some(owner.gid())))?;
        fs::File::open(to)?.sync_all()
    };
    unless_absent(copy())
}
