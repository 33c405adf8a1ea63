use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Result, anyhow, ensure};

use super::{
    file_name,
    input::{Budget, Input, progress},
    say, write_page,
};
use crate::{
    engine::Profile,
    fit::{Components, FitOptions, Lags},
    history::{self, History, Options, model_file},
    names::escape,
    report::{Overview, training_page},
    rows::{
        error_code::ErrorCode,
        operation::{ModeChannel, Operation, RunCondition},
        spectrum::SpectrumSettings,
    },
    time::Length,
    train::{Recipe, train},
};

#[derive(clap::Args)]
pub struct Arguments {
    /// Where to write the model; with {device} in it, one for each device
    #[arg(short, long, value_name = "MODEL")]
    output: PathBuf,
    /// Also write a report
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
    /// How many earlier samples to stack, or `auto`
    #[arg(long, default_value = "2", value_parser = lags, value_name = "N")]
    lags: Lags,
    /// How many components to keep, or a share of the variance such as 90% [default: by parallel analysis]
    #[arg(long, value_parser = components, value_name = "N")]
    components: Option<Components>,
    /// Channels to leave out
    #[arg(long, value_delimiter = ',', value_name = "A,B")]
    ignore: Vec<String>,
    /// Channels that explain the others and are never blamed: speed, load, weather, set points
    #[arg(long, value_delimiter = ',', value_name = "A,B", conflicts_with = "textbook")]
    context: Vec<String>,
    /// Channels in degrees that wrap at 360, beside those that it recognises
    #[arg(long, value_delimiter = ',', value_name = "A,B", conflicts_with = "textbook")]
    angles: Vec<String>,
    /// Readings that mean a failed sensor, here and live, beside those that it recognises
    #[arg(long, value_delimiter = ',', value_name = "[CHANNEL=]N", allow_hyphen_values = true)]
    error_codes: Vec<ErrorCode>,
    /// Plain dynamic PCA with 99% limits, for comparing with papers and other tools
    #[arg(long)]
    textbook: bool,
    /// Leave out the rows that the report lists as unusual
    #[arg(long, conflicts_with = "textbook")]
    drop_outliers: bool,
    #[command(flatten)]
    budget: Budget,
    /// Learn, and later watch, only while this holds, as in "rpm > 100"
    #[arg(long, value_name = "CONDITION")]
    run_when: Option<RunCondition>,
    /// How long to wait after a start or a change of mode
    #[arg(long, default_value = "0s", value_name = "LENGTH")]
    settle: Length,
    /// Make a model for each value of this channel
    #[arg(long, value_name = "CHANNEL")]
    mode: Option<String>,
    /// Make a model for each range of it between these values instead
    #[arg(
        long,
        requires = "mode",
        value_delimiter = ',',
        value_name = "A,B",
        allow_hyphen_values = true
    )]
    mode_edges: Vec<f64>,
    #[command(flatten)]
    input: Input,
    /// Take one row in this long, here and live [default: as the data comes]
    #[arg(long, value_name = "LENGTH")]
    period: Option<Length>,
    /// Values are only sent when they change, so silence is no gap
    #[arg(long)]
    by_exception: bool,
    #[command(flatten)]
    waveforms: Waveforms,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Waveforms")]
struct Waveforms {
    /// The files or blocks are one stream, and each window is a sample
    #[arg(long)]
    continuous: bool,
    /// Points in a window
    #[arg(long, default_value_t = SpectrumSettings::default().window, value_name = "N")]
    window: usize,
    /// Points from one window to the next [default: half a window]
    #[arg(long, value_name = "N")]
    step: Option<usize>,
    /// Equal bands up to half the sample rate
    #[arg(long, default_value_t = SpectrumSettings::default().bands, value_name = "N")]
    bands: usize,
    /// What one count in a WAV file is worth; velocity is in mm/s if this gives g
    #[arg(long, default_value_t = 1.0, value_name = "FACTOR")]
    scale: f64,
    /// Of the arrays in a recording that does not state it
    #[arg(long, value_name = "HZ")]
    sample_rate: Option<f64>,
}

