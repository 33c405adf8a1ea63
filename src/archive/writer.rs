//! Appends batches within a budget of disk and of bytes written a day.

use std::{
    collections::{HashSet, VecDeque},
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
};

use super::{Batch, FOLDER, TIERS, segment_path, segments};
use crate::{
    rows::kept::Tier,
    time::{DAY, Micros},
};

/// A segment is this part of the budget, so that little goes at a time.
const SEGMENTS: u64 = 64;
/// What is left free on the disk, for the alarms and for the rest of the system.
const RESERVE: u64 = 64 << 20;
/// What a sync writes beside the data: the last page again, and the file system's own record.
const SYNC_BYTES: f64 = 16_384.0;
/// The share of a day's writes that may be saved up.
const SAVED_UP: f64 = 0.1;
/// A kept value, with its part of the row's time and the index, takes no more.
const VALUE_BYTES: f64 = 8.0;

/// In bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Budget {
    pub disk: u64,
    pub writes_a_day: u64,
}

impl Budget {
    /// For all the devices that learn for this long.
    pub fn learning_values(self, length: Micros) -> usize {
        let share = TIERS[Tier::Learning as usize].2;
        let written = self.writes_a_day as f64 * (length as f64 / DAY as f64 + SAVED_UP);
        (share * written.min(self.disk as f64) / VALUE_BYTES) as usize
    }
}

#[derive(Default)]
struct Log {
    /// Number and bytes, oldest first.
    segments: VecDeque<(u64, u64)>,
    /// The last segment, and the formats that it describes.
    open: Option<(File, HashSet<u64>)>,
    is_dirty: bool,
}

impl Log {
    fn bytes(&self) -> u64 {
        self.segments.iter().map(|(_, bytes)| bytes).sum()
    }
}

pub struct Writer {
    folder: PathBuf,
    pub budget: Budget,
    logs: [Log; TIERS.len()],
    /// The bytes that may be written now, and the steady time of that count.
    allowance: (f64, Micros),
    buffers: [Vec<u8>; 2],
    pub written: u64,
}

impl Writer {
    /// Nothing is appended to a segment from before, whose end a power cut may have torn.
    pub fn new(state_dir: &Path, budget: Budget) -> Self {
        let folder = state_dir.join(FOLDER);
        let log = |(tier, ..): (Tier, &str, f64)| {
            let size =
                |number| Some((number, segment_path(&folder, tier, number).metadata().ok()?.len()));
            let numbers = segments(&folder, tier).unwrap_or_default();
            Log { segments: numbers.into_iter().filter_map(size).collect(), ..Log::default() }
        };
        let (logs, allowance) = (TIERS.map(log), (SAVED_UP * budget.writes_a_day as f64, 0));
        Self { folder, budget, logs, allowance, buffers: Default::default(), written: 0 }
    }

    pub fn held(&self) -> u64 {
        self.logs.iter().map(Log::bytes).sum()
    }

    /// Gives whether the day's budget allowed it. The recent rows give way first.
    pub fn write(&mut self, tier: Tier, batch: Batch, steady: Micros) -> io::Result<bool> {
        let (daily, (left, counted)) = (self.budget.writes_a_day as f64, self.allowance);
        let left = (left + daily * (steady - counted) as f64 / DAY as f64).min(SAVED_UP * daily);
        self.allowance = (left, steady);
        let kept_back =
            if matches!(tier, Tier::Recent | Tier::Fine) { SAVED_UP * daily / 2.0 } else { 0.0 };
        if left <= kept_back || !self.make_room(2 * batch.len() as u64)? {
            return Ok(false);
        }
        let appended = self.append(tier, batch);
        self.logs[tier as usize].open.take_if(|_| appended.is_err());
        appended.map(|()| true)
    }

    fn append(&mut self, tier: Tier, batch: Batch) -> io::Result<()> {
        let log = &mut self.logs[tier as usize];
        let (number, bytes) = log.segments.back().copied().unwrap_or_default();
        let is_over = |_: &mut _| {
            bytes >= self.budget.disk / SEGMENTS
                || !segment_path(&self.folder, tier, number).exists()
        };
        log.open.take_if(is_over).map(|(file, _)| file.sync_data()).transpose()?;
        let (file, formats) = match &mut log.open {
            Some(open) => open,
            None => {
                let file = File::create(segment_path(&self.folder, tier, number + 1))?;
                log.segments.push_back((number + 1, 0));
                log.open.insert((file, HashSet::new()))
            }
        };
        batch.encode(|format| formats.insert(format), &mut self.buffers);
        let bytes = self.buffers.iter().map(|buffer| buffer.len() as u64).sum::<u64>();
        log.segments.back_mut().into_iter().for_each(|last| last.1 += bytes);
        (log.is_dirty, self.written) = (true, self.written + bytes);
        self.allowance.0 -= bytes as f64;
        self.buffers.iter().try_for_each(|buffer| file.write_all(buffer))
    }

    /// Deletes the oldest segments of the tier that is furthest over its share. Gives whether the
    /// budget has room.
    pub fn make_room(&mut self, bytes: u64) -> io::Result<bool> {
        fs::create_dir_all(&self.folder)?;
        loop {
            let disk = rustix::fs::statvfs(&self.folder)?;
            let is_full = disk.f_bavail.saturating_mul(disk.f_frsize) < RESERVE + bytes;
            if self.held() + bytes <= self.budget.disk && !is_full {
                return Ok(true);
            }
            let logs = self.logs.iter_mut().zip(TIERS).filter(|(log, _)| !log.segments.is_empty());
            let Some((log, (tier, ..))) =
                logs.max_by_key(|(log, tier)| (log.bytes() as f64 / tier.2) as u64)
            else {
                return if is_full { Err(io::ErrorKind::StorageFull.into()) } else { Ok(false) };
            };
            let oldest = log.segments.pop_front().unwrap_or_default().0;
            log.open.take_if(|_| log.segments.is_empty());
            match fs::remove_file(segment_path(&self.folder, tier, oldest)) {
                Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
                _ => {}
            }
        }
    }

    /// What has been written then survives a power cut.
    pub fn sync(&mut self) -> io::Result<()> {
        for log in &mut self.logs {
            if let Some((file, _)) = log.open.as_ref().filter(|_| std::mem::take(&mut log.is_dirty))
            {
                self.allowance.0 -= SYNC_BYTES;
                file.sync_data()?;
            }
        }
        Ok(())
    }
}
