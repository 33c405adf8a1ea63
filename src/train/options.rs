//! The options of `train`, which a monitor that learns has too.

use serde::{Deserialize, Serialize};

use super::Recipe;
use crate::{
    fit::{Components, FitOptions, Lags},
    rows::{
        choices::{RowChoices, WaveChoices},
        error_code::ErrorCode,
        operation::{ModeChannel, Operation, RunCondition},
    },
    time::Length,
};

#[derive(Clone, Debug, Default, PartialEq, clap::Args, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TrainOptions {
    /// How many earlier samples to stack, or `auto` [default: 2; 0 for strokes, curves, --rpm and irregular rows]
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
    /// Rows are snapshots at no fixed period [default: if their times show it]
    #[arg(long)]
    irregular: bool,
    #[command(flatten)]
    waveform: WaveChoices,
}

impl TrainOptions {
    pub fn check(&self) -> Result<(), &'static str> {
        let is_plain = self.context.is_empty() && self.angles.is_empty() && !self.drop_outliers;
        let faults = [
            (self.period == Some(Length(0)), "--period must be more than 0s"),
            (!self.mode_edges.is_sorted_by(|a, b| a < b), "--mode-edges must rise"),
            (
                self.period.is_some() && self.waveform.is_by_stroke(),
                "--period cannot be used with --strokes",
            ),
            (
                self.irregular && (self.period.is_some() || self.by_exception),
                "--irregular cannot be used with --period or --by-exception",
            ),
            (!self.mode_edges.is_empty() && self.mode.is_none(), "--mode-edges needs --mode"),
            (
                self.textbook && !is_plain,
                "--textbook cannot be used with --context, --angles or --drop-outliers",
            ),
        ];
        faults
            .into_iter()
            .find(|fault| fault.0)
            .map_or_else(|| self.waveform.check(), |fault| Err(fault.1))
    }

    pub fn rows(&self) -> RowChoices {
        RowChoices {
            mode_channel: self.mode.clone(),
            period: self.period.map(|period| period.0),
            by_exception: self.by_exception,
            irregular: self.irregular,
            waves: self.waveform.clone(),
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
            lags_are_open: self.lags.is_none(),
            ignore: self.ignore.clone(),
            error_codes: self.error_codes.clone(),
            waves: self.waveform.clone(),
        }
    }
}
