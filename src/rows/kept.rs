//! Rows that are kept for later, each with what is needed to read it without its model.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{
    channel::Channel,
    features::Waveform,
    frame::{Frame, Timing},
    operation::mode_code,
    series::Series,
};
use crate::{names::stable_hash, time::Time};

/// What a device's rows hold, and how they were made.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct RowFormat {
    /// The same for equal formats, and never 0.
    pub id: u64,
    pub channels: Vec<Channel>,
    pub waveforms: Vec<Waveform>,
    pub timing: Timing,
}

impl RowFormat {
    pub fn new(channels: Vec<Channel>, waveforms: Vec<Waveform>, timing: Timing) -> Self {
        let format = Self { id: 0, channels, waveforms, timing };
        Self { id: stable_hash(&format.to_json()) | 1, ..format }
    }

    pub fn to_json(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("it has no map")
    }

    /// Where each of `channels` lies in a row of this format.
    pub fn places(&self, channels: &[Channel]) -> Vec<Option<usize>> {
        let own: foldhash::HashMap<&str, usize> =
            self.channels.iter().map(|it| it.name.as_str()).zip(0..).collect();
        channels.iter().map(|channel| own.get(channel.name.as_str()).copied()).collect()
    }

    /// `rows` as a history of these channels. Whatever a row lacks is missing.
    pub fn series<'a>(&self, device: &str, rows: impl IntoIterator<Item = &'a KeptRow>) -> Series {
        let (channels, waveforms) = (self.channels.clone(), self.waveforms.clone());
        let mut series = Series { device: device.into(), channels, waveforms, ..Series::default() };
        let (mut format, mut places, mut values) = (0, Vec::new(), Vec::new());
        for row in rows {
            if std::mem::replace(&mut format, row.format.id) != format {
                places = row.format.places(&self.channels);
            }
            values.clear();
            values.extend(places.iter().map(|at| at.map_or(f64::NAN, |at| row.values[at])));
            series.push(Frame { values: &values, ..row.frame() }, &row.mode_text);
        }
        series.breaks.sort();
        series
    }
}

#[derive(Clone, Debug)]
pub struct KeptRow {
    pub format: Arc<RowFormat>,
    pub time: Time,
    pub after_gap: bool,
    pub values: Vec<f64>,
    /// The last text on the mode channel.
    pub mode_text: String,
}

impl KeptRow {
    pub fn new(format: &Arc<RowFormat>, row: Frame<'_>, mode_text: &str) -> Self {
        let Frame { time, after_gap, values } = row;
        let (format, values, mode_text) = (format.clone(), values.into(), mode_text.into());
        Self { format, time, after_gap, values, mode_text }
    }

    pub fn frame(&self) -> Frame<'_> {
        Frame { time: self.time, after_gap: self.after_gap, values: &self.values }
    }

    /// Whether a value is the code of the mode's text.
    pub fn is_mode(&self, value: f64) -> bool {
        !self.mode_text.is_empty() && value == mode_code(&self.mode_text)
    }
}

/// The parts of the gateway's archive. Each forgets its oldest rows on its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tier {
    /// Every row.
    Recent,
    /// Stretches from all through the time in which a device learns.
    Learning,
    /// The rows before and after each call.
    Episodes,
    /// A point for every quarter of an hour, with what was expected and the worst statistics.
    Long,
    /// The same for every few seconds, and for each call.
    Fine,
}

impl Tier {
    pub fn holds_points(self) -> bool {
        matches!(self, Self::Long | Self::Fine)
    }
}
