//! From a crank angle to strokes, at any pace and also one at a time.

use super::{DEGREES, Stroke};

/// The degrees that the angle may pass over from one sample to the next, or at the end of a turn.
const LONGEST_STEP: usize = 45;

#[derive(Default)]
pub(super) struct Crank {
    /// Where it reached each degree of this turn so far.
    edges: Vec<f64>,
    moved: usize,
    /// Of the last stroke.
    pub length: f64,
}

impl Crank {
    /// Gives the stroke that ends with this sample.
    pub fn take(&mut self, at: usize, angle: f32) -> Option<Stroke> {
        let degree = Some(angle).filter(|it| it.is_finite())?.rem_euclid(DEGREES as f32) as usize;
        let reached = self.edges.len();
        if (reached..reached + LONGEST_STEP).contains(&degree) {
            self.edges.resize((degree + 1).min(DEGREES), at as f64);
            self.moved = at;
        }
        if degree >= LONGEST_STEP || reached + LONGEST_STEP < DEGREES {
            return None;
        }
        let mut edges = std::mem::take(&mut self.edges);
        edges.resize(DEGREES + 1, at as f64);
        self.length = 2.0 * (edges[3 * DEGREES / 4] - edges[DEGREES / 4]);
        Some(Stroke { edges, length: self.length })
    }

    /// For a second, or for a stroke if that is longer.
    pub fn has_rested(&self, now: usize, sample_rate: f64) -> bool {
        (now - self.moved) as f64 > sample_rate.max(self.length)
    }
}
