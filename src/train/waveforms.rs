//! What a history's waveforms mean for its training.

use super::column;
use crate::{
    fit::FitOptions,
    names::list,
    rows::{
        channel::ChannelKind,
        features::{Analyser, Velocity},
        operation::Operation,
        series::Series,
    },
};

/// Below this share of its top speed a shaft counts as standing.
const STANDING: f64 = 0.05;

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
        let speeds = (0..series.times.len()).map(|row| series.row(row)[speed]);
        let least = crate::names::figure(STANDING * speeds.fold(0.0, f64::max), 1);
        if operation.run_when.is_none() {
            let condition = format!("{} > {least}", series.channels[speed].name);
            notes.push(format!("It is watched while {condition}, as orders need a turning shaft."));
            operation.run_when = Some(condition.parse()?);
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

/// Those of a waveform's features, if that is what `name` stands for.
pub fn columns(series: &Series, name: &str) -> Option<Vec<usize>> {
    let waveform = series.waveforms.iter().find(|it| it.source.eq_ignore_ascii_case(name))?;
    let features = Analyser::new(waveform.clone()).ok()?.channels;
    Some(features.iter().filter_map(|feature| series.column(&feature.name)).collect())
}
