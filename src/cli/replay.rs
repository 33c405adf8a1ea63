use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};

use super::{
    file_name,
    input::{Budget, Input, profile, progress, refuse_overwriting},
    say, write_page,
};
use crate::{
    backtest::{self, Outputs, Watch},
    config::{self, TrendName},
    detect::PressRule,
    engine::{Bound, Models, Tuning},
    history::{Options, model_file},
    report::{Comparison, backtest_page, backtest_text},
    rows::{error_code::ErrorCode, operation::RunCondition},
    time::Length,
};

#[derive(clap::Args)]
pub struct Arguments {
    /// The model file; with {device} in it, one for each device
    #[arg(short, long, required_unless_present = "config")]
    model: Option<PathBuf>,
    /// Take the models and every setting from this configuration, as `run` would
    #[arg(short, long, value_name = "FILE", conflicts_with_all = [
        "model", "trend", "false_alarms_per_month", "on_delay", "off_delay", "run_when", "settle", "error_codes", "high", "low",
    ])]
    config: Option<PathBuf>,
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
    /// As if an operator accepted each call that has stood this long
    #[arg(long, value_name = "LENGTH")]
    accept_after: Option<Length>,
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
    /// A fixed high limit; may be repeated
    #[arg(long, value_name = "CHANNEL=N")]
    high: Vec<Bound>,
    /// A fixed low limit; may be repeated
    #[arg(long, value_name = "CHANNEL=N")]
    low: Vec<Bound>,
    #[command(flatten)]
    input: Input,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let mut tuning = arguments.budget.tuning();
    (tuning.run_when, tuning.settle) = (arguments.run_when.clone(), arguments.settle);
    (tuning.detection.on_delay, tuning.detection.off_delay) =
        (arguments.on_delay, arguments.off_delay);
    tuning.error_codes.clone_from(&arguments.error_codes);
    let low = arguments.low.iter().map(|bound| Bound { is_high: false, ..bound.clone() });
    tuning.bounds = arguments.high.iter().cloned().chain(low).collect();
    tuning.detection.trend = arguments.trend.rule(PressRule::default());
    let options = Options { extra_channel: arguments.labels.clone(), ..arguments.input.options()? };
    let written = [&arguments.scores, &arguments.events, &arguments.report].map(Option::as_deref);
    let subject =
        arguments.model.as_ref().or(arguments.config.as_ref()).cloned().unwrap_or_default();
    refuse_overwriting(
        [&subject].into_iter().chain(&arguments.compare).map(PathBuf::as_path),
        &written,
    )?;
    let files = arguments.input.files(&written)?;
    let replay = |watch: Watch, outputs: Outputs<'_>| -> Result<_> {
        let bar = progress(&files, "replaying");
        Ok(backtest::run(&files, watch, &options, outputs, &|bytes| bar.inc(bytes))?)
    };
    let watch = match &arguments.config {
        Some(path) => Watch::Monitors(config::load_monitors(path)?),
        None => models(&subject, &tuning)?,
    };
    let charts = arguments.report.is_some();
    let quiet = Outputs { accept_after: arguments.accept_after, ..Outputs::default() };
    let backtest =
        replay(watch, Outputs { scores: written[0], events: written[1], charts, ..quiet })?;
    let compare = |other: &PathBuf| -> Result<_> {
        let names = [&subject, other].map(|path| path.display().to_string());
        let theirs = replay(models(other, &tuning)?, quiet)?;
        Ok(Comparison::new([(&names[0], &backtest), (&names[1], &theirs)], &options.zone))
    };
    let comparison = arguments.compare.as_ref().map(compare).transpose()?;
    if let Some(path) = &arguments.report {
        let runs = (&backtest, comparison.as_ref());
        write_page(path, backtest_page(&file_name(&subject), runs, &options.zone))?;
    }
    Ok(say(comparison.map_or_else(|| backtest_text(&backtest, &options.zone), |it| it.text()))?)
}

fn models(path: &Path, tuning: &Tuning) -> Result<Watch> {
    if !path.to_string_lossy().contains("{device}") {
        return Ok(Watch::Models(Models::Shared(profile(path, tuning.clone())?)));
    }
    let files = model_file::by_device(path, false).map_err(|why| anyhow!(why))?.into_iter();
    let profiles = files.map(|(device, path)| Ok((device, profile(&path, tuning.clone())?)));
    Ok(Watch::Models(Models::ByDevice(profiles.collect::<Result<_>>()?)))
}
