//! From one device's readings to its frames, and on to its scorer.

use super::{Loss, context::Context, quality::bad_quality, scorer::Scorer};
use crate::{
    alarm::{Cause, Finding},
    decode::{Batch, Reading},
    maths::cache::prefetch,
    rows::{
        align::{Aligner, Refusal},
        frame::{Cell, Frame, Timing},
        gather::{Gatherer, Workbench},
        operation::Phase,
    },
    time::{Micros, Time},
};

/// Why a message gave a device nothing.
pub enum Rejection {
    /// Not a fault by itself: shared topics carry other channels, and brokers repeat themselves.
    Harmless(Loss),
    Faulty(Loss, Box<Finding>),
}

impl Rejection {
    pub fn faulty(loss: Loss, cause: Cause, why: String) -> Self {
        Self::Faulty(loss, Box::new(Finding::data(cause, why, Vec::new())))
    }
}

/// The time that a message covers, if any of it was new and usable.
pub type Receipt = Result<Micros, Rejection>;

pub struct Pipeline {
    pub scorer: Scorer,
    gatherer: Gatherer,
    aligner: Aligner,
}

impl Pipeline {
    pub fn new(scorer: Scorer) -> Self {
        let aligner = Aligner::of(&scorer.profile.format.channels);
        Self { scorer, gatherer: Gatherer::default(), aligner }
    }

    /// Keeps as much as `scorer`'s profile can use of what has been received so far.
    pub fn replace_scorer(mut self, mut scorer: Scorer, context: &mut Context<'_>) -> Self {
        let (old, new) = (self.scorer.profile.clone(), scorer.profile.clone());
        let same_frames = new.takes_frames_of(&old);
        if !same_frames {
            self.interrupt(context);
            scorer = Scorer::new(
                scorer.name,
                new.clone(),
                scorer.scores_every,
                &context.shared.alarm_table,
            );
        }
        if same_frames && old.fingerprint == new.fingerprint && old.tuning == new.tuning {
            (self.scorer.profile, self.scorer.scores_every) = (new, scorer.scores_every);
            return self;
        }
        if old.fingerprint == new.fingerprint {
            scorer.condition.recall(self.scorer.condition.memories());
        }
        self.scorer.keeper.finish(&old.format, context.out);
        if same_frames {
            return Self { scorer, ..self };
        }
        // A value that is sent only on change will not come again.
        let mut fresh = Self::new(scorer);
        for (name, &value) in old.inputs.names.iter().zip(self.aligner.held()) {
            if let Some(slot) = new.inputs.slot(name) {
                fresh.aligner.seed(Cell { time: Time::default(), slot: slot as u32, value });
            }
        }
        fresh
    }

    #[inline(always)]
    pub fn prefetch(&self) {
        prefetch(self.aligner.held());
        prefetch(self.scorer.last_tracker());
    }

    pub fn receive(
        &mut self,
        message: (&[Reading], &Batch),
        bench: &mut Workbench,
        context: &mut Context<'_>,
    ) -> Receipt {
        let gathered = (self.gatherer)
            .gather(&self.scorer.profile.inputs, message, bench, context.now.wall)
            .map_err(|why| Rejection::faulty(Loss::Unreadable, Cause::Unreadable, why))?;
        if gathered.after_gap {
            self.interrupt(context);
        }
        if gathered.is_paused {
            (self.scorer.phase, self.scorer.has_new_row) = (Phase::Stopped, true);
        }
        match &bench.cells[..] {
            [] if gathered.had_waveform => Ok(0),
            [] => Err(Rejection::Harmless(Loss::Irrelevant)),
            cells => {
                self.align(cells, message.0[0].time.is_some(), self.scorer.profile.timing, context)
            }
        }
    }

