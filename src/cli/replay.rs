use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{
    file_name,
    input::{Budget, Input, profile, progress, refuse_overwriting},
    say, write_page,
};
use crate::{
    backtest::{self, Outputs},
    config::TrendName,
    detect::PressRule,
    history::Options,
    report::{backtest_page, backtest_text, comparison_text},
    signal::{error_code::ErrorCode, operation::RunCondition},
    time::Length,
};

#[derive(clap::Args)]
pub struct Arguments {
    /// The model file
    #[arg(short, long)]
    model: PathBuf,
    /// Write every sample's statistics
    #[arg(long, value_name = "FILE.csv")]
    scores: Option<PathBuf>,
    /// Write the events that the daemon would have published
    #[arg(long, value_name = "FILE.jsonl")]
    events: Option<PathBuf>,
    /// Write a report
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
    /// Measure detection against this column, which is above 0 during faults
    #[arg(long, value_name = "COLUMN")]
    labels: Option<String>,
    /// Also replay with this model, and show the two side by side
    #[arg(long, value_name = "MODEL")]
    compare: Option<PathBuf>,
    /// What raises a warning
    #[arg(long, value_enum, default_value_t)]
    trend: TrendName,
    #[command(flatten)]
    budget: Budget,
    /// Samples over a limit before it raises [default: follows the model]
    #[arg(long, value_name = "N")]
    on_delay: Option<u32>,
    /// Normal samples before it clears [default: follows the model]
    #[arg(long, value_name = "N")]
    off_delay: Option<u32>,
    /// Watch only while this holds [default: as in training]
    #[arg(long, value_name = "CONDITION")]
    run_when: Option<RunCondition>,
    /// How long to wait after a start [default: as in training]
    #[arg(long, value_name = "LENGTH")]
    settle: Option<Length>,
    /// Readings that mean a failed sensor, beside those that the model knows
    #[arg(long, value_delimiter = ',', value_name = "[CHANNEL=]N", allow_hyphen_values = true)]
    error_codes: Vec<ErrorCode>,
    #[command(flatten)]
    input: Input,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let mut tuning = arguments.budget.tuning();
    (tuning.run_when, tuning.settle) = (arguments.run_when.clone(), arguments.settle);
    (tuning.detection.on_delay, tuning.detection.off_delay) =
        (arguments.on_delay, arguments.off_delay);
    tuning.error_codes.clone_from(&arguments.error_codes);
    tuning.detection.trend = arguments.trend.rule(PressRule::default());
    let options = Options { extra_channel: arguments.labels.clone(), ..arguments.input.options()? };
    let written = [&arguments.scores, &arguments.events, &arguments.report].map(Option::as_deref);
    refuse_overwriting(
        [Some(&arguments.model), arguments.compare.as_ref()]
            .into_iter()
            .flatten()
            .map(PathBuf::as_path),
        &written,
    )?;
    let files = arguments.input.files(&written)?;
    let replay = |model: &Path, outputs: Outputs<'_>| -> Result<_> {
        let bar = progress(&files, "replaying");
        Ok(backtest::run(&files, profile(model, tuning.clone())?, &options, outputs, &|bytes| {
            bar.inc(bytes)
        })?)
    };
    let backtest = replay(
        &arguments.model,
        Outputs { scores: written[0], events: written[1], charts: arguments.report.is_some() },
    )?;
    if let Some(path) = &arguments.report {
        write_page(path, backtest_page(&file_name(&arguments.model), &backtest, &options.zone))?;
    }
    Ok(say(match &arguments.compare {
        Some(other) => {
            let names = [&arguments.model, other].map(|path| path.display().to_string());
            comparison_text(
                [(&names[0], &backtest), (&names[1], &replay(other, Outputs::default())?)],
                &options.zone,
            )
        }
        None => backtest_text(&backtest, &options.zone),
    })?)
}
