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
    history::{self, FileKind, History, Options, model_file},
    names::escape,
    report::{Overview, training_page},
    train::{TrainOptions, train},
};

#[derive(clap::Args)]
pub struct Arguments {
    /// Where to write the model; with {device} in it, one for each device
    #[arg(short, long, value_name = "MODEL")]
    output: PathBuf,
    /// Also write a report
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
    #[command(flatten)]
    budget: Budget,
    #[command(flatten)]
    options: TrainOptions,
    /// What one count in a file of raw vibration is worth; velocity is in mm/s if this gives g
    #[arg(long, default_value_t = 1.0, value_name = "FACTOR", help_heading = "Waveforms")]
    scale: f64,
    #[command(flatten)]
    input: Input,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let (scale, recipe) = (arguments.scale, arguments.options.recipe());
    ensure!(scale.is_normal(), "--scale must be a number other than 0");
    arguments.options.check().map_err(|why| anyhow!(why))?;
    let options =
        Options { rows: arguments.options.rows(), wav_scale: scale, ..arguments.input.options()? };
    let files = arguments.input.files(&[Some(&arguments.output), arguments.report.as_deref()])?;
    let bar = progress(&files, "reading");
    let History { series, timing, notes } =
        history::load(&files, &options, &|bytes| bar.inc(bytes))?;
    ensure!(
        scale == 1.0
            || (files.iter().any(|it| it.1 != FileKind::Recording)
                && series.iter().any(|it| !it.waveforms.is_empty())),
        "--scale is only used with WAV files, or raw vibration in CSV or text"
    );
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
        if let Err(error) = model_file::write(&output, &profile.trained) {
            failures.push(format!("no model for {device}: {error}"));
            continue;
        }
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
