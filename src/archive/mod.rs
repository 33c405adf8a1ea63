//! The gateway's memory of each device's rows.
//!
//! Each tier is a row of segment files, which are only ever appended to and deleted whole. A segment
//! is a row of batches, each with an index of its devices, so flash is written once and in order,
//! and one device is read without reading the others.

mod batch;
pub mod export;
mod reader;
mod writer;

use std::{
    fs, io,
    path::{Path, PathBuf},
};

pub use batch::Batch;
pub use reader::Reader;
pub use writer::{Budget, Writer};

use crate::rows::kept::Tier;

pub const FOLDER: &str = "archive";
/// With its name, and the share of the disk that it keeps when all want more.
pub const TIERS: [(Tier, &str, f64); 5] = [
    (Tier::Recent, "recent", 0.2),
    (Tier::Learning, "learning", 0.35),
    (Tier::Episodes, "episodes", 0.05),
    (Tier::Long, "long", 0.3),
    (Tier::Fine, "fine", 0.1),
];

fn segment_path(folder: &Path, tier: Tier, number: u64) -> PathBuf {
    folder.join(format!("{}-{number:010}", TIERS[tier as usize].1))
}

/// The numbers of a tier's segments, oldest first.
fn segments(folder: &Path, tier: Tier) -> io::Result<Vec<u64>> {
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries?,
    };
    let number = |entry: fs::DirEntry| {
        let name = entry.file_name().into_string().ok()?;
        name.strip_prefix(TIERS[tier as usize].1)?.strip_prefix('-')?.parse().ok()
    };
    let mut numbers: Vec<u64> = entries.flatten().filter_map(number).collect();
    numbers.sort_unstable();
    Ok(numbers)
}
