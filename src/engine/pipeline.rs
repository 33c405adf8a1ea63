//! From one device's readings to its frames.

use std::{fmt::Write, sync::Arc};

use super::{Loss, Profile, context::Context, judge::Judge, profile::Input, quality::bad_quality};
use crate::{
    alarm::{Cause, Finding},
    decode::{Batch, Reading, Value},
    signal::{
        align::{Aligner, Cell, Refusal, Timing},
        operation::mode_code,
        stream::{Analyser, Block, Stream},
    },
    time::{Micros, Time},
};

/// Buffers and transforms that serve one device after another.
#[derive(Default)]
pub struct Workbench {
    pub cells: Vec<Cell>,
    analysers: Vec<Analyser>,
    element_name: String,
}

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

pub struct Pipeline {
    pub judge: Judge,
    aligner: Aligner,
    streams: Vec<Stream>,
}

impl Pipeline {
    pub fn new(judge: Judge) -> Self {
        let streams = judge.profile.waveforms.iter().map(|_| Stream::default()).collect();
        Self { aligner: Aligner::new(judge.profile.inputs.len()), streams, judge }
    }

    /// Keeps as much as `judge`'s profile can use of what has been received so far.
    pub fn replace_judge(mut self, mut judge: Judge, context: &mut Context<'_>) -> Self {
        let (old, new) = (self.judge.profile.clone(), judge.profile.clone());
        let same_frames = new.takes_frames_of(&old);
        if !same_frames {
            self.interrupt(context);
            judge = Judge::new(judge.name, new.clone(), judge.scores_every, &context.shared.book);
        }
        if old.fingerprint == new.fingerprint && old.tuning == new.tuning {
            (self.judge.profile, self.judge.scores_every) = (new, judge.scores_every);
            return self;
        }
        if old.fingerprint == new.fingerprint {
            judge.condition.recall(self.judge.condition.memories());
        }
        judge.recent = std::mem::take(&mut self.judge.recent);
        if same_frames {
            return Self { judge, ..self };
        }
        // A value that is sent only on change will not come again.
        let mut fresh = Self::new(judge);
        for (name, &value) in old.inputs.iter().zip(self.aligner.held()) {
            if let Some(&Input::Channel(slot)) = new.by_name.get(name.as_bytes()) {
                fresh.aligner.seed(Cell { time: Time::default(), slot, value });
            }
        }
        fresh
    }

    pub fn receive(
        &mut self,
        readings: &[Reading],
        batch: &Batch,
        bench: &mut Workbench,
        context: &mut Context<'_>,
    ) -> Result<Micros, Rejection> {
        let gathered = self
            .gather(readings, batch, bench, context.now.wall)
            .map_err(|why| Rejection::faulty(Loss::Unreadable, Cause::Unreadable, why))?;
        if gathered.after_gap {
            self.interrupt(context);
        }
        if bench.cells.is_empty() {
            return if gathered.had_waveform {
                Ok(0)
            } else {
                Err(Rejection::Harmless(Loss::Irrelevant))
            };
        }
        if !gathered.one_time {
            bench.cells.sort_by_key(|cell| cell.time);
        }
        self.align(&bench.cells, readings[0].time.is_some(), self.judge.profile.timing, context)
    }

    /// Takes a retained message's values as the ones to hold, but not as a sample.
    pub fn seed(&mut self, readings: &[Reading], batch: &Batch) {
        for reading in readings {
            if let Some(&Input::Channel(slot)) =
                self.judge.profile.by_name.get(batch.bytes(reading.channel))
            {
                let value = number(
                    &self.judge.profile,
                    &mut self.judge.mode_text,
                    slot,
                    reading.value,
                    batch,
                );
                self.aligner.seed(Cell { time: Time::default(), slot, value });
            }
        }
    }

    /// Succeeds if any of `cells`, which are in time order, was new and usable. Gives the time that they cover.
    pub fn align(
        &mut self,
        cells: &[Cell],
        stamped: bool,
        timing: Timing,
        context: &mut Context<'_>,
    ) -> Result<Micros, Rejection> {
        let now = context.now;
        if let Some(run) = self.judge.profile.gate_slots.run
            && let Some(cell) = cells.iter().rfind(|cell| cell.slot as usize == run)
        {
            self.judge.run_reported = Some(cell.time);
        }
        let outcome = self
            .aligner
            .push(cells, stamped, &timing, now, &mut |frame| self.judge.take(frame, context));
        outcome.map(|()| cells[cells.len() - 1].time - cells[0].time).map_err(|refusal| {
            match refusal {
                Refusal::Surplus => Rejection::Harmless(Loss::TooFrequent),
                Refusal::Duplicate => Rejection::Harmless(Loss::Duplicate),
                Refusal::Untimely => {
                    let why =
                        format!("its time, {}, is out of order or cannot be true", cells[0].time);
                    Rejection::faulty(Loss::Untimely, Cause::Unreadable, why)
                }
                Refusal::Unusable => {
                    let names =
                        self.judge.profile.sources_of(cells.iter().map(|cell| cell.slot as usize));
                    let why = bad_quality(&names);
                    Rejection::Faulty(
                        Loss::BadQuality,
                        Box::new(Finding::data(Cause::BadQuality, why, names)),
                    )
                }
            }
        })
    }

