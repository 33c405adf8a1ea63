//! A model file made ready for watching: its inputs by name, and a detector for each mode.

use std::{str::FromStr, sync::Arc};

use foldhash::HashMap;

use crate::{
    decode::scalar,
    detect::{Detector, Settings},
    names::{find_name, position},
    rows::{
        error_code::{ErrorCode, Mask},
        features::Waveform,
        frame::Timing,
        inputs::Inputs,
        kept::RowFormat,
        operation::{ModeChannel, Operation, RunCondition, Slots},
    },
    time::Length,
    trained::{FORMAT_VERSION, Trained},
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
    pub bounds: Vec<Bound>,
    /// By component number, from 1.
    pub component_names: Vec<(usize, String)>,
}

impl Tuning {
    pub(super) fn timing(&self, trained: Timing) -> Timing {
        let by_exception = self.by_exception.unwrap_or(trained.by_exception);
        Timing { wait: self.wait.unwrap_or(trained.wait), by_exception, ..trained }
    }
}

/// A fixed limit.
#[derive(Clone, Debug, PartialEq)]
pub struct Bound {
    pub channel: String,
    pub limit: f64,
    pub is_high: bool,
}

/// A high one, such as `tonnage=850`.
impl FromStr for Bound {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parsed = text.rsplit_once('=').and_then(|(channel, limit)| {
            let limit = scalar::number(limit).filter(|limit| limit.is_finite())?;
            Some(Self { channel: channel.trim().into(), limit, is_high: true })
        });
        parsed.ok_or("a limit is a channel, = and a number")
    }
}

pub struct Mode {
    pub value: f64,
    pub name: Option<String>,
    pub detector: Detector,
    /// The slot of each of the model's channels, unless they are simply the first ones.
    pub(super) picks: Option<Vec<usize>>,
}

impl Mode {
    pub(super) fn slot(&self, channel: usize) -> usize {
        self.picks.as_ref().map_or(channel, |picks| picks[channel])
    }
}

pub struct Profile {
    pub trained: Arc<Trained>,
    /// Tells one model file from another.
    pub fingerprint: u64,
    pub tuning: Tuning,
    pub timing: Timing,
    pub operation: Operation,
    pub inputs: Inputs,
    pub format: Arc<RowFormat>,
    pub modes: Vec<Mode>,
    /// Each with its slot.
    pub(super) bounds: Vec<(Bound, usize)>,
    pub(super) gate_slots: Slots,
    pub(super) error_codes: Mask,
}

impl Profile {
    pub fn new(trained: Arc<Trained>, fingerprint: u64, tuning: Tuning) -> Result<Self, String> {
        Self::with_channels(trained, fingerprint, tuning, &[])
    }

    /// One that makes rows of these channels, some of them the features of these waveforms, and
    /// judges none.
    pub fn of_rows(
        (channels, waveforms): (Vec<String>, &[Waveform]),
        timing: Timing,
        mode: Option<&str>,
    ) -> Result<Self, String> {
        let mode = mode.map(|channel| ModeChannel { channel: channel.into(), edges: Vec::new() });
        let trained = Trained {
            format_version: FORMAT_VERSION,
            timing,
            waveforms: waveforms.into(),
            wav_scale: 1.0,
            units: Default::default(),
            operation: Operation { mode, ..Operation::default() },
            error_codes: Vec::new(),
            notes: Vec::new(),
            cautions: Vec::new(),
            variants: Vec::new(),
        };
        Self::with_channels(Arc::new(trained), 0, Tuning::default(), &channels)
    }

    fn with_channels(
        trained: Arc<Trained>,
        fingerprint: u64,
        tuning: Tuning,
        channels: &[String],
    ) -> Result<Self, String> {
        let (timing, mut operation) = (tuning.timing(trained.timing), trained.operation.clone());
        operation.run_when = tuning.run_when.clone().or(operation.run_when);
        operation.settle = tuning.settle.unwrap_or(operation.settle);

        let (mut inputs, mut slots) = (Vec::new(), HashMap::default());
        let mut slot = |name: &str| {
            *slots.entry(name.to_string()).or_insert_with(|| {
                inputs.push(name.to_string());
                inputs.len() - 1
            })
        };
        channels.iter().for_each(|name| _ = slot(name));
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
        // A limit may be on a channel that the model does not use.
        let mut bounds = Vec::new();
        for bound in &tuning.bounds {
            let known = position(&bound.channel, inputs.iter().map(String::as_str));
            bounds.push((bound.clone(), known.unwrap_or(inputs.len())));
            inputs.extend(known.is_none().then(|| bound.channel.clone()));
        }

        let gate_slots = operation.slots(|name| slots.get(name).copied());
        let found = trained.variants.iter().flat_map(|it| &it.model.diagnostics().error_codes);
        let codes = trained.error_codes.iter().chain(found).chain(&tuning.error_codes);
        let error_codes = Mask::new(codes, inputs.len(), |name| {
            find_name(name, inputs.iter().map(String::as_str))
                .map_err(|why| format!("for an error code, the model has {why}"))
        })?;
        let mode = operation.mode.as_ref().map(|mode| mode.channel.as_str());
        let inputs = Inputs::new(inputs, mode, &trained.waveforms)?;
        Ok(Self {
            format: Arc::new(RowFormat::new(inputs.channels(), trained.waveforms.clone(), timing)),
            trained,
            fingerprint,
            tuning,
            timing,
            operation,
            inputs,
            modes,
            bounds,
            gate_slots,
            error_codes,
        })
    }

    /// The same rows, held to these limits.
    pub(super) fn with_bounds(
        self,
        Tuning { bounds, detection, .. }: &Tuning,
    ) -> Result<Self, String> {
        let tuning =
            Tuning { bounds: bounds.clone(), detection: detection.clone(), ..Tuning::default() };
        Self::with_channels(self.trained, 0, tuning, &self.inputs.names)
    }

    /// Makes a row's error codes missing values.
    pub fn mask(&self, row: &mut [f64]) {
        self.error_codes.apply(row);
    }

    /// Whether frames made for `other` would do for this one.
    pub fn takes_frames_of(&self, other: &Self) -> bool {
        self.inputs == other.inputs && self.timing == other.timing
    }
}
