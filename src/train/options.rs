//! The options of `train`, which a monitor that learns has too.

use serde::{Deserialize, Serialize};

use super::Recipe;
use crate::{
    fit::{Components, FitOptions, Lags},
    rows::{
        choices::RowChoices,
        error_code::ErrorCode,
        operation::{ModeChannel, Operation, RunCondition},
        spectrum::SpectrumSettings,
    },
    time::Length,
};

const WAVEFORMS: &str = "Waveforms";

#[derive(Clone, Debug, Default, PartialEq, clap::Args, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TrainOptions {
    /// How many earlier samples to stack, or `auto` [default: 2]
    #[arg(long, value_name = "N")]
    lags: Option<Lags>,
    /// How many components to keep, or a share of the variance such as 90% [default: by parallel analysis]
    #[arg(long, value_name = "N")]
    components: Option<Components>,
    /// Channels to leave out
    #[arg(long, value_delimiter = ',', value_name = "A,B")]
    ignore: Vec<String>,
    /// Channels that explain the others and are never blamed: speed, load, weather, set points
    #[arg(long, value_delimiter = ',', value_name = "A,B")]
    context: Vec<String>,
    /// Channels in degrees that wrap at 360, beside those that it recognises
    #[arg(long, value_delimiter = ',', value_name = "A,B")]
    angles: Vec<String>,
    /// Readings that mean a failed sensor, here and live, beside those that it recognises
    #[arg(long, value_delimiter = ',', value_name = "[CHANNEL=]N", allow_hyphen_values = true)]
    pub error_codes: Vec<ErrorCode>,
    /// Plain dynamic PCA with 99% limits, for comparing with papers and other tools
    #[arg(long)]
    textbook: bool,
    /// Leave out the rows that the report lists as unusual
    #[arg(long)]
    drop_outliers: bool,
    /// Learn, and later watch, only while this holds, as in "rpm > 100"
    #[arg(long, value_name = "CONDITION")]
    pub run_when: Option<RunCondition>,
    /// How long to wait after a start or a change of mode [default: 0s]
    #[arg(long, value_name = "LENGTH")]
    pub settle: Option<Length>,
    /// Make a model for each value of this channel
    #[arg(long, value_name = "CHANNEL")]
    mode: Option<String>,
    /// Make a model for each range of it between these values instead
    #[arg(long, value_delimiter = ',', value_name = "A,B", allow_hyphen_values = true)]
    mode_edges: Vec<f64>,
    /// Take one row in this long, here and live [default: as the data comes]
    #[arg(long, value_name = "LENGTH")]
    period: Option<Length>,
    /// Values are only sent when they change, so silence is no gap
    #[arg(long)]
    by_exception: bool,

    /// The files or blocks are one stream, and each window is a sample
    #[arg(long, help_heading = WAVEFORMS)]
    continuous: bool,
    /// Points in a window [default: 1024]
    #[arg(long, value_name = "N", help_heading = WAVEFORMS)]
    window: Option<usize>,
    /// Points from one window to the next [default: half a window]
    #[arg(long, value_name = "N", help_heading = WAVEFORMS)]
    step: Option<usize>,
    /// Equal bands up to half the sample rate [default: 128]
    #[arg(long, value_name = "N", help_heading = WAVEFORMS)]
    bands: Option<usize>,
    /// Of arrays whose source does not state it
    #[arg(long, value_name = "HZ", help_heading = WAVEFORMS)]
    sample_rate: Option<f64>,
}

impl TrainOptions {
    pub fn check(&self) -> Result<(), &'static str> {
        let is_plain = self.context.is_empty() && self.angles.is_empty() && !self.drop_outliers;
        let faults = [
            (self.period == Some(Length(0)), "--period must be more than 0s"),
            (!self.mode_edges.is_sorted_by(|a, b| a < b), "--mode-edges must rise"),
            (!self.mode_edges.is_empty() && self.mode.is_none(), "--mode-edges needs --mode"),
            (
                self.textbook && !is_plain,
                "--textbook cannot be used with --context, --angles or --drop-outliers",
            ),
        ];
        faults.into_iter().find(|fault| fault.0).map_or(Ok(()), |fault| Err(fault.1))
    }

    pub fn rows(&self) -> RowChoices {
        let usual = SpectrumSettings::default();
        let window = self.window.unwrap_or(usual.window);
        let (step, bands) = (self.step.unwrap_or(window / 2), self.bands.unwrap_or(usual.bands));
        RowChoices {
            mode_channel: self.mode.clone(),
            period: self.period.map(|period| period.0),
            by_exception: self.by_exception,
            spectrum: SpectrumSettings { window, step, bands },
            continuous: self.continuous,
            sample_rate: self.sample_rate,
        }
    }

    pub fn recipe(&self) -> Recipe {
        let usual = FitOptions::default();
        let mode = |channel| ModeChannel { channel, edges: self.mode_edges.clone() };
        Recipe {
            fit: FitOptions {
                lags: self.lags.unwrap_or(usual.lags),
                components: self.components.unwrap_or(usual.components),
                textbook: self.textbook,
                drop_outliers: self.drop_outliers,
                context: self.context.clone(),
                angles: self.angles.clone(),
            },
            operation: Operation {
                run_when: self.run_when.clone(),
                settle: self.settle.unwrap_or_default(),
                mode: self.mode.clone().map(mode),
            },
            ignore: self.ignore.clone(),
            error_codes: self.error_codes.clone(),
        }
    }
}
