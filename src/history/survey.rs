//! Finds the devices in a recording, their channels, and how often those report.

use std::{collections::BTreeMap, fs::File, path::Path, sync::Arc};

use foldhash::HashMap;

use super::{
    Options, Part, merge,
    recording::{self, Entry},
};
use crate::{
    decode::{Batch, Decoder, Format, Reading, Source, Value},
    engine::Profile,
    limits,
    names::{count, position},
    rows::{
        align::Cell,
        channel::{Channel, ChannelKind},
        stream::{Analyser, Block, Stream},
    },
    time::{DAY, Micros, SECOND, Time},
};

/// Of each channel's times.
const ENOUGH: usize = 10_000;
/// A gateway that sends its cached state for each change sends it again within this long.
const AT_ONCE: Micros = SECOND / 20;

#[derive(Default)]
struct Device {
    /// Its channels and waveforms, and as cells, the first times at which each reported.
    part: Part,
    slots: HashMap<String, u32>,
    /// For each channel, the times kept and the last value.
    seen: Vec<(usize, f64)>,
    /// With the slot of the first feature.
    waveforms: HashMap<String, (Analyser, Stream, u32)>,
    last_message: Time,
}

/// For each device, what makes rows of all its channels.
pub(super) fn profiles(
    path: &Path,
    options: &Options,
    notes: &mut Vec<String>,
) -> Result<BTreeMap<String, Arc<Profile>>, String> {
    let (names, mut parts): (Vec<String>, Vec<Part>) = devices(path, options, notes)?
        .into_iter()
        .map(|(name, device)| (name, device.part))
        .unzip();
    parts.iter_mut().for_each(|part| part.cells.sort_by_key(|cell| cell.time));
    let timing = merge::timing(&parts, options)?;
    let profile = |(name, Part { series, .. }): (String, Part)| {
        let mode = options.mode_channel.as_ref().and_then(|mode| series.column(mode));
        let channels = (series.names().map(String::from).collect(), &series.waveforms[..]);
        Ok((
            name,
            Arc::new(Profile::of_rows(
                channels,
                timing,
                mode.map(|it| &*series.channels[it].name),
            )?),
        ))
    };
    names.into_iter().zip(parts).map(profile).collect()
}

fn devices(
    path: &Path,
    options: &Options,
    notes: &mut Vec<String>,
) -> Result<BTreeMap<String, Device>, String> {
    let file = File::open(path).map_err(|error| error.to_string())?;
    let (mut decoders, mut batch): (Vec<Decoder>, _) = (Vec::new(), Batch::default());
    let mut devices: BTreeMap<String, Device> = BTreeMap::new();
    let (mut unreadable, mut first_fault) = (0, None);
    recording::read(file, options, &|_| {}, &mut Vec::new(), |entry| {
        let (message, arrival) = match entry {
            Entry::Sources(sources) => {
                decoders = sources;
                return Ok(());
            }
            Entry::Message(message, arrival) => (message, arrival),
        };
        let heeds =
            |it: &&mut Decoder| it.matches(message.topic) && it.source().heeds(message.retained);
        let Some(decoder) = decoders.iter_mut().find(heeds) else { return Ok(()) };
        if let Err(why) = decoder.decode(message, Some(arrival), &mut batch) {
            unreadable += 1;
            first_fault.get_or_insert(format!("on {} at {arrival}: {why}", message.topic));
        }
        for readings in batch.readings.chunk_by(|a, b| batch.device_of(a) == batch.device_of(b)) {
            let name = batch.device_of(&readings[0]);
            if options.device.as_ref().is_some_and(|wanted| wanted != name) {
                continue;
            }
            if !devices.contains_key(name) && devices.len() < limits::DEVICES {
                devices.insert(name.into(), Device::default());
            }
            let device = devices
                .get_mut(name)
                .ok_or_else(|| format!("it holds more than {} devices", limits::DEVICES))?;
            (device.take((readings, &batch), arrival, decoder.source(), options))
                .map_err(|why| format!("{name} at {arrival}: {why}"))?;
        }
        Ok(())
    })?;
    let fault = first_fault.map(|first| {
        format!("{} could not be read, the first {first}", count(unreadable, "message"))
    });
    devices.retain(|_, device| !device.part.cells.is_empty());
    if devices.is_empty() {
        let which =
            options.device.as_ref().map(|device| format!(" of {device}")).unwrap_or_default();
        return Err(fault.unwrap_or(format!("it holds no readings{which}")));
    }
    notes.extend(fault.map(|fault| format!("{fault}.")));
    Ok(devices)
}

