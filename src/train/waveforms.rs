//! What a history's waveforms mean for its training.

use super::column;
use crate::{
    fit::FitOptions,
    names::list,
    rows::{
        channel::ChannelKind,
        features::{Analyser, Velocity, rotor::Speed},
        operation::Operation,
        series::Series,
    },
};

/// Below this share of its top speed a shaft counts as standing.
const STANDING: f64 = 0.05;
const FEWEST_TURNS: f64 = 8.0;

/// Makes the speed and the stroke rate context. Gives what users should know.
pub fn prepare(
    series: &mut Series,
    options: &mut FitOptions,
    operation: &mut Operation,
) -> Result<Vec<String>, String> {
    let mut notes = Vec::new();
    if let Some(name) = series.waveforms.iter().find_map(|waveform| waveform.speed_channel()) {
        let speed = column(series, name)?;
        series.channels[speed].kind = ChannelKind::Speed;
        let least = crate::names::figure(STANDING * top_speed(series, speed), 1);
        if operation.run_when.is_none() {
            let condition = format!("{} > {least}", series.channels[speed].name);
            notes.push(format!("It is watched while {condition}, as orders need a turning shaft."));
            operation.run_when = Some(condition.parse()?);
        }
    }
    for waveform in series.waveforms.clone() {
        let Some(rotor) = &waveform.rotor else { continue };
        let rpm = match &rotor.speed {
            Speed::Rpm(rpm) => *rpm,
            Speed::Channel(name) => top_speed(series, column(series, name)?),
        };
        if rpm / 60.0 * rotor.seconds < FEWEST_TURNS {
            let is_order = |at: &usize| matches!(series.channels[*at].kind, ChannelKind::Sign(it) if !it.is_of_bearing());
            let orders: Vec<usize> =
                columns(series, &waveform.source).into_iter().flatten().filter(is_order).collect();
            series.retain_channels(|column| !orders.contains(&column));
            notes.push(format!("The orders of {} are left out: telling them apart takes {FEWEST_TURNS} turns in a record.", waveform.source));
        }
    }
    let paces =
        series.channels.iter().filter(|channel| channel.kind.is_pace() && !options.textbook);
    options.context.extend(paces.map(|channel| channel.name.clone()));
    let short =
        series.waveforms.iter().filter(|it| it.cycle.is_none() && it.velocity == Velocity::Absent);
    let short: Vec<&str> = short.map(|waveform| waveform.source.as_str()).collect();
    notes.extend((!short.is_empty()).then(|| {
        format!(
            "There is no velocity RMS of {}: it takes snapshots or windows of 0.85 s, at over 2 kHz.",
            list(&short)
        )
    }));
    Ok(notes)
}

/// Without any spike or error code.
fn top_speed(series: &Series, column: usize) -> f64 {
    let speeds = (0..series.times.len()).map(|row| series.row(row)[column]);
    crate::maths::quantile::quantile(
        &mut speeds.filter(|it| it.is_finite()).collect::<Vec<_>>(),
        0.9,
    )
}

/// Those of a waveform's features, if that is what `name` stands for.
pub fn columns(series: &Series, name: &str) -> Option<Vec<usize>> {
    let waveform = series.waveforms.iter().find(|it| it.source.eq_ignore_ascii_case(name))?;
    let features = Analyser::new(waveform.clone()).ok()?.channels;
    Some(features.iter().filter_map(|feature| series.column(&feature.name)).collect())
}
