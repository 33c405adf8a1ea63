//! The last few rows of each channel, to describe what raised a call.

use fearless_simd::prelude::*;

use crate::expect::row::Row;
use crate::maths::cache::prefetch;
use crate::maths::lanes::{LANES, Lanes, Vectors, groups};

/// One more than a burst.
const ROWS: usize = 4;

/// Of one group of lanes in one row, in levels.
#[derive(Clone, Copy, Default)]
#[repr(align(32))]
struct Entry {
    expected: Lanes,
    error: Lanes,
    score: Lanes,
}

pub(crate) struct Recent {
    /// A ring of rows, each of `groups` cells.
    cells: Box<[Entry]>,
    groups: usize,
    newest: usize,
}

/// Means over some rows of one channel.
#[derive(Clone, Copy)]
pub(super) struct Stretch {
    pub expected: f32,
    pub error: f32,
    /// The deviations by which that mean is off.
    pub evidence: f32,
}

impl Recent {
    pub fn new(channels: usize) -> Self {
        let groups = groups(channels);
        Self { cells: vec![Entry::default(); ROWS * groups].into(), groups, newest: 0 }
    }

    /// `wanders` is 1 for each channel whose signal is its change. Such a channel can jump without
    /// leaving the levels that the others allow it, and is then expected where it was.
    #[inline(always)]
    pub fn push(&mut self, simd: impl Simd, row: &Row, wanders: &[Lanes]) {
        self.newest = (self.newest + 1) % ROWS;
        let residuals = &row.residuals;
        for (group, cell) in
            self.cells[self.newest * self.groups..][..self.groups].iter_mut().enumerate()
        {
            let (innovation, score) =
                (simd.vector(row.innovation[group]), simd.vector(residuals.scores[group]));
            let jump =
                simd.vector(wanders[group]) * simd.vector(row.known[group]) * innovation.abs();
            let has_jumped = jump.simd_gt(score.abs());
            let (level, change) = (simd.vector(row.levels[group]), simd.vector(row.signals[group]));
            *cell = Entry {
                expected: has_jumped
                    .select(level - change, simd.vector(residuals.expected[group]))
                    .into(),
                error: has_jumped.select(change, simd.vector(residuals.errors[group])).into(),
                score: has_jumped.select(innovation, score).into(),
            };
        }
    }

    #[inline(always)]
    pub fn prefetch(&self) {
        prefetch(&self.cells[(self.newest + 1) % ROWS * self.groups..][..self.groups]);
    }

    /// Newest first.
    fn values(&self, channel: usize, of: fn(&Entry) -> &Lanes) -> [f32; ROWS] {
        let start = |age| (self.newest + ROWS - age) % ROWS * self.groups;
        std::array::from_fn(|age| of(&self.cells[start(age) + channel / LANES])[channel % LANES])
    }

    /// The root mean square of a channel's scores.
    pub(super) fn size(&self, channel: usize) -> f32 {
        let scores = self.values(channel, |cell| &cell.score);
        (scores.iter().map(|score| score * score).sum::<f32>() / ROWS as f32).sqrt()
    }

    /// Of its last three scores.
    pub(super) fn median(&self, channel: usize) -> f32 {
        let [a, b, c, _] = self.values(channel, |cell| &cell.score);
        a.max(b.min(c)).min(b.max(c))
    }

    fn stretch(&self, channel: usize, ages: std::ops::Range<usize>) -> Stretch {
        let rows = ages.len() as f32;
        let sum = |of| self.values(channel, of)[ages.clone()].iter().sum::<f32>();
        Stretch {
            expected: sum(|cell| &cell.expected) / rows,
            error: sum(|cell| &cell.error) / rows,
            evidence: sum(|cell| &cell.score).abs() / rows.sqrt(),
        }
    }

    pub(super) fn latest(&self, channel: usize) -> Stretch {
        self.stretch(channel, 0..1)
    }

    /// The rows running that are most surely off.
    pub(super) fn furthest(&self, channel: usize) -> Stretch {
        let all = (0..ROWS).flat_map(|from| (from + 1..=ROWS).map(move |to| from..to));
        let stretches = all.map(|ages| self.stretch(channel, ages));
        stretches.fold(self.latest(channel), |a, b| if b.evidence > a.evidence { b } else { a })
    }
}
