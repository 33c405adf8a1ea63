//! A recording's rows, made by the engine that would have made them live.

use std::{collections::BTreeMap, path::Path, sync::Arc};

use super::{
    Options, Part, Progress,
    playback::{Audience, Playback},
    survey,
};
use crate::{
    alarm::Record,
    engine::{Models, Monitor, Output, Profile},
    rows::{align::Frame, series::Series},
};

/// Keeps each device's rows.
#[derive(Default)]
struct Collector(BTreeMap<String, Series>);

impl Audience for Collector {}

impl Output for Collector {
    fn event(&mut self, _: &Record) {}

    fn row(&mut self, device: &str, row: Frame<'_>, mode_text: &str) {
        if !self.0.contains_key(device) {
            self.0.insert(device.into(), Series::default());
        }
        self.0.get_mut(device).into_iter().for_each(|series| series.push(row, mode_text));
    }
}

pub(super) fn read(
    path: &Path,
    options: &Options,
    progress: Progress<'_>,
    notes: &mut Vec<String>,
) -> Result<Vec<Part>, String> {
    let models = match &options.target {
        Some(target) => Models::Shared(Arc::new(Profile::of_rows(
            (
                target.inputs.names.iter().chain(&options.extra_channel).cloned().collect(),
                &target.trained.waveforms,
            ),
            target.timing,
            options.rows.mode_channel.as_deref(),
        )?)),
        None => Models::ByDevice(survey::profiles(path, options, notes)?),
    };
    let mut playback = Playback::new(Collector::default());
    playback.play((path, options), (progress, notes), |decoders| {
        let devices = options.device.iter().cloned().collect();
        Some(vec![Monitor { devices, expects: false, ..Monitor::of(models.clone(), decoders) }])
    })?;
    let mut parts = Vec::new();
    for (device, series) in playback.finish(notes).0 {
        let Some(profile) = models.of(&device) else { continue };
        let (channels, waveforms) = (profile.inputs.channels(), profile.trained.waveforms.clone());
        let mut series = Series { device, channels, waveforms, ..series };
        // Labels that never came are lacking, and are not all healthy.
        let label = options.extra_channel.as_ref().and_then(|name| series.column(name));
        let label =
            label.filter(|&it| (0..series.times.len()).all(|row| series.row(row)[it].is_nan()));
        series.retain_channels(|column| Some(column) != label);
        parts.push(Part { series, timing: Some(profile.timing), ..Part::default() });
    }
    if parts.is_empty() {
        let which = options.device.as_ref().map(|it| format!(" of {it}")).unwrap_or_default();
        return Err(format!("it holds no samples{which}"));
    }
    Ok(parts)
}
