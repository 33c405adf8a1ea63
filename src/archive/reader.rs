//! Reads one device's rows, while the daemon writes or not. Damage costs only the rows in it.

use std::{
    collections::HashMap,
    fs::File,
    io,
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{
    FOLDER,
    batch::{self, DESCRIPTION, Entry, HEAD_BYTES, Head},
    segment_path, segments,
};
use crate::{
    names::stable_hash,
    rows::kept::{KeptRow, RowFormat, Tier},
    time::Time,
};

pub struct Reader {
    folder: PathBuf,
    device: u64,
}

/// One device's blocks in one segment.
struct Segment {
    file: File,
    tier: Tier,
    blocks: Vec<(Entry, Arc<RowFormat>)>,
}

impl Reader {
    pub fn new(state_dir: &Path, device: &str) -> Self {
        Self { folder: state_dir.join(FOLDER), device: stable_hash(device.as_bytes()) }
    }

    /// A segment that has been deleted meanwhile is left out.
    fn segments(&self, tier: Tier) -> io::Result<impl DoubleEndedIterator<Item = Segment>> {
        let open = move |number| File::open(segment_path(&self.folder, tier, number));
        let numbers = segments(&self.folder, tier)?;
        if let Some(Err(error)) = numbers.last().map(|last| open(*last))
            && error.kind() == io::ErrorKind::PermissionDenied
        {
            return Err(error);
        }
        Ok(numbers
            .into_iter()
            .flat_map(open)
            .map(move |file| Segment::index(file, tier, self.device)))
    }

    /// Those of its rows in a tier, oldest first.
    pub fn formats(&self, tier: Tier) -> io::Result<Vec<Arc<RowFormat>>> {
        let blocks = self.segments(tier)?.flat_map(|segment| segment.blocks);
        Ok(itertools::Itertools::dedup_by(blocks.map(|it| it.1), |a, b| a.id == b.id).collect())
    }

    /// In the order in which they were written.
    pub fn rows(&self, tier: Tier) -> io::Result<impl DoubleEndedIterator<Item = KeptRow>> {
        let rows =
            |segment: Segment| (0..segment.blocks.len()).flat_map(move |block| segment.rows(block));
        Ok(self.segments(tier)?.flat_map(rows))
    }

    /// The last so many recent rows up to a time, oldest first.
    pub fn latest(&self, count: usize, until: Option<Time>) -> io::Result<Vec<KeptRow>> {
        let rows = self.rows(Tier::Recent)?.rev();
        let mut rows: Vec<KeptRow> = rows
            .skip_while(|row| until.is_some_and(|until| row.time > until))
            .take(count)
            .collect();
        rows.reverse();
        Ok(rows)
    }
}

impl Segment {
    fn index(file: File, tier: Tier, device: u64) -> Self {
        let length = file.metadata().map_or(0, |it| it.len());
        let mut segment = Self { file, tier, blocks: Vec::new() };
        let (mut at, mut descriptions, mut formats) = (0, HashMap::new(), HashMap::new());
        while let Some(head) = segment.read(at, HEAD_BYTES as u64).and_then(|it| Head::read(&it)) {
            let body = at + HEAD_BYTES as u64 + head.index_bytes;
            at = body + head.body_bytes;
            let index =
                (at <= length).then(|| segment.read(body - head.index_bytes, head.index_bytes));
            for entry in head.entries(&index.flatten().unwrap_or_default(), body) {
                if entry.format == DESCRIPTION {
                    descriptions.insert(entry.device, entry);
                } else if entry.device == device {
                    let format: &Option<Arc<RowFormat>> =
                        formats.entry(entry.format).or_insert_with(|| {
                            serde_json::from_slice(
                                &segment.block(descriptions.get(&entry.format)?)?,
                            )
                            .ok()
                        });
                    segment.blocks.extend(format.clone().map(|format| (entry, format)));
                }
            }
        }
        segment
    }

    fn read(&self, start: u64, bytes: u64) -> Option<Vec<u8>> {
        let mut buffer = vec![0; bytes as usize];
        self.file.read_exact_at(&mut buffer, start).ok().map(|()| buffer)
    }

    fn block(&self, entry: &Entry) -> Option<Vec<u8>> {
        self.read(entry.start, entry.bytes.into())
            .filter(|it| crc32fast::hash(it) == entry.checksum)
    }

    fn rows(&self, block: usize) -> Vec<KeptRow> {
        let (entry, format) = &self.blocks[block];
        batch::rows(&self.block(entry).unwrap_or_default(), format, self.tier)
    }
}