    pub fn deadline(&self) -> Option<Micros> {
        self.aligner.deadline(&self.judge.profile.timing)
    }

    pub fn advance(&mut self, context: &mut Context<'_>) {
        let (timing, steady) = (self.judge.profile.timing, context.now.steady);
        self.aligner.advance(&timing, steady, &mut |frame| self.judge.take(frame, context));
    }

    pub fn interrupt(&mut self, context: &mut Context<'_>) {
        let timing = self.judge.profile.timing;
        self.aligner.interrupt(&timing, &mut |frame| self.judge.take(frame, context));
    }

    /// Fills the bench's cells with the readings that the profile uses.
    fn gather(
        &mut self,
        readings: &[Reading],
        batch: &Batch,
        bench: &mut Workbench,
        arrival: Time,
    ) -> Result<Gathered, String> {
        let profile: &Arc<Profile> = &self.judge.profile;
        let mut gathered = Gathered { one_time: true, after_gap: false, had_waveform: false };
        let mut likely = 0;
        bench.cells.clear();
        for reading in readings {
            let (name, time) = (batch.bytes(reading.channel), reading.time.unwrap_or(arrival));
            gathered.one_time &= reading.time == readings[0].time;
            // Channels mostly come in the model's order, and comparing beats hashing.
            let input = match profile.inputs.get(likely) {
                Some(input) if input.as_bytes() == name => Some(Input::Channel(likely as u32)),
                _ => profile.by_name.get(name).copied(),
            };
            match (input, reading.value) {
                (Some(Input::Channel(slot)), value) => {
                    likely = slot as usize + 1;
                    bench.cells.push(Cell {
                        time,
                        slot,
                        value: number(profile, &mut self.judge.mode_text, slot, value, batch),
                    });
                }
                (Some(Input::Waveform(index)), value) => {
                    let input = &profile.waveforms[index];
                    batch.sample_rate.map_or(Ok(()), |rate| input.waveform.check_rate(rate))?;
                    let known = bench
                        .analysers
                        .iter()
                        .position(|analyser| analyser.waveform == input.waveform);
                    if known.is_none() {
                        bench.analysers.push(Analyser::new(input.waveform.clone())?);
                    }
                    let analyser = known.unwrap_or(bench.analysers.len() - 1);
                    let lone =
                        [if let Value::Number(sample) = value { sample as f32 } else { f32::NAN }];
                    let samples =
                        if let Value::Array(span) = value { batch.numbers(span) } else { &lone };
                    let block = Block { samples, time, stamped: reading.time.is_some() };
                    gathered.after_gap |= self.streams[index].push(
                        block,
                        &mut bench.analysers[analyser],
                        &mut |time, features| {
                            let used = input.slots.iter().zip(features);
                            bench.cells.extend(used.filter_map(|(slot, &value)| {
                                Some(Cell { time, slot: (*slot)?, value })
                            }));
                        },
                    );
                    gathered.had_waveform = true;
                    gathered.one_time = false;
                }
                (None, Value::Array(span)) => {
                    for (index, value) in
                        batch.numbers(span).iter().enumerate().take(crate::limits::CHANNELS)
                    {
                        bench.element_name.clear();
                        let _ =
                            write!(bench.element_name, "{}.{index}", batch.text(reading.channel));
                        if let Some(&Input::Channel(slot)) =
                            profile.by_name.get(bench.element_name.as_bytes())
                        {
                            bench.cells.push(Cell {
                                time,
                                slot,
                                value: crate::decode::scalar::finite((*value).into()),
                            });
                        }
                    }
                }
                (None, _) => {}
            }
        }
        Ok(gathered)
    }
}

struct Gathered {
    one_time: bool,
    after_gap: bool,
    had_waveform: bool,
}

/// A value as a frame holds it. Text is a missing value, except on the mode channel.
#[inline(always)]
fn number(
    profile: &Profile,
    mode_text: &mut String,
    slot: u32,
    value: Value,
    batch: &Batch,
) -> f64 {
    match value {
        Value::Number(number) => number,
        Value::Text(text)
            if profile.gate_slots.mode == Some(slot as usize)
                && text.len() <= crate::limits::NAME_BYTES =>
        {
            batch.text(text).clone_into(mode_text);
            mode_code(mode_text)
        }
        Value::Text(_) | Value::Array(_) => f64::NAN,
    }
}
