//! Decodes a recording into each device's readings, whatever channels it turns out to have.

use std::{collections::BTreeMap, fs::File, path::Path};

use foldhash::HashMap;

use super::{
    Options, Part, Progress,
    recording::{self, Entry},
};
use crate::{
    decode::{Batch, Decoder, Format, Notice, Reading, Source, Value, scalar::finite},
    limits,
    names::count,
    signal::channel::{Channel, ChannelKind},
    signal::{
        align::Cell,
        operation::mode_code,
        stream::{Analyser, Block, Stream},
    },
    time::{DAY, Time},
};

#[derive(Default)]
struct Device {
    part: Part,
    slots: HashMap<String, u32>,
    /// With the slot of the first feature.
    waveforms: HashMap<String, (Analyser, Stream, u32)>,
}

pub(super) fn read(
    path: &Path,
    options: &Options,
    progress: Progress<'_>,
    notes: &mut Vec<String>,
) -> Result<Vec<Part>, String> {
    let file = File::open(path).map_err(|error| error.to_string())?;
    let (mut decoders, mut batch): (Vec<Decoder>, _) = (Vec::new(), Batch::default());
    let mut devices: BTreeMap<String, Device> = BTreeMap::new();
    let (mut unreadable, mut first_fault) = (0, None);
    recording::read(file, &options.zone, progress, notes, |entry| {
        let (message, arrival) = match entry {
            Entry::Sources(sources) => {
                decoders = sources;
                devices
                    .values_mut()
                    .filter(|device| device.part.by_exception)
                    .for_each(Device::break_off);
                return Ok(());
            }
            Entry::Message(message, arrival) => (message, arrival),
        };
        let Some(decoder) =
            decoders.iter_mut().find(|decoder| !message.retained && decoder.matches(message.topic))
        else {
            return Ok(());
        };
        if let Err(why) = decoder.decode(message, Some(arrival), &mut batch) {
            unreadable += 1;
            first_fault.get_or_insert(format!("on {} at {arrival}: {why}", message.topic));
        }
        for notice in &batch.notices {
            if let Notice::Death(name) = notice
                && let Some(device) = devices.get_mut(name)
            {
                device.break_off();
            }
        }
        for reading in &batch.readings {
            let name = batch.device_of(reading);
            if options.device.as_ref().is_some_and(|wanted| wanted != name)
                || reading.time.is_some_and(|time| time - arrival > 365 * DAY)
            {
                continue;
            }
            if !devices.contains_key(name) && devices.len() < limits::DEVICES {
                devices.insert(name.into(), Device::default());
            }
            let device = devices
                .get_mut(name)
                .ok_or_else(|| format!("it holds more than {} devices", limits::DEVICES))?;
            device
                .take(reading, &batch, arrival, decoder.source(), options)
                .map_err(|why| format!("{name} at {arrival}: {why}"))?;
        }
        Ok(())
    })?;
    let fault = first_fault.map(|first| {
        format!("{} could not be read, the first {first}", count(unreadable, "message"))
    });
    devices.retain(|_, device| device.part.cells.iter().any(|cell| !cell.value.is_nan()));
    if devices.is_empty() {
        let which =
            options.device.as_ref().map(|device| format!(" of {device}")).unwrap_or_default();
        return Err(fault.unwrap_or(format!("it holds no readings{which}")));
    }
    notes.extend(fault.map(|fault| format!("{fault}.")));
    let named = |(name, mut device): (String, Device)| {
        device.part.series.device = name;
        device.part
    };
    Ok(devices.into_iter().map(named).collect())
}

impl Device {
    /// Its values hold no longer than its last reading.
    fn break_off(&mut self) {
        self.part.series.breaks.extend(self.part.cells.last().map(|cell| cell.time + 1));
    }

    fn take(
        &mut self,
        reading: &Reading,
        batch: &Batch,
        arrival: Time,
        source: &Source,
        options: &Options,
    ) -> Result<(), String> {
        let (name, time) =
            (options.renamed(batch.text(reading.channel)), reading.time.unwrap_or(arrival));
        self.part.by_exception |= source.format == Format::Sparkplug;
        let trained = options
            .target
            .iter()
            .flat_map(|target| &target.trained.waveforms)
            .find(|known| known.source == name);
        let rate =
            batch.sample_rate.or(options.sample_rate).or(trained.map(|known| known.sample_rate));
        match (reading.value, rate) {
            (Value::Array(span), Some(rate)) => {
                let continuous =
                    source.waveform.as_ref().is_some_and(|sampling| sampling.continuous);
                self.take_block(
                    name,
                    Block { samples: batch.numbers(span), time, stamped: reading.time.is_some() },
                    rate,
                    continuous,
                    options,
                )
            }
            (Value::Array(span), None) if span.len() > 2000 => Err(format!(
                "{name} has {} numbers; if it is a waveform, give --sample-rate",
                span.len()
            )),
            (Value::Array(span), None) => {
                let mut elements = batch.numbers(span).iter().enumerate();
                elements.try_for_each(|(index, value)| {
                    self.take_number(&format!("{name}.{index}"), time, finite((*value).into()))
                })
            }
            (Value::Text(text), _) if options.mode_channel.as_deref() == Some(name) => {
                let code = mode_code(batch.text(text));
                self.part
                    .series
                    .mode_names
                    .entry(code as u64)
                    .or_insert_with(|| batch.text(text).into());
                self.take_number(name, time, code)
            }
            (Value::Number(number), _) => self.take_number(name, time, number),
            (Value::Text(_), _) => self.take_number(name, time, f64::NAN),
        }
    }

    fn take_number(&mut self, name: &str, time: Time, value: f64) -> Result<(), String> {
        let slot = match self.slots.get(name) {
            Some(slot) => *slot,
            // What has never been a number is no channel.
            None if value.is_nan() => return Ok(()),
            None => {
                let slot = self.add_channels(vec![Channel {
                    name: name.into(),
                    kind: ChannelKind::Process,
                }])?;
                *self.slots.entry(name.into()).or_insert(slot)
            }
        };
        self.part.cells.push(Cell { time, slot, value });
        Ok(())
    }

    fn take_block(
        &mut self,
        name: &str,
        block: Block<'_>,
        rate: f64,
        continuous: bool,
        options: &Options,
    ) -> Result<(), String> {
        if !self.waveforms.contains_key(name) {
            let analyser = Analyser::new(options.waveform(name, rate, continuous)?)?;
            let first = self.add_channels(analyser.spectrum.channels(name))?;
            self.part.series.waveforms.push(analyser.waveform.clone());
            self.waveforms.insert(name.into(), (analyser, Stream::default(), first));
        }
        let Some((analyser, stream, first)) = self.waveforms.get_mut(name) else { return Ok(()) };
        analyser.waveform.check_rate(rate)?;
        let cells = &mut self.part.cells;
        let last = cells.last().map(|cell| cell.time + 1);
        if stream.push(block, analyser, &mut |time, features| {
            cells.extend((*first..).zip(features).map(|(slot, &value)| Cell { time, slot, value }))
        }) {
            self.part.series.breaks.extend(last);
        }
        Ok(())
    }

    fn add_channels(&mut self, channels: Vec<Channel>) -> Result<u32, String> {
        let all = &mut self.part.series.channels;
        let first = all.len() as u32;
        all.extend(channels);
        if all.len() > limits::CHANNELS {
            Err(format!("it has more than {} channels", limits::CHANNELS))
        } else {
            Ok(first)
        }
    }
}