    /// Takes a row of history, which has been joined already.
    pub fn receive_row(
        &mut self,
        (row, mode_text): (Frame<'_>, &str),
        Workbench { cells, .. }: &mut Workbench,
        context: &mut Context<'_>,
    ) -> Receipt {
        if row.after_gap {
            self.interrupt(context);
        }
        mode_text.clone_into(&mut self.gatherer.mode_text);
        cells.clear();
        cells.extend((0..).zip(row.values).map(|(slot, &value)| Cell {
            time: row.time,
            slot,
            value,
        }));
        let timing = Timing { resampled: false, by_exception: false, ..self.scorer.profile.timing };
        self.align(cells, true, timing, context)
    }

    pub fn hold(&mut self, cells: impl Iterator<Item = Cell>) {
        cells.for_each(|cell| self.aligner.seed(cell));
    }

    /// Takes a retained message's values as the ones to hold, but not as a sample.
    pub fn seed(&mut self, readings: &[Reading], batch: &Batch) {
        let inputs = &self.scorer.profile.inputs;
        let cells =
            readings.iter().filter_map(|reading| self.gatherer.seed(inputs, reading, batch));
        cells.for_each(|cell| self.aligner.seed(cell));
    }

    fn align(
        &mut self,
        cells: &[Cell],
        stamped: bool,
        timing: Timing,
        context: &mut Context<'_>,
    ) -> Receipt {
        let Self { scorer, gatherer, aligner } = self;
        if let Some(run) = scorer.profile.gate_slots.run
            && cells.iter().any(|cell| cell.slot as usize == run)
        {
            // It has reported now, however long ago it changed.
            scorer.run_unreported = None;
        }
        let (now, first, last) = (context.now, cells[0].time, cells[cells.len() - 1].time);
        let take = &mut |frame: Frame<'_>| scorer.take(frame, &gatherer.mode_text, context);
        let outcome = aligner.push(cells, stamped, &timing, now, take);
        if let Some(Cell { time, slot, .. }) = aligner.conflict.take() {
            let (device, channel) = (&scorer.name, &scorer.profile.inputs.names[slot as usize]);
            let why = format_args!(
                "{device} gives {channel} two values for {time}; do two senders use that name?"
            );
            context.lose(Loss::Conflict, why);
        }
        scorer.quality.count_message(outcome != Err(Refusal::Untimely));
        outcome.map(|()| last - first).map_err(|refusal| match refusal {
            Refusal::Surplus => Rejection::Harmless(Loss::TooFrequent),
            Refusal::Duplicate => Rejection::Harmless(Loss::Duplicate),
            Refusal::Untimely => {
                let why = format!("its time, {last}, is out of order or cannot be true");
                Rejection::faulty(Loss::Untimely, Cause::OutOfOrder, why)
            }
            Refusal::Unusable => {
                let names =
                    scorer.profile.inputs.sources_of(cells.iter().map(|cell| cell.slot as usize));
                let finding = Finding::data(Cause::BadQuality, bad_quality(&names), names);
                Rejection::Faulty(Loss::BadQuality, Box::new(finding))
            }
        })
    }

    pub fn deadline(&self) -> Option<Micros> {
        self.aligner.deadline(&self.scorer.profile.timing)
    }

    pub fn advance(&mut self, context: &mut Context<'_>) {
        let Self { scorer, gatherer, aligner } = self;
        let (timing, steady) = (scorer.profile.timing, context.now.steady);
        aligner.advance(&timing, steady, &mut |frame| {
            scorer.take(frame, &gatherer.mode_text, context)
        });
    }

    /// Lets go of all that still waits.
    pub fn finish(&mut self, context: &mut Context<'_>) {
        self.interrupt(context);
        self.scorer.keeper.finish(&self.scorer.profile.format, context.out);
    }

    pub fn interrupt(&mut self, context: &mut Context<'_>) {
        let Self { scorer, gatherer, aligner } = self;
        let timing = scorer.profile.timing;
        aligner.interrupt(&timing, &mut |frame| scorer.take(frame, &gatherer.mode_text, context));
    }
}
