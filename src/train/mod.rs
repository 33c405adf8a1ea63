//! From histories to a model for each mode.

mod options;
pub(crate) mod rows;
mod stops;
mod waveforms;

use std::sync::Arc;

pub use options::TrainOptions;

use rows::History;

use crate::{
    fit::{self, FitOptions, TrainingData},
    limits,
    names::{count, find_name, list},
    rows::{
        choices::WaveChoices,
        error_code::{ErrorCode, Mask},
        frame::Timing,
        operation::{Operation, Phase},
        series::Series,
    },
    trained::{FORMAT_VERSION, Trained, Variant},
};

#[derive(Clone, Debug, Default)]
pub struct Recipe {
    pub fit: FitOptions,
    /// Whether rows that stand on their own are to get none.
    pub lags_are_open: bool,
    pub operation: Operation,
    pub ignore: Vec<String>,
    pub error_codes: Vec<ErrorCode>,
    /// Those that the rows were made by.
    pub waves: WaveChoices,
}

/// One model from the histories of one or more like machines.
pub fn train(histories: Vec<Series>, timing: Timing, recipe: &Recipe) -> Result<Trained, String> {
    let (mut notes, mut cautions) = (Vec::new(), Vec::new());
    if histories.len() > 1 {
        let names: Vec<&str> = histories.iter().map(|series| series.device.as_str()).collect();
        notes.push(format!(
            "One model serves {}. For a model each, put {{device}} in --output; for one of them, use --device.",
            list(&names)
        ));
    }
    let (mut series, firsts) = pool(histories)?;
    let Recipe { fit: mut options, mut operation, mut error_codes, .. } = recipe.clone();
    if recipe.lags_are_open && (timing.irregular || recipe.waves.makes_lone_rows()) {
        options.lags = fit::Lags::Count(0);
    }
    recipe.waves.check_used(&series.waveforms)?;
    notes.extend(waveforms::prepare(&mut series, &mut options, &mut operation)?);
    let named = [
        operation.run_when.as_mut().map(|when| &mut when.channel),
        operation.mode.as_mut().map(|mode| &mut mode.channel),
    ];
    let coded = error_codes.iter_mut().map(|code| code.channel.as_mut());
    let named = named.into_iter().chain(coded).flatten();
    for name in named.chain(&mut options.context).chain(&mut options.angles) {
        *name = series.channels[column(&series, name)?].name.clone();
    }
    let width = series.channels.len();
    let mask = Mask::new(&error_codes, width, |name| column(&series, name))?;
    if !error_codes.is_empty() {
        let found = series.values.chunks_mut(width).map(|row| mask.apply(row)).sum();
        let codes = list(&error_codes.iter().map(ErrorCode::to_string).collect::<Vec<_>>());
        notes.push(format!("Declared error codes: {codes}; found in {}.", count(found, "reading")));
    }
    let history = History { series: &series, firsts: &firsts, timing };
    let phases = history.phases(&operation);
    let mut ignored = Vec::new();
    notes.extend(
        (!recipe.ignore.is_empty()).then(|| format!("Ignored: {}.", recipe.ignore.join(", "))),
    );
    for name in &recipe.ignore {
        match waveforms::columns(&series, name) {
            Some(features) => ignored.extend(features),
            None if series.column(name).is_none()
                && series.other_columns.iter().any(|it| it.eq_ignore_ascii_case(name)) => {}
            None => ignored.push(column(&series, name)?),
        }
    }
    if let Some(pace) = ignored.iter().map(|&it| &series.channels[it]).find(|it| it.kind.is_pace())
    {
        return Err(format!(
            "{} cannot be ignored, as the waveform's features rest on it",
            pace.name
        ));
    }
    ignored.extend(
        operation
            .mode
            .iter()
            .filter(|mode| mode.edges.is_empty())
            .filter_map(|mode| series.column(&mode.channel)),
    );
    if !recipe.fit.textbook {
        let counters: Vec<usize> =
            (0..series.channels.len()).filter(|&column| counts_rows(&series, column)).collect();
        notes.extend(counters.iter().map(|&column| {
            format!("{} only counts the rows, so it is left out.", series.channels[column].name)
        }));
        ignored.extend(counters);
        notes.extend(stops::propose(&history, &operation, options.lags));
    }
    series.retain_channels(|column| !ignored.contains(&column));
    let holes = History { series: &series, firsts: &firsts, timing }.holes();
    // From here on the fit has the values, so that it can free them.
    let mut values = std::mem::take(&mut series.values);
    let history = History { series: &series, firsts: &firsts, timing };

    let idle = phases.iter().filter(|phase| !matches!(phase, Phase::Running(_))).count();
    if idle > 0 {
        notes.push(format!(
            "Left out: {} in which the machine stood or was settling.",
            count(idle, "row")
        ));
    }
    let (mut variants, mut failures, mut scored) = (Vec::new(), Vec::new(), 0);
    for mode in modes(&phases)? {
        let mode_name = operation.mode.as_ref().map(|channel| {
            series.mode_names.get(&(mode as u64)).cloned().unwrap_or_else(|| channel.describe(mode))
        });
        let rows: Vec<usize> =
            (0..phases.len()).filter(|&row| phases[row] == Phase::Running(mode)).collect();
        let own = match rows.len() == phases.len() {
            true => std::mem::take(&mut values),
            false => {
                let width = series.channels.len();
                rows.iter().flat_map(|row| &values[row * width..][..width]).copied().collect()
            }
        };
        match (fit(&history, (&rows, own), &options), &mode_name) {
            (Ok(variant), _) => {
                scored += history.scored(&rows, &holes, &variant.model);
                variants.push(Variant { mode, mode_name, ..variant });
            }
            (Err(why), Some(name)) => failures.push(format!("Mode {name} has no model: {why}")),
            (Err(why), None) => failures.push(why),
        }
    }
    if variants.is_empty() {
        return Err(failures.join("\n"));
    }
    cautions.extend(failures);
    let share = 100.0 * scored as f64 / phases.len() as f64;
    let share = format!("It would score {:.1}% of these rows.", (10.0 * share).floor() / 10.0);
    match 2 * scored < phases.len() - idle {
        true => cautions.push(format!(
            "{share} The others follow gaps too closely, or lack most channels: use fewer lags, or a \
             longer --period."
        )),
        false => notes.push(share),
    }
    series
        .waveforms
        .retain(|it| !recipe.ignore.iter().any(|name| name.eq_ignore_ascii_case(&it.source)));
    let is_used = |name: &String| {
        let channels = variants.iter().flat_map(|variant| variant.model.channels());
        channels.map(|it| it.name.as_str()).chain(operation.channels()).any(|it| it == name)
    };
    error_codes.retain(|code| code.channel.iter().all(is_used));
    Ok(Trained {
        format_version: FORMAT_VERSION,
        timing,
        waveforms: series.waveforms,
        wav_scale: 1.0,
        units: series.units,
        operation,
        error_codes,
        notes,
        cautions,
        variants,
    })
}

