//! The training report, and the loadings as a table.

use askama::Template;
use jiff::tz::TimeZone;
use serde::Serialize;

use super::{assets, embedded, overview::Overview, zone_id, zone_name};
use crate::{
    engine::{Mode, Profile},
    model::Model,
    names::spreadsheet_text,
    past::rounded,
    trained::Variant,
};

const COMPONENTS_MAPPED: usize = 12;

/// A channel's row in the heat map: each loading's text and class.
struct HeatRow {
    channel: String,
    cells: Vec<(String, String)>,
}

#[derive(Template)]
#[template(path = "training.html")]
struct Page<'a> {
    name: &'a str,
    overview: &'a Overview,
    heat_maps: Vec<Vec<HeatRow>>,
    zone: &'a TimeZone,
    data: String,
}

pub fn training_page(
    name: &str,
    profile: &Profile,
    overview: &Overview,
    zone: &TimeZone,
) -> askama::Result<String> {
    let variants = &profile.trained.variants;
    let charts: Vec<_> = variants
        .iter()
        .zip(&profile.modes)
        .map(|(variant, mode)| chart_data(variant, mode))
        .collect();
    let heat_maps = variants.iter().map(|variant| heat_map(&variant.model)).collect();
    Page { name, overview, heat_maps, zone, data: embedded(&charts)? }.render()
}

#[derive(Serialize)]
struct ChartData<'a> {
    kept: usize,
    eigenvalues: &'a [f64],
    total: f64,
    chance: &'a [f64],
    scatter: Vec<[f32; 2]>,
    times: Vec<f64>,
    t2: Vec<f32>,
    spe: Vec<f32>,
}

fn chart_data<'a>(variant: &'a Variant, Mode { detector, .. }: &Mode) -> ChartData<'a> {
    let diagnostics = variant.model.diagnostics();
    let mut unseen: Vec<_> = variant.unseen_times.iter().zip(&diagnostics.unseen).collect();
    unseen.sort_by_key(|(time, _)| **time);
    ChartData {
        kept: variant.model.components(),
        eigenvalues: &diagnostics.eigenvalues,
        total: diagnostics.total_variance,
        chance: &diagnostics.parallel_line,
        scatter: diagnostics
            .scatter
            .iter()
            .map(|point| point.map(|it| rounded(it.into())))
            .collect(),
        times: unseen.iter().map(|(time, _)| time.millis() as f64 / 1e3).collect(),
        t2: unseen.iter().map(|(_, it)| rounded(f64::from(it.t2) / detector.t2_limit())).collect(),
        spe: unseen
            .iter()
            .map(|(_, it)| rounded(f64::from(it.spe) / detector.spe_limit()))
            .collect(),
    }
}

/// Each channel's effect, shaded against the component's largest.
fn heat_map(model: &Model) -> Vec<HeatRow> {
    let effects: Vec<Vec<f64>> =
        (0..model.components().min(COMPONENTS_MAPPED)).map(|it| model.effects(it).0).collect();
    let channels = 0..model.channels().len();
    let largest =
        |effects: &[f64]| effects.iter().fold(f64::MIN_POSITIVE, |most, it| it.abs().max(most));
    let largest: Vec<f64> = effects.iter().map(|it| largest(it)).collect();
    let cell = |loading: f64, largest: f64| {
        (
            format!("{loading:+.2}"),
            format!(
                "{}{}",
                if loading < 0.0 { "down" } else { "up" },
                (4.0 * loading.abs() / largest).round()
            ),
        )
    };
    let row = |channel: usize| HeatRow {
        channel: model.channels()[channel].name.clone(),
        cells: largest
            .iter()
            .enumerate()
            .map(|(component, largest)| cell(effects[component][channel], *largest))
            .collect(),
    };
    channels.map(row).collect()
}

pub fn loadings_csv(profile: &Profile, path: &std::path::Path) -> csv::Result<()> {
    let mut file = csv::WriterBuilder::new().flexible(true).from_path(path)?;
    let variants = &profile.trained.variants;
    let components = variants.iter().map(|variant| variant.model.components()).max().unwrap_or(0);
    file.write_record(
        ["mode", "channel", "lag"]
            .map(String::from)
            .into_iter()
            .chain((1..=components).map(|number| format!("pc{number}"))),
    )?;
    for Variant { model, mode_name, .. } in variants {
        for (index, channel) in model.channels().iter().enumerate() {
            for lag in 0..=model.lags() {
                let names = [mode_name.as_deref().unwrap_or_default(), &channel.name]
                    .map(|name| spreadsheet_text(name).into_owned());
                let loading = |component| {
                    if component < model.components() {
                        (model.loading(component, lag, index) as f32).to_string()
                    } else {
                        String::new()
                    }
                };
                file.write_record(
                    names.into_iter().chain([lag.to_string()]).chain((0..components).map(loading)),
                )?;
            }
        }
    }
    Ok(file.flush()?)
}
