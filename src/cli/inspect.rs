use std::path::PathBuf;

use anyhow::{Context, Result};

use super::{
    file_name,
    input::{Budget, Zone, profile, refuse_overwriting},
    say, say_json, write_page,
};
use crate::report::{Overview, loadings_csv, training_page};

#[derive(clap::Args)]
pub struct Arguments {
    /// The model file
    model: PathBuf,
    /// Print everything, as JSON
    #[arg(long)]
    json: bool,
    /// Write the training report
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
    /// Write the loadings
    #[arg(long, value_name = "FILE.csv")]
    loadings: Option<PathBuf>,
    #[command(flatten)]
    budget: Budget,
    #[command(flatten)]
    zone: Zone,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    refuse_overwriting(
        [arguments.model.as_path()],
        &[arguments.report.as_deref(), arguments.loadings.as_deref()],
    )?;
    let profile = profile(&arguments.model, arguments.budget.tuning())?;
    let (overview, zone) = (Overview::new(&profile), arguments.zone.get());
    if let Some(path) = &arguments.report {
        write_page(path, training_page(&file_name(&arguments.model), &profile, &overview, &zone))?;
    }
    if let Some(path) = &arguments.loadings {
        loadings_csv(&profile, path).with_context(|| path.display().to_string())?;
    }
    if arguments.json { say_json(&overview) } else { Ok(say(overview.text(&zone))?) }
}
