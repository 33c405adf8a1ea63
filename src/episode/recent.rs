//! The last few rows of each channel, to describe what raised a call.

use crate::expect::row::Row;
use crate::maths::lanes::{LANES, Lanes, groups, preload, vector};

/// One more than a burst.
const ROWS: usize = 4;

/// Of one group of lanes in one row, in levels.
#[derive(Clone, Copy, Default)]
struct Cell {
    expected: Lanes,
    error: Lanes,
    score: Lanes,
}

pub(crate) struct Recent {
    cells: Box<[[Cell; ROWS]]>,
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
        Self { cells: vec![Default::default(); groups(channels)].into(), newest: 0 }
    }

    /// `wanders` is 1 for each channel whose signal is its change. Such a channel can jump without
    /// leaving the levels that the others allow it, and is then expected where it was.
    #[inline(always)]
    pub fn push(&mut self, row: &Row, wanders: &[Lanes]) {
        self.newest = (self.newest + 1) % ROWS;
        let residuals = &row.residuals;
        for (group, cells) in self.cells.iter_mut().enumerate() {
            let (innovation, score) = (row.innovation[group], residuals.scores[group]);
            let jump = vector(wanders[group]) * vector(row.known[group]) * vector(innovation).abs();
            let has_jumped = jump.simd_gt(vector(score).abs());
            let pick = |jumped, usual| has_jumped.select(vector(jumped), vector(usual)).into();
            let (level, change) = (row.levels[group], row.signals[group]);
            cells[self.newest] = Cell {
                expected: pick((vector(level) - vector(change)).into(), residuals.expected[group]),
                error: pick(change, residuals.errors[group]),
                score: pick(innovation, score),
            };
        }
    }

    #[inline(always)]
    pub fn preload(&self) {
        preload(&self.cells);
    }

    /// Newest first.
    fn values(&self, channel: usize, of: fn(&Cell) -> &Lanes) -> [f32; ROWS] {
        let cells = &self.cells[channel / LANES];
        std::array::from_fn(|age| of(&cells[(self.newest + ROWS - age) % ROWS])[channel % LANES])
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
