//! A recording's rows, made by the engine that would have made them live.

use std::{collections::BTreeMap, path::Path, sync::Arc};

use super::{
    Options, Part, Progress, Window, discovery,
    playback::{Audience, Playback},
};
use crate::{
    alarm::Record,
    engine::{Models, Monitor, Output, Profile},
    rows::{
        frame::Frame,
        series::{Series, room_for, too_many_rows},
    },
};

/// Keeps each device's rows.
struct Collector<'a> {
    series: BTreeMap<String, Series>,
    window: &'a Window,
    /// The values that may still come, and the device of the row that was one too many.
    room: usize,
    overflow: Option<String>,
}

impl Audience for Collector<'_> {}

impl Output for Collector<'_> {
    fn event(&mut self, _: &Record) {}

    fn row(&mut self, device: &str, row: Frame<'_>, mode_text: &str) {
        if !self.series.contains_key(device) {
            self.series.insert(device.into(), Series::default());
        }
        let Some(series) = self.series.get_mut(device) else { return };
        // One row outside the window tells users where the rows are.
        if !self.window.contains(row.time) && !series.times.is_empty() {
            return;
        }
        match self.room.checked_sub(row.values.len() + 1) {
            Some(room) => self.room = room,
            None => return self.overflow = self.overflow.take().or(Some(device.into())),
        }
        series.push(row, mode_text);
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
        None => Models::ByDevice(discovery::profiles(path, options, notes)?),
    };
    // A reading takes at least a line's worth of its file, or a few bytes in a long line.
    let room = room_for(path.metadata().map_or(0, |file| file.len() as usize) / 32);
    let mut playback = Playback::new(Collector {
        series: BTreeMap::new(),
        window: &options.window,
        room,
        overflow: None,
    });
    playback.play((path, options), (progress, notes), |decoders| {
        let devices = options.device.iter().cloned().collect();
        Some(vec![Monitor { devices, expects: false, ..Monitor::of(models.clone(), decoders) }])
    })?;
    let mut parts = Vec::new();
    let Collector { series, overflow, .. } = playback.finish(notes);
    notes.push("Read as a recording.".into());
    for (device, series) in series {
        let Some(profile) = models.of(&device) else { continue };
        if overflow.as_ref() == Some(&device) {
            return Err(too_many_rows(&device, &profile.timing));
        }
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
