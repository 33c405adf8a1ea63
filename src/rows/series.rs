//! One device's history as frames in time order.

use std::collections::BTreeMap;

use super::{
    align::{Aligner, Cell, Frame, GAP_PERIODS, Timing, moments},
    channel::{Channel, ChannelKind},
    features::Waveform,
    operation::mode_code,
};
use crate::time::{Length, Micros, Now, SECOND, Time};

#[derive(Clone, Debug, Default)]
pub struct Series {
    pub device: String,
    pub channels: Vec<Channel>,
    pub times: Vec<Time>,
    /// Row by row; NaN where a value is missing.
    pub values: Vec<f64>,
    /// Times at which the data is known to break, however short the step. Ascending.
    pub breaks: Vec<Time>,
    /// How the channels that come from waveforms were made.
    pub waveforms: Vec<Waveform>,
    /// The names behind mode codes.
    pub mode_names: BTreeMap<u64, String>,
}

impl Series {
    pub fn row(&self, index: usize) -> &[f64] {
        &self.values[index * self.channels.len()..][..self.channels.len()]
    }

    pub fn push(&mut self, row: Frame<'_>, mode_text: &str) {
        self.breaks.extend(self.times.last().filter(|_| row.after_gap).map(|last| *last + 1));
        self.times.push(row.time);
        self.values.extend_from_slice(row.values);
        if !mode_text.is_empty() {
            self.mode_names.entry(mode_code(mode_text) as u64).or_insert_with(|| mode_text.into());
        }
    }

    pub fn names(&self) -> impl Iterator<Item = &str> + Clone {
        self.channels.iter().map(|channel| channel.name.as_str())
    }

    pub fn column(&self, name: &str) -> Option<usize> {
        crate::names::position(name, self.names())
    }

    /// Whether a break lies between row `index` and the one before.
    pub fn breaks_before(&self, index: usize) -> bool {
        let breaks_until =
            |row: usize| self.breaks.partition_point(|time| *time <= self.times[row]);
        index > 0 && breaks_until(index) > breaks_until(index - 1)
    }

    pub fn retain_rows(&mut self, mut keep: impl FnMut(&Self, usize, usize) -> bool) {
        let (width, mut kept) = (self.channels.len(), 0);
        for index in 0..self.times.len() {
            if keep(self, index, kept) {
                if kept < index {
                    self.times[kept] = self.times[index];
                    self.values.copy_within(index * width..(index + 1) * width, kept * width);
                }
                kept += 1;
            }
        }
        self.times.truncate(kept);
        self.values.truncate(kept * width);
    }

    pub fn retain_channels(&mut self, keep: impl Fn(usize) -> bool) {
        let kept: Vec<bool> = (0..self.channels.len()).map(keep).collect();
        if kept.contains(&false) {
            let mut columns = kept.iter().cycle();
            self.values.retain(|_| columns.next() == Some(&true));
            let mut columns = kept.iter();
            self.channels.retain(|_| columns.next() == Some(&true));
        }
    }

    /// Replaces the rows by those that the daemon would make of `cells`, which are in time order.
    pub fn join(&mut self, cells: &[Cell], timing: &Timing) {
        let (mut times, mut values) = (Vec::new(), Vec::new());
        let mut keep = |frame: Frame<'_>| {
            times.push(frame.time);
            values.extend_from_slice(frame.values);
        };
        let mut aligner = Aligner::of(&self.channels);
        let mut breaks = self.breaks.iter().peekable();
        for moment in moments(cells, self.channels.len()) {
            let now = Now::at(moment[0].time);
            while let Some(time) = breaks.next_if(|time| **time <= now.wall) {
                aligner.advance(timing, time.0, &mut keep);
                aligner.interrupt(timing, &mut keep);
            }
            aligner.advance(timing, now.steady, &mut keep);
            // Sorted readings are only refused if they are duplicates or hold nothing.
            let _ = aligner.push(moment, true, timing, now, &mut keep);
        }
        aligner.interrupt(timing, &mut keep);
        (self.times, self.values) = (times, values);
    }
}

fn median(mut steps: Vec<Micros>) -> Option<Micros> {
    let middle = steps.len().checked_sub(1)? / 2;
    Some(*steps.select_nth_unstable(middle).1)
}

/// The timing that ascending `times` show.
pub fn timing_of_rows(times: &[Time]) -> Timing {
    let steps: Vec<Micros> =
        times.windows(2).map(|pair| pair[1] - pair[0]).filter(|step| *step > 0).collect();
    // Where stamps are coarser than the sampling, several rows share each one.
    let rows_per_stamp = (times.len() as f64 / (steps.len() + 1) as f64).round().max(1.0) as Micros;
    let step = median(steps).unwrap_or(SECOND);
    Timing { gap: Length(GAP_PERIODS * step), ..Timing::every((step / rows_per_stamp).max(1)) }
}

/// The timing of the strokes, or else of the typical channel among `cells`, which are in time order.
pub fn timing_of_cells(cells: &[Cell], channels: &[Channel]) -> Timing {
    const ENOUGH: usize = 10_000;
    let mut times = vec![Vec::new(); channels.len()];
    for cell in cells {
        let seen = &mut times[cell.slot as usize];
        if seen.len() < ENOUGH {
            seen.push(cell.time);
        }
    }
    if let Some(lead) = channels.iter().position(|channel| channel.kind == ChannelKind::StrokeRate)
    {
        return timing_of_rows(&times[lead]);
    }
    // A tag that bears the time of its last change says nothing of the pace.
    let moves = |times: &&Vec<Time>| times.chunk_by(Time::eq).count() > 2;
    let mut timings: Vec<Timing> =
        times.iter().filter(moves).map(|times| timing_of_rows(times)).collect();
    timings.sort_by_key(|timing| timing.period.0);
    timings.get(timings.len().saturating_sub(1) / 2).copied().unwrap_or(Timing::every(SECOND))
}
