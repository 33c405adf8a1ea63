//! The channels of a device's rows, by the names that its messages carry.

use foldhash::HashMap;

use super::{
    channel::{Channel, ChannelKind},
    features::{Analyser, Waveform},
};
use crate::decode::{Batch, Reading, Value};

#[derive(Clone, Copy, Debug)]
pub(super) enum Input {
    Channel(u32),
    Waveform(usize),
}

#[derive(PartialEq)]
pub(super) struct WaveformInput {
    pub waveform: Waveform,
    /// For each feature, its slot if it is wanted.
    pub slots: Vec<Option<u32>>,
    kinds: Vec<ChannelKind>,
}

pub struct Inputs {
    /// One for each slot of a row.
    pub names: Vec<String>,
    /// The one channel whose text is a value.
    pub(super) mode_slot: Option<usize>,
    /// The channel that gives the shaft's speed.
    pub(super) speed_slot: Option<usize>,
    pub(super) by_name: HashMap<Box<[u8]>, Input>,
    /// By the name of an array that is no waveform: its wanted elements, each with its slot.
    pub(super) arrays: HashMap<Box<[u8]>, Vec<(usize, u32)>>,
    pub(super) waveforms: Vec<WaveformInput>,
}

impl PartialEq for Inputs {
    fn eq(&self, other: &Self) -> bool {
        (&self.names, self.mode_slot, &self.waveforms)
            == (&other.names, other.mode_slot, &other.waveforms)
    }
}

impl Inputs {
    pub fn new(
        names: Vec<String>,
        mode: Option<&str>,
        waveforms: &[Waveform],
    ) -> Result<Self, String> {
        let slots = names
            .iter()
            .zip(0..)
            .map(|(name, slot)| (name.as_bytes().into(), Input::Channel(slot)));
        let mut inputs = Self {
            by_name: slots.collect(),
            names,
            mode_slot: None,
            speed_slot: None,
            arrays: HashMap::default(),
            waveforms: Vec::new(),
        };
        for (name, slot) in inputs.names.iter().zip(0..) {
            let Some((array, digits)) = name.rsplit_once('.') else { continue };
            if let Some(index) = digits.parse().ok().filter(|it: &usize| it.to_string() == digits) {
                inputs.arrays.entry(array.as_bytes().into()).or_default().push((index, slot));
            }
        }
        inputs.mode_slot = mode.and_then(|name| inputs.slot(name));
        let speed = waveforms.iter().find_map(Waveform::speed_channel);
        inputs.speed_slot = speed
            .and_then(|name| crate::names::position(name, inputs.names.iter().map(String::as_str)));
        for (index, waveform) in waveforms.iter().enumerate() {
            let features = Analyser::new(waveform.clone())?.channels;
            let slots =
                features.iter().map(|it| inputs.slot(&it.name).map(|slot| slot as u32)).collect();
            inputs.by_name.insert(waveform.source.as_bytes().into(), Input::Waveform(index));
            let kinds = features.iter().map(|feature| feature.kind).collect();
            inputs.waveforms.push(WaveformInput { waveform: waveform.clone(), slots, kinds });
        }
        Ok(inputs)
    }

    pub fn channels(&self) -> Vec<Channel> {
        let process = |name: &String| Channel { name: name.clone(), kind: ChannelKind::Process };
        let mut channels: Vec<Channel> = self.names.iter().map(process).collect();
        for (slot, kind) in
            self.waveforms.iter().flat_map(|input| input.slots.iter().zip(&input.kinds))
        {
            slot.iter().for_each(|&slot| channels[slot as usize].kind = *kind);
        }
        channels
    }

    pub fn slot(&self, name: &str) -> Option<usize> {
        match self.by_name.get(name.as_bytes())? {
            Input::Channel(slot) => Some(*slot as usize),
            Input::Waveform(_) => None,
        }
    }

    pub fn takes(&self, reading: &Reading, batch: &Batch) -> bool {
        let name = batch.bytes(reading.channel);
        self.by_name.contains_key(name)
            || (matches!(reading.value, Value::Array(_)) && self.arrays.contains_key(name))
    }

    /// The names that messages must carry: waveforms, and the channels that come from none.
    pub fn sources(&self) -> Vec<String> {
        self.sources_of(0..self.names.len())
    }

    /// The same for some slots, so that one dead accelerometer is not named 133 times.
    pub fn sources_of(&self, slots: impl IntoIterator<Item = usize>) -> Vec<String> {
        let mut names: Vec<String> = Vec::new();
        for slot in slots {
            let name = self.source_of(slot);
            if name == self.names[slot] || !names.iter().any(|known| known == name) {
                names.push(name.into());
            }
        }
        names
    }

    pub fn source_of(&self, slot: usize) -> &str {
        let waveform = self.waveforms.iter().find(|input| input.slots.contains(&Some(slot as u32)));
        waveform.map_or(&self.names[slot], |input| &input.waveform.source)
    }
}
