//! One device's history as frames in time order.

use std::collections::BTreeMap;

use super::{
    align::{Aligner, moments},
    channel::{Channel, ChannelKind},
    features::Waveform,
    frame::{Cell, Frame, GAP_PERIODS, Timing},
    operation::mode_code,
};
use crate::{
    limits,
    time::{Length, MINUTE, Micros, Now, SECOND, Time},
};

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
    /// By channel, where its cells gave one.
    pub units: BTreeMap<String, String>,
    /// The columns of its files that are no channels.
    pub other_columns: Vec<String>,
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
    pub fn join(
        &mut self,
        cells: &[Cell],
        timing: &Timing,
        wants: impl Fn(Time) -> bool,
    ) -> Result<(), String> {
        let (mut times, mut values, room) =
            (Vec::new(), Vec::new(), std::cell::Cell::new(room_for(cells.len())));
        let mut keep = |frame: Frame<'_>| {
            if wants(frame.time)
                && room.replace(room.get().saturating_sub(frame.values.len() + 1)) > 0
            {
                times.push(frame.time);
                values.extend_from_slice(frame.values);
            }
        };
        let mut aligner = Aligner::of(&self.channels);
        let mut breaks = self.breaks.iter().peekable();
        for moment in moments(cells, self.channels.len()) {
            if room.get() == 0 {
                return Err(too_many_rows(&self.device, timing));
            }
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
        Ok(())
    }
}

/// The values that so many readings may become, as they are held from row to row.
pub fn room_for(readings: usize) -> usize {
    limits::HELD_VALUES.max(limits::HELD_FOR_A_READING * readings)
}

pub fn too_many_rows(device: &str, timing: &Timing) -> String {
    format!(
        "a row every {} would make over {} values of each of {device}'s readings; train with a longer --period, \
         or take a part with --from and --to",
        timing.period,
        limits::HELD_FOR_A_READING
    )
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

/// The same for rows that each have every channel, which may be snapshots at no fixed period.
/// Those are silent only after twice the longest usual pause.
pub fn timing_of_whole_rows(times: &[Time], are_irregular: bool) -> Timing {
    const ODD_SHARE: f64 = 0.3;
    let timing = timing_of_rows(times);
    let mut steps: Vec<f64> =
        times.windows(2).map(|pair| (pair[1] - pair[0]) as f64).filter(|it| *it > 0.0).collect();
    let usual = (timing.gap.0 / GAP_PERIODS) as f64;
    let odd = steps.iter().filter(|step| !(usual / 1.5..=usual * 1.5).contains(*step)).count();
    if !are_irregular && (timing.period.0 < MINUTE || odd as f64 <= ODD_SHARE * steps.len() as f64)
    {
        return timing;
    }
    let longest = 2 * crate::maths::quantile::quantile(&mut steps, 0.999) as Micros;
    Timing { gap: Length(timing.gap.0.max(longest)), irregular: true, ..timing }
}

/// The timing of the strokes, or else of the typical channel among `cells`, which are in time order.
pub fn timing_of_cells(cells: &[Cell], channels: &[Channel], are_irregular: bool) -> Timing {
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
    let shortest = times.iter().map(Vec::len).min().unwrap_or(0);
    if shortest > 2 && times.iter().all(|own| own[..shortest] == times[0][..shortest]) {
        return timing_of_whole_rows(&times[0], are_irregular);
    }
    // A tag that bears the time of its last change says nothing of the pace.
    let moves = |times: &&Vec<Time>| times.chunk_by(Time::eq).count() > 2;
    let mut timings: Vec<Timing> =
        times.iter().filter(moves).map(|times| timing_of_rows(times)).collect();
    timings.sort_by_key(|timing| timing.period.0);
    timings.get(timings.len().saturating_sub(1) / 2).copied().unwrap_or(Timing::every(SECOND))
}