impl Device {
    fn take(
        &mut self,
        (readings, batch): (&[Reading], &Batch),
        arrival: Time,
        source: &Source,
        options: &Options,
    ) -> Result<(), String> {
        self.part.by_exception |= source.format == Format::Sparkplug;
        let (kept, mut changes) = (self.part.cells.len(), 0);
        for reading in
            readings.iter().filter(|it| it.time.is_none_or(|time| time - arrival < 365 * DAY))
        {
            let (name, time) = (batch.text(reading.channel), reading.time.unwrap_or(arrival));
            let is_mode = || {
                options.mode_channel.iter().any(|mode| position(mode, [name].into_iter()).is_some())
            };
            changes += match (reading.value, batch.sample_rate.or(options.sample_rate)) {
                (Value::Array(span), Some(rate)) => {
                    let continuous = source.waveform.as_ref().is_some_and(|it| it.continuous);
                    let block = Block {
                        samples: batch.numbers(span),
                        time,
                        stamped: reading.time.is_some(),
                    };
                    self.take_block(name, block, (rate, continuous), options).map(|()| 2)?
                }
                (Value::Array(span), None) if span.len() > 2000 => {
                    return Err(format!(
                        "{name} has {} numbers; if it is a waveform, give --sample-rate",
                        span.len()
                    ));
                }
                (Value::Array(span), None) => {
                    let elements = batch.numbers(span).iter().enumerate();
                    let take = |(index, &value): (usize, &f32)| {
                        self.take_number(&format!("{name}.{index}"), time, value.into())
                    };
                    elements.map(take).sum::<Result<usize, String>>()?
                }
                (Value::Text(_), _) if is_mode() => self.take_number(name, time, 0.0)?,
                (Value::Number(number), _) => self.take_number(name, time, number)?,
                (Value::Text(_), _) => 0,
            };
        }
        let newest = readings.iter().map(|it| it.time.unwrap_or(arrival)).max().unwrap_or(arrival);
        let is_at_once =
            (0..AT_ONCE).contains(&(newest - std::mem::replace(&mut self.last_message, newest)));
        if is_at_once && changes <= 1 && readings.len() > 2 && readings.len() >= self.seen.len() {
            self.part.cells.truncate(kept);
        }
        Ok(())
    }

    /// Gives 1 if the value has changed.
    fn take_number(&mut self, name: &str, time: Time, value: f64) -> Result<usize, String> {
        let slot = match self.slots.get(name) {
            Some(slot) => *slot,
            // What has never been a number is no channel.
            None if !value.is_finite() => return Ok(0),
            None => {
                let slot = self.add_channels(vec![Channel {
                    name: name.into(),
                    kind: ChannelKind::Process,
                }])?;
                *self.slots.entry(name.into()).or_insert(slot)
            }
        };
        let (times, last) = &mut self.seen[slot as usize];
        *times += 1;
        self.part.cells.extend((*times <= ENOUGH).then_some(Cell { time, slot, value }));
        Ok(usize::from(std::mem::replace(last, value) != value))
    }

    fn take_block(
        &mut self,
        name: &str,
        block: Block<'_>,
        (rate, continuous): (f64, bool),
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
        // A waveform's features come together, and a few of them show how often.
        let (times, cells) = (&mut self.seen[*first as usize].0, &mut self.part.cells);
        if *times < ENOUGH / 100 {
            stream.push(block, analyser, &mut |time, features| {
                *times += 1;
                cells.extend((*first..).zip(features).map(|(slot, &value)| Cell {
                    time,
                    slot,
                    value,
                }));
            });
        }
        Ok(())
    }

    fn add_channels(&mut self, channels: Vec<Channel>) -> Result<u32, String> {
        let all = &mut self.part.series.channels;
        let first = all.len() as u32;
        all.extend(channels);
        self.seen.resize(all.len(), (0, f64::NAN));
        if all.len() > limits::CHANNELS {
            Err(format!("it has more than {} channels", limits::CHANNELS))
        } else {
            Ok(first)
        }
    }
}
