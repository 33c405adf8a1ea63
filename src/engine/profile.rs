//! A model file made ready for watching: its inputs by name, and a detector for each mode.

use std::sync::Arc;

use foldhash::HashMap;

use crate::{
    detect::{Detector, Settings},
    names::find_name,
    signal::{
        align::Timing,
        error_code::{ErrorCode, Mask},
        operation::{Operation, RunCondition, Slots},
        stream::{Analyser, Waveform},
    },
    time::Length,
    trained::Trained,
};

/// What a monitor may change about a model without training it again.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tuning {
    pub detection: Settings,
    pub run_when: Option<RunCondition>,
    pub settle: Option<Length>,
    pub wait: Option<Length>,
    pub by_exception: Option<bool>,
    /// Beside those that the model knows.
    pub error_codes: Vec<ErrorCode>,
    /// By component number, from 1.
    pub component_names: Vec<(usize, String)>,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Input {
    Channel(u32),
    Waveform(usize),
}

pub(super) struct WaveformInput {
    pub waveform: Waveform,
    /// For each feature, its slot if a model uses it.
    pub slots: Vec<Option<u32>>,
}

pub struct Mode {
    pub value: f64,
    pub name: Option<String>,
    pub detector: Detector,
    /// The slot of each of the model's channels, unless they are simply the first ones.
    pub(super) picks: Option<Vec<usize>>,
}

pub struct Profile {
    pub trained: Arc<Trained>,
    /// Tells one model file from another.
    pub fingerprint: u64,
    pub tuning: Tuning,
    pub timing: Timing,
    pub operation: Operation,
    /// The channels of a frame.
    pub inputs: Vec<String>,
    pub modes: Vec<Mode>,
    pub(super) gate_slots: Slots,
    pub(super) error_codes: Mask,
    pub(super) by_name: HashMap<Box<[u8]>, Input>,
    pub(super) waveforms: Vec<WaveformInput>,
}

impl Profile {
    pub fn new(trained: Arc<Trained>, fingerprint: u64, tuning: Tuning) -> Result<Self, String> {
        let (mut timing, mut operation) = (trained.timing, trained.operation.clone());
        timing.wait = tuning.wait.unwrap_or(timing.wait);
        timing.by_exception = tuning.by_exception.unwrap_or(timing.by_exception);
        operation.run_when = tuning.run_when.clone().or(operation.run_when);
        operation.settle = tuning.settle.unwrap_or(operation.settle);

        let (mut inputs, mut slots) = (Vec::new(), HashMap::default());
        let mut slot = |name: &str| {
            *slots.entry(name.to_string()).or_insert_with(|| {
                inputs.push(name.to_string());
                inputs.len() - 1
            })
        };
        let mut modes = Vec::new();
        for variant in &trained.variants {
            let picks: Vec<usize> =
                variant.model.channels().iter().map(|channel| slot(&channel.name)).collect();
            modes.push(Mode {
                value: variant.mode,
                name: variant.mode_name.clone(),
                detector: Detector::new(variant.model.clone(), &tuning.detection)?,
                picks: (!picks.iter().copied().eq(0..picks.len())).then_some(picks),
            });
        }
        operation.channels().for_each(|name| _ = slot(name));

        let mut by_name: HashMap<Box<[u8]>, Input> = slots
            .iter()
            .map(|(name, slot)| (name.as_bytes().into(), Input::Channel(*slot as u32)))
            .collect();
        let mut waveforms = Vec::new();
        for waveform in &trained.waveforms {
            let features = Analyser::new(waveform.clone())?.spectrum.channels(&waveform.source);
            let used = features
                .iter()
                .map(|feature| slots.get(&feature.name).map(|slot| *slot as u32))
                .collect();
            by_name.insert(waveform.source.as_bytes().into(), Input::Waveform(waveforms.len()));
            waveforms.push(WaveformInput { waveform: waveform.clone(), slots: used });
        }
        let gate_slots = operation.slots(|name| slots.get(name).copied());
        let found = trained.variants.iter().flat_map(|it| &it.model.diagnostics().error_codes);
        let codes = trained.error_codes.iter().chain(found).chain(&tuning.error_codes);
        let error_codes = Mask::new(codes, inputs.len(), |name| {
            find_name(name, inputs.iter().map(String::as_str))
                .map_err(|why| format!("for an error code, the model has {why}"))
        })?;
        Ok(Self {
            trained,
            fingerprint,
            tuning,
            timing,
            operation,
            inputs,
            modes,
            gate_slots,
            error_codes,
            by_name,
            waveforms,
        })
    }

    /// The names that messages must carry: waveforms, and the channels that come from none.
    pub fn sources(&self) -> Vec<String> {
        self.sources_of(0..self.inputs.len())
    }

    /// The same for some slots, so that one dead accelerometer is not named 133 times.
    pub(super) fn sources_of(&self, slots: impl IntoIterator<Item = usize>) -> Vec<String> {
        let mut names: Vec<String> = Vec::new();
        for slot in slots {
            let name = self.source_of(slot);
            if name == self.inputs[slot] || !names.iter().any(|known| known == name) {
                names.push(name.into());
            }
        }
        names
    }

    pub(super) fn source_of(&self, slot: usize) -> &str {
        let waveform = self.waveforms.iter().find(|input| input.slots.contains(&Some(slot as u32)));
        waveform.map_or(&self.inputs[slot], |input| &input.waveform.source)
    }

    /// Whether frames made for `other` would do for this one.
    pub(super) fn takes_frames_of(&self, other: &Self) -> bool {
        self.inputs == other.inputs
            && self.timing == other.timing
            && self.trained.waveforms == other.trained.waveforms
    }
}
