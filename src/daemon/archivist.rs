//! The thread that writes the archive. Rows that it cannot take in time are dropped, so the engine
//! never waits for it.

use std::{
    path::Path,
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicUsize, Ordering::Relaxed},
        mpsc,
    },
    thread::{self, JoinHandle},
    time::Instant,
};

use super::messages::ArchiveReport;
use crate::{
    archive::{Batch, Budget, TIERS, Writer},
    engine::Kept,
    rows::kept::{KeptRow, Tier},
    time::Micros,
};

const BATCH_BYTES: usize = 112 << 10;
/// Each device's training reads the index of every batch of these rows, so they are few and large.
const LEARNING_BATCH_BYTES: usize = 8 * BATCH_BYTES;
const WAITING_BYTES: usize = 64 * BATCH_BYTES;

pub type Job = Box<dyn FnOnce() + Send>;

enum Errand {
    Write(Tier, Batch),
    Budget(Budget),
    Sync,
    /// To be done once all before it is written.
    Then(Job),
    Stop,
}

#[derive(Default)]
struct Seen {
    /// In bytes.
    waiting: AtomicUsize,
    report: Mutex<ArchiveReport>,
}

impl Seen {
    fn update(&self, change: impl FnOnce(&mut ArchiveReport)) {
        change(&mut self.report.lock().unwrap_or_else(PoisonError::into_inner));
    }
}

/// The way to that thread.
#[derive(Clone)]
pub struct Door(mpsc::Sender<Errand>, Arc<Seen>);

impl Door {
    pub fn write(&self, tier: Tier, batch: Batch) {
        if self.1.waiting.load(Relaxed) >= WAITING_BYTES {
            return self.1.update(|report| report.rows_dropped += batch.rows() as u64);
        }
        self.1.waiting.fetch_add(batch.len(), Relaxed);
        self.send(Errand::Write(tier, batch));
    }

    fn send(&self, errand: Errand) {
        // It is gone only once the daemon stops.
        let _ = self.0.send(errand);
    }
}

/// Gathers rows into batches, on the engine's thread.
pub struct Archivist {
    pub door: Door,
    batches: [Batch; TIERS.len()],
    is_on: bool,
}

impl Archivist {
    pub fn start(state_dir: &Path, budget: Budget) -> std::io::Result<(Self, JoinHandle<()>)> {
        let ((errands, inbox), seen) = (mpsc::channel(), Arc::<Seen>::default());
        let (writer, door) = (Writer::new(state_dir, budget), Door(errands, seen.clone()));
        let thread = thread::Builder::new()
            .name("archive".into())
            .spawn(move || serve(writer, &inbox, &seen))?;
        let mut archivist = Self { door, batches: Default::default(), is_on: true };
        archivist.set_budget(budget);
        Ok((archivist, thread))
    }

    pub fn set_budget(&mut self, budget: Budget) {
        self.is_on = budget.disk.min(budget.writes_a_day) > 0;
        self.door.send(Errand::Budget(budget));
    }

    pub fn is_on(&self) -> bool {
        self.is_on
    }

    pub fn keep(&mut self, kept: Kept<'_>) {
        let batch = &mut self.batches[kept.tier as usize];
        if self.is_on {
            batch.push(kept);
        }
        let full = if kept.tier == Tier::Learning { LEARNING_BATCH_BYTES } else { BATCH_BYTES };
        if batch.len() >= full {
            self.door.write(kept.tier, batch.take());
        }
    }

    /// A device's points of the fine record that are still to be written.
    pub fn unwritten(&self, device: &str) -> Vec<KeptRow> {
        self.batches[Tier::Fine as usize].rows_of(device, Tier::Fine)
    }

    fn flush(&mut self) {
        for (batch, (tier, ..)) in self.batches.iter_mut().zip(TIERS).filter(|it| !it.0.is_empty())
        {
            self.door.write(tier, batch.take());
        }
    }

    /// Makes every row so far survive a power cut.
    pub fn sync(&mut self) {
        self.flush();
        self.door.send(Errand::Sync);
    }

    /// Does a quick job once every row so far can be read.
    pub fn then(&mut self, job: impl FnOnce() + Send + 'static) {
        self.flush();
        self.door.send(Errand::Then(Box::new(job)));
    }

    pub fn stop(&mut self) {
        self.sync();
        self.door.send(Errand::Stop);
    }

    pub fn report(&self) -> ArchiveReport {
        self.door.1.report.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

fn serve(mut writer: Writer, inbox: &mpsc::Receiver<Errand>, seen: &Seen) {
    let started = Instant::now();
    for errand in inbox {
        match errand {
            Errand::Write(tier, batch) => {
                let (rows, bytes) = (batch.rows() as u64, batch.len());
                let written = writer.write(tier, batch, started.elapsed().as_micros() as Micros);
                seen.waiting.fetch_sub(bytes, Relaxed);
                seen.update(|report| {
                    report.rows_dropped += if matches!(written, Ok(true)) { 0 } else { rows };
                    report.trouble = written.err().map(|error| error.to_string());
                });
            }
            // A failure shows again in the next write.
            Errand::Budget(budget) => {
                writer.budget = budget;
                let _ = writer.make_room(0);
            }
            Errand::Sync => _ = writer.sync(),
            Errand::Then(job) => job(),
            Errand::Stop => return,
        }
        seen.update(|report| (report.held, report.written) = (writer.held(), writer.written));
    }
}
