//! What a model file holds: a model for each mode, and how their input was made.

use std::{collections::BTreeMap, sync::Arc};

use serde::{Deserialize, Serialize};

use crate::{
    model::{Model, v1::OldModel},
    rows::{error_code::ErrorCode, features::Waveform, frame::Timing, operation::Operation},
    time::Time,
};

pub const FORMAT_VERSION: u32 = 2;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Trained<M = Arc<Model>> {
    pub format_version: u32,
    pub timing: Timing,
    pub waveforms: Vec<Waveform>,
    /// The factor that was applied to the samples of WAV files.
    pub wav_scale: f64,
    /// By channel, where the training data's cells gave one. Other files are converted to these.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub units: BTreeMap<String, String>,
    pub operation: Operation,
    /// Those that were declared in training.
    #[serde(default)]
    pub error_codes: Vec<ErrorCode>,
    /// What was done to the data before fitting, in plain words.
    pub notes: Vec<String>,
    /// What should be looked into before the model is trusted.
    pub cautions: Vec<String>,
    pub variants: Vec<Variant<M>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Variant<M = Arc<Model>> {
    /// The value of the mode channel, or the number of its range. 0 without modes.
    pub mode: f64,
    pub mode_name: Option<String>,
    pub from: Time,
    pub to: Time,
    /// The times of the rows that the model's diagnostics name.
    pub outlying: Vec<[Time; 2]>,
    pub unseen_times: Vec<Time>,
    pub model: M,
}

impl Trained {
    pub fn from_json(bytes: &[u8]) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Versioned {
            format_version: u32,
        }

        let damaged =
            |why: &dyn std::fmt::Display| format!("it is not a model file, or is damaged: {why}");
        let version = serde_json::from_slice::<Versioned>(bytes)
            .map_err(|error| damaged(&error))?
            .format_version;
        let trained: Self = match version {
            1 => serde_json::from_slice::<Trained<OldModel>>(bytes)
                .map_err(|error| damaged(&error))?
                .migrate()
                .map_err(|why| damaged(&why))?,
            FORMAT_VERSION => serde_json::from_slice(bytes).map_err(|error| damaged(&error))?,
            _ => {
                return Err(format!(
                    "it has format version {version}, and this offkilter reads up to {FORMAT_VERSION}; upgrade offkilter"
                ));
            }
        };
        if trained.variants.is_empty()
            || trained.timing.period.0 == 0
            || trained.timing.gap.0 < trained.timing.period.0
        {
            return Err(damaged(&"it lacks a model or a sample period"));
        }
        trained
            .variants
            .iter()
            .try_for_each(|variant| variant.model.validate())
            .map_err(|why| damaged(&why))?;
        Ok(trained)
    }
}

impl Trained<OldModel> {
    fn migrate(self) -> Result<Trained, String> {
        let Self {
            timing,
            waveforms,
            wav_scale,
            units,
            operation,
            error_codes,
            notes,
            cautions,
            ..
        } = self;
        let migrate = |old: Variant<OldModel>| {
            let Variant { mode, mode_name, from, to, outlying, unseen_times, model } = old;
            let model = Arc::new(model.migrate()?);
            Ok(Variant { mode, mode_name, from, to, outlying, unseen_times, model })
        };
        Ok(Trained {
            format_version: FORMAT_VERSION,
            timing,
            waveforms,
            wav_scale,
            units,
            operation,
            error_codes,
            notes,
            cautions,
            variants: self.variants.into_iter().map(migrate).collect::<Result<_, String>>()?,
        })
    }
}