fn lags(text: &str) -> Result<Lags, &'static str> {
    if text == "auto" {
        Ok(Lags::Auto)
    } else {
        text.parse().map(Lags::Count).map_err(|_| "give a count or `auto`")
    }
}

fn components(text: &str) -> Result<Components, &'static str> {
    let share = text
        .strip_suffix('%')
        .map_or(text.parse(), |percent| percent.parse().map(|percent: f64| percent / 100.0));
    match (text.parse(), share) {
        (Ok(count @ 1..), _) => Ok(Components::Count(count)),
        (_, Ok(share)) if share > 0.0 && share < 1.0 => Ok(Components::Share(share)),
        _ => Err("give a count from 1, or a share such as 90%"),
    }
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let Waveforms { continuous, window, step, bands, scale, sample_rate } = arguments.waveforms;
    ensure!(scale.is_normal(), "--scale must be a number other than 0");
    ensure!(arguments.period != Some(Length(0)), "--period must be more than 0s");
    ensure!(arguments.mode_edges.is_sorted_by(|a, b| a < b), "--mode-edges must rise");
    let options = Options {
        mode_channel: arguments.mode.clone(),
        period: arguments.period.map(|period| period.0),
        by_exception: arguments.by_exception,
        wav_scale: scale,
        spectrum: SpectrumSettings { window, step: step.unwrap_or(window / 2), bands },
        continuous,
        sample_rate,
        ..arguments.input.options()?
    };
    let recipe = Recipe {
        fit: FitOptions {
            lags: arguments.lags,
            components: arguments.components.unwrap_or(Components::Parallel),
            textbook: arguments.textbook,
            drop_outliers: arguments.drop_outliers,
            context: arguments.context.clone(),
            angles: arguments.angles.clone(),
        },
        operation: Operation {
            run_when: arguments.run_when.clone(),
            settle: arguments.settle,
            mode: arguments
                .mode
                .clone()
                .map(|channel| ModeChannel { channel, edges: arguments.mode_edges.clone() }),
        },
        ignore: arguments.ignore.clone(),
        error_codes: arguments.error_codes.clone(),
    };
    let files = arguments.input.files(&[Some(&arguments.output), arguments.report.as_deref()])?;
    let bar = progress(&files, "reading");
    let History { series, timing, notes } =
        history::load(&files, &options, &|bytes| bar.inc(bytes))?;
    bar.set_message("fitting");

    let has_device = |path: &Path| path.to_string_lossy().contains("{device}");
    let each = has_device(&arguments.output);
    ensure!(
        !each || series.len() == 1 || arguments.report.as_deref().is_none_or(has_device),
        "put {{device}} in --report too"
    );
    let jobs: Vec<Vec<_>> =
        if each { series.into_iter().map(|series| vec![series]).collect() } else { vec![series] };
    let mut failures = Vec::new();
    for histories in jobs {
        let device = histories[0].device.clone();
        let path = |pattern: &Path| {
            PathBuf::from(pattern.to_string_lossy().replace("{device}", &escape(&device)))
        };
        let mut trained = match train(histories, timing, &recipe) {
            Ok(trained) => trained,
            Err(why) => {
                failures.push(format!("no model for {device}: {why}"));
                continue;
            }
        };
        trained.wav_scale = scale;
        trained.notes.splice(..0, notes.iter().cloned());
        let profile = Profile::new(Arc::new(trained), 0, arguments.budget.tuning())
            .map_err(|why| anyhow!(why))?;
        let (output, overview) = (path(&arguments.output), Overview::new(&profile));
        model_file::write(&output, &profile.trained)?;
        if let Some(report) = &arguments.report {
            write_page(
                &path(report),
                training_page(&file_name(&output), &profile, &overview, &options.zone),
            )?;
        }
        bar.suspend(|| {
            say(format!("Wrote {}. {}\n", output.display(), overview.text(&options.zone)))
        })?;
    }
    ensure!(
        failures.is_empty(),
        failures.iter().chain(&notes).cloned().collect::<Vec<_>>().join("\n")
    );
    Ok(())
}
