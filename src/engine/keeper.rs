//! Decides what the gateway's archive keeps of one device.

use std::sync::Arc;

use super::{Kept, Output, Point, Scored};
use crate::{
    detect::Score,
    names::stable_hash,
    rows::{
        frame::Frame,
        kept::{RowFormat, Tier},
    },
    time::{MINUTE, Micros, SECOND, Time},
};

/// Rows that are kept on each side of a call.
pub const EPISODE_ROWS: usize = 1000;
/// A learning device that has too many rows keeps stretches of this many.
const STRETCH_ROWS: u64 = 512;
/// What a point of the fine record, and one of the long record, stands for.
pub const FINE_STEP: Micros = 15 * SECOND;
pub const LONG_STEP: Micros = 15 * MINUTE;

pub struct Keeper {
    device: u64,
    episode_rows: usize,
    /// Of the rows while it learns: the share to keep, those seen, and those kept.
    pub learning_share: f64,
    seen: u64,
    kept: u64,
    is_keeping: bool,
    next_look: Time,
    /// The ratio, T² and SPE since the last look.
    highest: [f32; 3],
    long: Option<Box<Point>>,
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
            highest: [0.0; 3],
            long: None,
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

    /// Takes a scored row into the fine and the long record.
    #[inline(always)]
    pub fn note_score(&mut self, time: Time, scored: &Scored<'_>, out: &mut dyn Output) {
        let Score { ratio, t2, spe, .. } = scored.score;
        for (highest, value) in self.highest.iter_mut().zip([ratio, t2, spe]) {
            *highest = highest.max(value as f32);
        }
        let is_call = self.episode_rows == EPISODE_ROWS;
        if is_call || !(-FINE_STEP..0).contains(&(time - self.next_look)) {
            self.look(time, scored, out);
        }
    }

    fn look(&mut self, time: Time, scored: &Scored<'_>, out: &mut dyn Output) {
        self.next_look = time + FINE_STEP;
        let [ratio, t2, spe] = std::mem::take(&mut self.highest).map(f64::from);
        let point =
            Point::of(time, &Scored { score: Score { ratio, t2, spe, ..scored.score }, ..*scored });
        self.write(Tier::Fine, scored.format, &point, out);
        match self.long.as_mut().filter(|long| (0..LONG_STEP).contains(&(time - long.span[0]))) {
            Some(long) => long.absorb(&point),
            None => {
                self.finish(scored.format, out);
                self.long = Some(Box::new(point));
            }
        }
    }

    /// Lets go of the point that it is making.
    pub fn finish(&mut self, format: &Arc<RowFormat>, out: &mut dyn Output) {
        if let Some(long) = self.long.take() {
            self.write(Tier::Long, format, &long, out);
        }
    }

    fn write(&self, tier: Tier, format: &Arc<RowFormat>, point: &Point, out: &mut dyn Output) {
        let row = Frame { time: point.span[0], after_gap: false, values: &point.values };
        out.keep(Kept { tier, device: self.device, format, row, mode_text: "" });
    }
}
