//! Finds a press's strokes in a stream. Places are counted in samples from the stream's start.

mod beat;
mod crank;
mod impacts;
pub(super) mod join;

use beat::Beat;
use crank::Crank;
use impacts::Impacts;

use super::features::{Cycle, stroke::DEGREES};

/// In seconds. A slower press counts as standing between its strokes, unless a crank angle marks them.
pub(super) const LONGEST_STROKE: f64 = 15.0;
/// A trigger's contact may bounce for this many seconds.
const BOUNCE: f64 = 0.02;

pub(super) struct Stroke {
    /// Where each degree begins, and the last one ends.
    pub edges: Vec<f64>,
    /// At its pace, without any wait at the top.
    pub length: f64,
}

impl Stroke {
    fn even(start: f64, length: f64) -> Self {
        let edge = |degree: usize| start + length * degree as f64 / DEGREES as f64;
        Self { edges: (0..=DEGREES).map(edge).collect(), length }
    }
}

#[derive(Default)]
pub(super) struct Finder {
    impacts: Impacts,
    /// Where a trigger was last on.
    triggered: Option<usize>,
    beat: Beat,
    crank: Crank,
}

impl Finder {
    /// Takes the samples from `first` on, and gives the strokes that they complete.
    pub fn scan(
        &mut self,
        cycle: &Cycle,
        (samples, first): (&[f32], usize),
        sample_rate: f64,
    ) -> Vec<Stroke> {
        let (mut strokes, beat) = (Vec::new(), &mut self.beat);
        let lead = f64::from(cycle.first_degree().unwrap_or(0)) / DEGREES as f64;
        let mut mark = |beat: &mut Beat, now: usize, loudness: Option<f32>| {
            let found = beat.advance((now, loudness.is_some()), lead, sample_rate);
            strokes
                .extend(found.map(|(at, length)| Stroke::even(at as f64 + lead * length, length)));
            loudness.into_iter().for_each(|loudness| beat.hit(now, loudness));
        };
        match cycle {
            Cycle::Impacts => {
                // A pause must be noticed within a long block too, as the next strokes may be softer.
                let piece = (sample_rate / 10.0).ceil() as usize;
                for (start, samples) in (first..).step_by(piece).zip(samples.chunks(piece)) {
                    for (at, &sample) in (start..).zip(samples) {
                        if let Some((onset, loudness)) =
                            self.impacts.take(at, sample, beat.loudness, sample_rate)
                        {
                            mark(beat, onset, Some(loudness));
                        }
                    }
                    mark(beat, self.impacts.settled(start + samples.len()), None);
                }
            }
            Cycle::Trigger(condition) => {
                for (at, _) in (first..).zip(samples).filter(|it| condition.holds((*it.1).into())) {
                    let is_apart =
                        |before: usize| (at - before) as f64 > (BOUNCE * sample_rate).max(1.0);
                    if self.triggered.replace(at).map_or(at > 0, is_apart) {
                        mark(beat, at, Some(1.0));
                    }
                }
                mark(beat, first + samples.len(), None);
            }
            Cycle::CrankAngle => strokes
                .extend((first..).zip(samples).filter_map(|(at, it)| self.crank.take(at, *it))),
            Cycle::Curve | Cycle::Follows(_) => {}
        }
        strokes
    }

    /// The samples that a stroke now takes, as far as is known.
    pub fn length(&self) -> f64 {
        self.beat.longest().max(self.crank.length)
    }

    /// Whether the press stands. A signal that is flat, or not a number, says nothing of that.
    pub fn is_paused(&mut self, cycle: &Cycle, now: usize, sample_rate: f64) -> bool {
        match cycle {
            Cycle::Impacts => self.impacts.take_is_alive() && self.beat.is_idle(),
            Cycle::CrankAngle => self.crank.has_rested(now, sample_rate),
            _ => self.beat.is_idle(),
        }
    }
}
