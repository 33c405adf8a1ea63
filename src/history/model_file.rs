//! Model files on disk.

use std::{io::Write, path::Path, sync::Arc};

use atomic_write_file::AtomicWriteFile;

use super::Error;
use crate::{names::stable_hash, trained::Trained};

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
