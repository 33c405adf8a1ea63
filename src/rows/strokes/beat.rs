//! From impacts or trigger pulses to strokes. A stroke lasts until the next pulse, or as long as the
//! one before, which holds only while the press keeps its pace.

use std::collections::VecDeque;

use super::LONGEST_STROKE;
use crate::maths::quantile::median;

/// The pace is steady if each of so many intervals is within this share of the one before.
const INTERVALS: usize = 3;
const STEADY: f64 = 0.05;
/// In strokes. A hit that comes sooner after a mark is part of the same stroke,
const SAME_STROKE: f64 = 0.45;
/// and so at a steady pace is one that comes sooner than this.
const TOO_SOON: f64 = 0.8;
const PAUSE: f64 = 1.7;
/// A hit takes the place of one just before it if it has this many times the energy,
const LOUDER: f32 = 2.0;
/// and while there is no pace yet, all before it are forgotten at this many.
const MUCH_LOUDER: f32 = 4.0;

#[derive(Default)]
pub(super) struct Beat {
    /// The last marks and their loudness, newest first.
    marks: VecDeque<(usize, f32)>,
    /// Whether the newest one's stroke is yet to be given.
    is_pending: bool,
    /// That of the usual mark, or 0.
    pub loudness: f32,
}

impl Beat {
    fn intervals(&self) -> impl Iterator<Item = f64> + Clone {
        self.marks.iter().zip(self.marks.iter().skip(1)).map(|(new, old)| (new.0 - old.0) as f64)
    }

    /// Of the last two intervals, since a stroke's two loud impacts make a short and a long one.
    pub fn longest(&self) -> f64 {
        self.intervals().take(2).fold(0.0, f64::max)
    }

    fn steady_length(&self) -> Option<f64> {
        let mut pairs = self.intervals().zip(self.intervals().skip(1));
        let is_steady =
            self.marks.len() > INTERVALS && pairs.all(|(a, b)| (a / b - 1.0).abs() <= STEADY);
        self.intervals().next().filter(|_| is_steady)
    }

    pub fn is_idle(&self) -> bool {
        self.marks.is_empty()
    }

    pub fn hit(&mut self, at: usize, loudness: f32) {
        let steady = self.steady_length();
        if steady.is_none()
            && loudness > MUCH_LOUDER * self.loudness
            && self.marks.len() <= INTERVALS
        {
            self.marks.clear();
        }
        if let Some(&(last, before)) = self.marks.front() {
            let since = (at - last) as f64;
            if since < SAME_STROKE * self.longest()
                && loudness > LOUDER * before
                && before < self.loudness
            {
                self.marks.pop_front();
            } else if since < steady.map_or(SAME_STROKE * self.longest(), |it| TOO_SOON * it) {
                return;
            }
        }
        self.marks.truncate(INTERVALS);
        self.marks.push_front((at, loudness));
        self.loudness = median(self.marks.iter().map(|mark| mark.1.into())) as f32;
        self.is_pending = true;
    }

    /// Gives the mark and the length of a stroke whose mark is certain by now. It begins `lead` strokes
    /// after its mark. One that begins at its mark ends at the next, if that comes on time.
    pub fn advance(
        &mut self,
        (now, is_mark): (usize, bool),
        lead: f64,
        sample_rate: f64,
    ) -> Option<(usize, f64)> {
        let (last, steady) = (self.marks.front()?.0, self.steady_length());
        let since = now.saturating_sub(last) as f64;
        let over = steady.filter(|_| self.is_pending).and_then(|length| match since / length {
            share if lead < 0.0 => (share >= 1.0 + lead).then_some(length),
            share if is_mark && (share - 1.0).abs() <= STEADY => Some(since),
            share => (share >= if is_mark { TOO_SOON } else { 1.0 + STEADY }).then_some(length),
        });
        self.is_pending &= over.is_none();
        if since > steady.map_or(LONGEST_STROKE * sample_rate, |length| PAUSE * length) {
            *self = Self::default();
        }
        over.map(|length| (last, length))
    }
}
