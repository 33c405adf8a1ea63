//! Finds a device's channels in its messages, and how often they report.

use foldhash::HashMap;

use super::{
    channel::{Channel, ChannelKind},
    choices::{Heard, RowChoices},
    features::{Analyser, Waveform},
    frame::{Cell, Timing},
    series::timing_of_cells,
    stream::{Block, Motion, Stream},
};
use crate::{
    decode::{Batch, Format, Reading, Source, Value},
    limits,
    names::position,
    time::{DAY, Micros, SECOND, Time},
};

/// Of a waveform's rows.
const ENOUGH_WINDOWS: usize = 100;
/// A gateway that sends its cached state for each change sends it again within this long.
const AT_ONCE: Micros = SECOND / 20;

#[derive(Default)]
pub struct Discovery {
    pub channels: Vec<Channel>,
    pub waveforms: Vec<Waveform>,
    /// The first readings of each channel, and how many of them to keep.
    cells: Vec<Cell>,
    enough: usize,
    by_exception: bool,
    slots: HashMap<String, u32>,
    /// For each channel, the readings so far and the last value.
    seen: Vec<(usize, f64)>,
    /// With the slot of the first feature.
    streams: HashMap<String, (Analyser, Stream, u32)>,
    motion: Motion,
    last_message: Time,
}

impl Discovery {
    pub fn new(enough: usize) -> Self {
        Self { enough, ..Self::default() }
    }

    /// The readings that its timing rests on.
    pub fn readings(&self) -> usize {
        self.cells.len()
    }

    /// Whether half the channels have reported as often as it needs.
    pub fn has_enough(&self) -> bool {
        let full = self.seen.iter().filter(|(times, _)| *times >= self.enough).count();
        full > 0 && 2 * full >= self.seen.len()
    }

    /// Whether it has heard a press, and none of its strokes yet.
    pub fn awaits_strokes(&self) -> bool {
        let is_unseen = |(channel, (times, _)): (&Channel, &(usize, f64))| {
            channel.kind == ChannelKind::StrokeRate && *times < 2
        };
        self.channels.iter().zip(&self.seen).any(is_unseen)
    }

    /// From its first reading to its last message.
    pub fn span(&self) -> Micros {
        self.cells.first().map_or(0, |first| self.last_message - first.time)
    }

    pub fn timing(&self, options: &RowChoices) -> Timing {
        let mut cells = self.cells.clone();
        cells.sort_by_key(|cell| cell.time);
        Timing {
            by_exception: self.by_exception,
            ..timing_of_cells(&cells, &self.channels, options.irregular)
        }
    }

    /// Each channel's last value.
    pub fn held(&self) -> impl Iterator<Item = (&str, f64)> {
        self.channels
            .iter()
            .zip(&self.seen)
            .map(|(channel, (_, value))| (channel.name.as_str(), *value))
    }

    /// A model's channels, and the name of its mode channel.
    pub fn names(&self, options: &RowChoices) -> (Vec<String>, Option<&str>) {
        let all = || self.channels.iter().map(|channel| channel.name.as_str());
        // A field has its plain name only until a second measurement brings the same.
        let parted: foldhash::HashSet<&str> =
            all().filter_map(|name| Some(name.split_once('.')?.1)).collect();
        let most = self.seen.iter().map(|(times, _)| *times).max().unwrap_or(0);
        let kept = all()
            .zip(&self.seen)
            .filter(|(name, (times, _))| 8 * times > most || !parted.contains(name));
        let mode = options.mode_channel.as_ref().and_then(|mode| position(mode, all()));
        (kept.map(|(name, _)| name.into()).collect(), mode.and_then(|at| all().nth(at)))
    }

    pub fn take(
        &mut self,
        (readings, batch): (&[Reading], &Batch),
        arrival: Time,
        source: &Source,
        options: &RowChoices,
    ) -> Result<(), String> {
        self.by_exception |= source.format == Format::Sparkplug;
        let (kept, mut changes) = (self.cells.len(), 0);
        for reading in
            readings.iter().filter(|it| it.time.is_none_or(|time| time - arrival < 365 * DAY))
        {
            let (name, time) = (batch.text(reading.channel), reading.time.unwrap_or(arrival));
            let is_mode = || {
                options.mode_channel.iter().any(|mode| position(mode, [name].into_iter()).is_some())
            };
            // A curve has no sample rate, and any will do.
            let curve = options.waves.is_curve(name).then_some(1.0);
            changes += match (
                reading.value,
                curve.or(batch.sample_rate).or(options.waves.sample_rate),
            ) {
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
                        "{name} has {} numbers; give --sample-rate if it is a waveform, or --curve if it is one cycle",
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
                (Value::Text(text), _) if is_mode() => {
                    self.take_number(name, time, super::operation::mode_code(batch.text(text)))?
                }
                (Value::Number(number), _) => self.take_number(name, time, number)?,
                (Value::Text(_), _) => 0,
            };
        }
        let newest = readings.iter().map(|it| it.time.unwrap_or(arrival)).max().unwrap_or(arrival);
        let is_at_once =
            (0..AT_ONCE).contains(&(newest - std::mem::replace(&mut self.last_message, newest)));
        if is_at_once && changes <= 1 && readings.len() > 2 && readings.len() >= self.seen.len() {
            self.cells.truncate(kept);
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
        self.cells.extend((*times <= self.enough).then_some(Cell { time, slot, value }));
        Ok(usize::from(std::mem::replace(last, value) != value))
    }

    fn take_block(
        &mut self,
        name: &str,
        block: Block<'_>,
        (rate, continuous): (f64, bool),
        options: &RowChoices,
    ) -> Result<(), String> {
        if !self.streams.contains_key(name) {
            let (points, is_first) = (block.samples.len(), self.waveforms.is_empty());
            let heard = Heard { source: name, sample_rate: rate, continuous, points, is_first };
            let analyser = Analyser::new(options.waves.waveform(heard))?;
            let first = self.add_channels(analyser.channels.clone())?;
            self.waveforms.push(analyser.waveform.clone());
            self.streams.insert(name.into(), (analyser, Stream::default(), first));
        }
        let Some((analyser, stream, first)) = self.streams.get_mut(name) else { return Ok(()) };
        analyser.waveform.check_rate(rate)?;
        // A waveform's features come together, and a few of them show how often.
        let (seen, cells) = (&mut self.seen[*first as usize..], &mut self.cells);
        if seen[0].0 < self.enough.min(ENOUGH_WINDOWS) {
            stream.push(block, (analyser, &mut self.motion), &mut |time, features| {
                seen[..features.len()].iter_mut().for_each(|(times, _)| *times += 1);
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
        let all = &mut self.channels;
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
