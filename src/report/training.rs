//! The training report, and the loadings as a table.

use askama::Template;
use jiff::tz::TimeZone;
use serde_json::{Value, json};

use super::{assets, chart_time, embedded, local, overview::Overview, rounded, zone_name};
use crate::{
    engine::{Mode, Profile},
    model::Model,
    names::spreadsheet_text,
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
    let charts = variants
        .iter()
        .zip(&profile.modes)
        .map(|(variant, mode)| chart_data(variant, mode, zone))
        .collect();
    let heat_maps = variants.iter().map(|variant| heat_map(&variant.model)).collect();
    Page { name, overview, heat_maps, zone, data: embedded(&Value::Array(charts)) }.render()
}

fn chart_data(variant: &Variant, mode: &Mode, zone: &TimeZone) -> Value {
    let diagnostics = variant.model.diagnostics();
    let mut unseen: Vec<_> = variant.unseen_times.iter().zip(&diagnostics.unseen).collect();
    unseen.sort_by_key(|(time, _)| **time);
    json!({
        "kept": variant.model.components(),
        "eigenvalues": diagnostics.eigenvalues,
        "total": diagnostics.total_variance,
        "chance": diagnostics.parallel_line,
        "scatter": diagnostics.scatter.iter().map(|point| point.map(rounded)).collect::<Vec<_>>(),
        "times": unseen.iter().map(|(time, _)| chart_time(**time, zone)).collect::<Vec<_>>(),
        "t2": unseen.iter().map(|(_, point)| rounded(point.t2 / mode.detector.t2_limit() as f32)).collect::<Vec<_>>(),
        "spe": unseen.iter().map(|(_, point)| rounded(point.spe / mode.detector.spe_limit() as f32)).collect::<Vec<_>>(),
    })
}

/// Each channel at the lag where it weighs most, shaded against the component's largest loading.
fn heat_map(model: &Model) -> Vec<HeatRow> {
    let strongest = |component: usize, channel: usize| {
        (0..=model.lags())
            .map(|lag| model.loading(component, lag, channel))
            .max_by(|a, b| a.abs().total_cmp(&b.abs()))
            .unwrap_or(0.0)
    };
    let channels = 0..model.channels().len();
    let largest: Vec<f64> = (0..model.components().min(COMPONENTS_MAPPED))
        .map(|component| {
            channels
                .clone()
                .map(|channel| strongest(component, channel).abs())
                .fold(f64::MIN_POSITIVE, f64::max)
        })
        .collect();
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
            .map(|(component, largest)| cell(strongest(component, channel), *largest))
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
