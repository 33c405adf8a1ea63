//! Raw vibration that was saved as CSV or text: a column for each axis, and a row for each point.

use std::{fs::File, io::Read, path::Path};

use super::Sound;
use crate::{
    history::{Options, Part, csv},
    names::figure,
    time::{DAY, SECOND},
};

/// Rows that come more slowly are samples, and not a waveform's points.
const LOWEST_RATE: f64 = 50.0;
/// Times and a stated sample rate may differ by this share.
const RATE_ERROR: f64 = 0.02;
const START_BYTES: u64 = 1 << 16;

fn table(
    input: impl Read + Send,
    options: &Options,
    notes: &mut Vec<String>,
) -> Result<Part, String> {
    let options = Options { target: None, is_waveform: true, ..options.clone() };
    match <[Part; 1]>::try_from(csv::read(input, &options, &|_| {}, notes)?) {
        Ok([part]) if part.cells.is_empty() => Ok(part),
        _ => Err("raw vibration has a column for each axis, and one device".into()),
    }
}

/// The sample rate that its times show.
fn own_rate(Part { series, untimed, .. }: &Part) -> Option<f64> {
    let span = *series.times.last().filter(|_| !untimed)? - series.times[0];
    (span > 0).then(|| (series.times.len() - 1) as f64 * SECOND as f64 / span as f64)
}

/// Whether a table is to be taken for a waveform: only if the options or the model ask for one.
pub(in crate::history) fn is_raw(path: &Path, options: &Options) -> bool {
    let target = options.target.as_ref();
    let is_asked = target
        .map_or(options.rows.waves.is_about_sampling(), |it| !it.trained.waveforms.is_empty());
    let file = (is_asked && path.is_file()).then(|| File::open(path).ok()).flatten();
    let Some(Ok(start)) = file.map(|file| table(file.take(START_BYTES), options, &mut Vec::new()))
    else {
        return false;
    };
    let is_known = |name: &str| target.is_some_and(|target| target.inputs.slot(name).is_some());
    let rate = own_rate(&start).or(options.rows.waves.sample_rate.filter(|_| start.untimed));
    !start.series.names().any(is_known)
        && rate.map_or(target.is_some(), |rate| rate >= LOWEST_RATE || start.untimed)
}

pub(super) fn open(path: &Path, options: &Options) -> Result<Sound, String> {
    let mut notes = Vec::new();
    let part = table(File::open(path).map_err(|error| error.to_string())?, options, &mut notes)?;
    // A point that is left out would shift all that follow.
    if let Some(note) = notes.iter().find(|note| note.contains("unreadable row")) {
        return Err(note.trim_end_matches('.').into());
    }
    let model = options.target.as_ref().and_then(|target| target.trained.waveforms.first());
    let sample_rate = match (
        options.rows.waves.sample_rate.or(model.map(|it| it.sample_rate)),
        own_rate(&part),
    ) {
        (Some(stated), Some(own)) if (own / stated - 1.0).abs() > RATE_ERROR => {
            return Err(format!(
                "its times show a sample rate of {} Hz, and not {stated} Hz",
                figure(own, 4)
            ));
        }
        (stated, own) => stated
            .or(own.and_then(|it| figure(it, 4).parse().ok()))
            .ok_or("give its --sample-rate")?,
    };
    let names = part
        .series
        .names()
        .map(|name| (!name.starts_with("column ")).then(|| name.into()))
        .collect();
    let start = part.series.times.first().copied().filter(|time| time.0 > 365 * DAY);
    let (axes, mut samples) = (part.series.channels.len(), part.series.values.into_iter());
    let read =
        move |frames: usize| Ok(samples.by_ref().take(frames.saturating_mul(axes)).collect());
    Ok(Sound { names, sample_rate, start, is_cut_short: false, read: Box::new(read) })
}
