//! Picks a row's inputs out of one message, and turns its waveforms into features.

use super::{
    features::Analyser,
    frame::Cell,
    inputs::{Input, Inputs},
    operation::mode_code,
    stream::{Block, Motion, Stream},
};
use crate::{
    decode::{Batch, Reading, Value, scalar::finite},
    limits,
    names::is_same,
    time::{DAY, Time},
};

/// Buffers and transforms that serve one device after another.
#[derive(Default)]
pub struct Workbench {
    /// Of the latest message, in time order.
    pub cells: Vec<Cell>,
    analysers: Vec<Analyser>,
}

/// What one device's messages leave for the next.
#[derive(Default)]
pub struct Gatherer {
    /// The last text on the mode channel.
    pub mode_text: String,
    waveforms: Option<Box<(Vec<Stream>, Motion)>>,
}

#[derive(Default)]
pub struct Gathered {
    /// A stream broke off before this message.
    pub after_gap: bool,
    pub had_waveform: bool,
    /// Its waveform is that of a press which stands.
    pub is_paused: bool,
}

impl Gatherer {
    /// Fills the bench's cells.
    pub fn gather(
        &mut self,
        inputs: &Inputs,
        (readings, batch): (&[Reading], &Batch),
        bench: &mut Workbench,
        arrival: Time,
    ) -> Result<Gathered, String> {
        let (mut gathered, mut one_time) = (Gathered::default(), true);
        let mut likely = bench.begin(inputs, (readings, batch), arrival);
        // The speed may come after the waveform that it belongs to.
        if let Some(speed) = inputs.speed_slot.map(|slot| inputs.names[slot].as_bytes())
            && let Some(reading) = readings.iter().rfind(|it| batch.bytes(it.channel) == speed)
        {
            self.waveforms.get_or_insert_default().1.rpm =
                if let Value::Number(rpm) = reading.value { rpm } else { f64::NAN };
        }
        for reading in &readings[likely..] {
            let (name, time) = (batch.bytes(reading.channel), reading.time.unwrap_or(arrival));
            one_time &= reading.time == readings[0].time;
            let input = match inputs.names.get(likely) {
                Some(input) if is_same(input.as_bytes(), name) => {
                    Some(Input::Channel(likely as u32))
                }
                _ => inputs.by_name.get(name).copied(),
            };
            match (input, reading.value) {
                (Some(Input::Channel(slot)), value) => {
                    likely = slot as usize + 1;
                    bench.cells.push(Cell {
                        time,
                        slot,
                        value: self.number(inputs, slot, value, batch),
                    });
                }
                (Some(Input::Waveform(index)), value) => {
                    let lone = [if let Value::Number(it) = value { it as f32 } else { f32::NAN }];
                    let samples =
                        if let Value::Array(span) = value { batch.numbers(span) } else { &lone };
                    let block = Block { samples, time, stamped: reading.time.is_some() };
                    let waveform = &inputs.waveforms[index].waveform;
                    batch.sample_rate.map_or(Ok(()), |rate| waveform.check_rate(rate))?;
                    gathered.after_gap |= self.analyse(inputs, index, block, bench)?;
                    gathered.had_waveform = true;
                    gathered.is_paused = self.waveforms.as_ref().is_some_and(|it| it.1.is_paused);
                }
                // An array that is no waveform is a channel for each element.
                (None, Value::Array(span)) => {
                    let (elements, values) = (inputs.arrays.get(name), batch.numbers(span));
                    bench.cells.extend(elements.into_iter().flatten().filter_map(
                        |&(index, slot)| {
                            Some(Cell { time, slot, value: finite((*values.get(index)?).into()) })
                        },
                    ));
                }
                (None, _) => {}
            }
        }
        if !one_time && !gathered.had_waveform {
            let times = readings.iter().filter_map(|reading| reading.time);
            bench.date_snapshot(times.filter(|time| *time - arrival < DAY).max());
        }
        if !one_time || gathered.had_waveform {
            bench.cells.sort_by_key(|cell| cell.time);
        }
        Ok(gathered)
    }

    /// A reading of a retained message, as a value to hold.
    pub fn seed(&mut self, inputs: &Inputs, reading: &Reading, batch: &Batch) -> Option<Cell> {
        let slot = inputs.slot(batch.text(reading.channel))? as u32;
        let value = self.number(inputs, slot, reading.value, batch);
        if inputs.speed_slot == Some(slot as usize) {
            self.waveforms.get_or_insert_default().1.rpm = value;
        }
        Some(Cell { time: Time::default(), slot, value })
    }

    /// Gives whether a gap comes before the block.
    fn analyse(
        &mut self,
        inputs: &Inputs,
        index: usize,
        block: Block<'_>,
        Workbench { cells, analysers, .. }: &mut Workbench,
    ) -> Result<bool, String> {
        let input = &inputs.waveforms[index];
        let known = analysers.iter().position(|analyser| analyser.waveform == input.waveform);
        if known.is_none() {
            analysers.push(Analyser::new(input.waveform.clone())?);
        }
        let analyser = known.unwrap_or(analysers.len() - 1);
        let (streams, motion) = &mut **self.waveforms.get_or_insert_default();
        streams.resize_with(inputs.waveforms.len(), Stream::default);
        Ok(streams[index].push(block, (&mut analysers[analyser], motion), &mut |time, features| {
            let used = input.slots.iter().zip(features);
            cells.extend(
                used.filter_map(|(slot, &value)| Some(Cell { time, slot: (*slot)?, value })),
            );
        }))
    }

    /// A value as a row holds it. Text is a missing value, except on the mode channel.
    #[inline(always)]
    fn number(&mut self, inputs: &Inputs, slot: u32, value: Value, batch: &Batch) -> f64 {
        match value {
            Value::Number(number) => number,
            Value::Text(text)
                if inputs.mode_slot == Some(slot as usize) && text.len() <= limits::NAME_BYTES =>
            {
                batch.text(text).clone_into(&mut self.mode_text);
                mode_code(&self.mode_text)
            }
            Value::Text(_) | Value::Array(_) => f64::NAN,
        }
    }
}

impl Workbench {
    /// Takes readings for as long as they are numbers of one time in the model's order, as they
    /// mostly are: comparing beats hashing. Gives how many that was.
    #[inline(always)]
    fn begin(
        &mut self,
        inputs: &Inputs,
        (readings, batch): (&[Reading], &Batch),
        arrival: Time,
    ) -> usize {
        self.cells.clear();
        let stamp = readings.first().and_then(|reading| reading.time);
        let time = stamp.unwrap_or(arrival);
        for ((reading, name), slot) in readings.iter().zip(&inputs.names).zip(0..) {
            let Value::Number(value) = reading.value else { break };
            if reading.time != stamp || !is_same(name.as_bytes(), batch.bytes(reading.channel)) {
                break;
            }
            self.cells.push(Cell { time, slot, value });
        }
        self.cells.len()
    }

    /// A message that has each channel once is the state at its newest time. Its other times say
    /// when a tag last changed.
    fn date_snapshot(&mut self, newest: Option<Time>) {
        self.cells.sort_by_key(|cell| cell.slot);
        if let Some(newest) = newest.filter(|_| self.cells.is_sorted_by(|a, b| a.slot < b.slot)) {
            self.cells.iter_mut().for_each(|cell| cell.time = newest);
        }
    }
}
