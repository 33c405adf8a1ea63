//! Model files on disk.

use std::{
    collections::BTreeMap,
    io::Write,
    path::{Path, PathBuf},
    sync::Arc,
};

use atomic_write_file::AtomicWriteFile;

use super::Error;
use crate::{
    engine::SYSTEM_MARK,
    names::{stable_hash, unescape},
    trained::Trained,
};

/// The model, and the fingerprint of its file.
pub fn read(path: &Path) -> Result<(Arc<Trained>, u64), Error> {
    let bytes = std::fs::read(path).map_err(|error| Error::new(path, error))?;
    let trained = Trained::from_json(&bytes).map_err(|why| Error::new(path, why))?;
    Ok((Arc::new(trained), stable_hash(&bytes)))
}

/// A reader sees the old file or the new one, never a part.
pub fn write(path: &Path, trained: &Trained) -> Result<(), Error> {
    let written = || -> std::io::Result<()> {
        let mut bytes = serde_json::to_vec(trained)?;
        bytes.push(b'\n');
        std::fs::create_dir_all(path.parent().unwrap_or(path))?;
        let mut file = AtomicWriteFile::open(path)?;
        file.write_all(&bytes)?;
        file.commit()
    };
    written().map_err(|error| Error::new(path, error))
}

/// The files that fit `pattern`, by device. Names come from the folder, never from a message.
pub fn by_device(pattern: &Path, may_be_none: bool) -> Result<BTreeMap<String, PathBuf>, String> {
    let name = pattern.file_name().unwrap_or_default().to_string_lossy();
    let (start, end) = name
        .split_once("{device}")
        .ok_or("{device} belongs in the file's name, not its folder's")?;
    let folder = pattern.parent().filter(|it| *it != Path::new("")).unwrap_or(Path::new("."));
    let entries = match std::fs::read_dir(folder) {
        Err(error) if may_be_none && error.kind() == std::io::ErrorKind::NotFound => {
            return Ok(BTreeMap::new());
        }
        entries => entries.map_err(|error| format!("{}: {error}", folder.display()))?,
    };
    let named = |entry: std::fs::DirEntry| {
        let file = entry
            .file_name()
            .into_string()
            .ok()
            .filter(|it| !it.starts_with(['.', SYSTEM_MARK]))?;
        Some((unescape(file.strip_prefix(start)?.strip_suffix(end)?).into_owned(), entry.path()))
    };
    let files: BTreeMap<_, _> = entries.flatten().filter_map(named).collect();
    if files.is_empty() && !may_be_none {
        Err(format!("no file is named like {}", pattern.display()))
    } else {
        Ok(files)
    }
}