fn column(series: &Series, name: &str) -> Result<usize, String> {
    find_name(name, series.names()).map_err(|why| format!("the data has {why}"))
}

/// All rows in one series, and the first row of each device and after each known break.
fn pool(histories: Vec<Series>) -> Result<(Series, Vec<usize>), String> {
    let mut pooled: Option<Series> = None;
    let mut firsts = Vec::new();
    for mut series in histories {
        let start = pooled.as_ref().map_or(0, |pooled| pooled.times.len());
        firsts.extend(
            (0..series.times.len())
                .filter(|&row| row == 0 || series.breaks_before(row))
                .map(|row| start + row),
        );
        let Some(pooled) = &mut pooled else {
            pooled = Some(series);
            continue;
        };
        let columns: Option<Vec<usize>> =
            pooled.channels.iter().map(|channel| series.column(&channel.name)).collect();
        let Some(columns) = columns.filter(|columns| columns.len() == series.channels.len()) else {
            return Err(format!(
                "{} and {} have different channels; pick one with --device, or put {{device}} in --output",
                pooled.device, series.device
            ));
        };
        for row in 0..series.times.len() {
            pooled.values.extend(columns.iter().map(|&column| series.row(row)[column]));
        }
        pooled.times.append(&mut series.times);
        pooled.mode_names.append(&mut series.mode_names);
    }
    Ok((pooled.ok_or("there is no data")?, firsts))
}

fn modes(phases: &[Phase]) -> Result<Vec<f64>, String> {
    let mut modes = Vec::new();
    for phase in phases {
        if let Phase::Running(mode) = *phase
            && !modes.contains(&mode)
        {
            modes.push(mode);
        }
        if modes.len() > limits::MODES {
            return Err(format!(
                "the mode channel has more than {} values; give --mode-edges to divide it into ranges",
                limits::MODES
            ));
        }
    }
    if modes.is_empty() {
        return Err(
            "the machine runs in none of the rows; check --run-when, --settle and --mode".into()
        );
    }
    modes.sort_by(f64::total_cmp);
    Ok(modes)
}

fn counts_rows(series: &Series, column: usize) -> bool {
    let rows = series.times.len();
    rows > 20
        && (1..rows.min(1000))
            .all(|row| series.row(row)[column] - series.row(row - 1)[column] == 1.0)
}

fn fit(
    history: &History<'_>,
    (rows, values): (&[usize], Vec<f64>),
    options: &FitOptions,
) -> Result<Variant, String> {
    let History { series, timing, .. } = history;
    let time = |index: usize| series.times[rows[index.min(rows.len() - 1)]];
    let starts = history.starts(rows);
    let data = TrainingData {
        channels: &series.channels,
        values: values.into(),
        starts: &starts,
        period_seconds: timing.period.0 as f64 / 1e6,
    };
    let model = fit::fit(data, options).map_err(|error| error.to_string())?;
    let diagnostics = model.diagnostics();
    Ok(Variant {
        mode: 0.0,
        mode_name: None,
        from: (0..rows.len()).map(time).min().unwrap_or_default(),
        to: (0..rows.len()).map(time).max().unwrap_or_default(),
        outlying: diagnostics
            .outlying
            .iter()
            .map(|rows| [time(rows.start), time(rows.end.saturating_sub(1))])
            .collect(),
        unseen_times: diagnostics.unseen.iter().map(|point| time(point.row)).collect(),
        model: Arc::new(model),
    })
}
