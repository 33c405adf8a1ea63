//! Decides what the gateway's archive keeps of one device.

use std::sync::Arc;

use super::{Kept, Mode, Output, Profile, health};
use crate::{
    detect::{Score, Scratch},
    names::stable_hash,
    rows::{
        align::Frame,
        kept::{RowFormat, Tier},
    },
    time::{MINUTE, Micros, Time},
};

/// Rows that are kept on each side of a call.
pub const EPISODE_ROWS: usize = 1000;
/// A learning device that has too many rows keeps stretches of this many.
const STRETCH_ROWS: u64 = 512;
/// Each point of the long record stands for this long, and is the mean of at most so many rows.
const POINT: Micros = 15 * MINUTE;
const ROWS_A_POINT: i64 = 32;

pub struct Keeper {
    device: u64,
    episode_rows: usize,
    /// Of the rows while it learns: the share to keep, those seen, and those kept.
    pub learning_share: f64,
    seen: u64,
    kept: u64,
    is_keeping: bool,
    next_look: Time,
    highest_ratio: f64,
    point: Option<Box<Point>>,
}

struct Point {
    start: Time,
    /// For each slot: the rows, and the sums of the values and of the expected ones.
    sums: Vec<[f64; 3]>,
}

impl Keeper {
    pub fn new(device: &str) -> Self {
        Self {
            device: stable_hash(device.as_bytes()),
            episode_rows: 0,
            learning_share: 0.0,
            seen: 0,
            kept: 0,
            is_keeping: false,
            next_look: Time(Micros::MIN / 2),
            highest_ratio: 0.0,
            point: None,
        }
    }

    #[inline(always)]
    pub fn keep(
        &mut self,
        format: &Arc<RowFormat>,
        row: Frame<'_>,
        mode_text: &str,
        out: &mut dyn Output,
    ) {
        let kept = Kept { tier: Tier::Recent, device: self.device, format, row, mode_text };
        out.keep(kept);
        if self.episode_rows > 0 {
            self.episode_rows -= 1;
            out.keep(Kept { tier: Tier::Episodes, ..kept });
        }
        if self.learning_share > 0.0 {
            if self.seen.is_multiple_of(STRETCH_ROWS) {
                self.is_keeping = self.kept as f64 <= self.learning_share * self.seen as f64;
            }
            self.seen += 1;
            if self.is_keeping {
                self.kept += 1;
                out.keep(Kept { tier: Tier::Learning, ..kept });
            }
        }
    }

    pub fn note_call(&mut self) {
        self.episode_rows = EPISODE_ROWS;
    }

    /// Takes a scored row into the long record.
    #[inline(always)]
    pub fn note_score(
        &mut self,
        (profile, mode): (&Profile, &Mode),
        (time, score): (Time, Score),
        scratch: &Scratch,
        out: &mut dyn Output,
    ) {
        if !(-POINT..0).contains(&(time - self.next_look)) {
            self.look(profile, mode, time, scratch, out);
        }
        self.highest_ratio = self.highest_ratio.max(score.ratio);
    }

    fn look(
        &mut self,
        profile: &Profile,
        mode: &Mode,
        time: Time,
        scratch: &Scratch,
        out: &mut dyn Output,
    ) {
        self.next_look = time + POINT / ROWS_A_POINT;
        if self.point.as_ref().is_some_and(|point| !(0..POINT).contains(&(time - point.start))) {
            self.finish(&profile.format, out);
        }
        let sums = || vec![[0.0; 3]; profile.inputs.names.len()];
        let point = self.point.get_or_insert_with(|| Box::new(Point { start: time, sums: sums() }));
        for (channel, [value, expected]) in scratch.readings(&mode.detector) {
            let [rows, values, expecteds] = &mut point.sums[mode.slot(channel)];
            (*rows, *values, *expecteds) = (*rows + 1.0, *values + value, *expecteds + expected);
        }
    }

    /// Lets go of the point that it is making.
    pub fn finish(&mut self, format: &Arc<RowFormat>, out: &mut dyn Output) {
        let Some(point) = self.point.take() else { return };
        let means = |part: usize| point.sums.iter().map(move |sums| sums[part] / sums[0]);
        let lowest = health(std::mem::take(&mut self.highest_ratio));
        let values: Vec<f64> = means(1).chain(means(2)).chain([lowest]).collect();
        let row = Frame { time: point.start, after_gap: false, values: &values };
        out.keep(Kept { tier: Tier::Long, device: self.device, format, row, mode_text: "" });
    }
}
