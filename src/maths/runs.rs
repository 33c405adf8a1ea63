//! Sets of rows, as ascending stretches.

use std::ops::Range;

/// A lagged row goes by the number of its newest sample.
pub(crate) type Runs = Vec<Range<usize>>;

pub(crate) fn count(runs: &[Range<usize>]) -> usize {
    runs.iter().map(Range::len).sum()
}

/// Cuts the rows into consecutive parts of equal size.
pub(crate) fn split(runs: &[Range<usize>], parts: usize) -> Vec<Runs> {
    let total = count(runs);
    let part = |index: usize| {
        let (from, to) = (index * total / parts, (index + 1) * total / parts);
        let mut before = 0;
        let pieces = runs.iter().map(|run| {
            let at = |position: usize| run.start + position.saturating_sub(before).min(run.len());
            let piece = at(from)..at(to);
            before += run.len();
            piece
        });
        pieces.filter(|piece| !piece.is_empty()).collect()
    };
    (0..parts).map(part).collect()
}

/// The same rows in pieces of at most `size`.
pub(crate) fn batches(runs: &[Range<usize>], size: usize) -> impl Iterator<Item = Range<usize>> {
    runs.iter().flat_map(move |run| {
        run.clone().step_by(size).map(move |start| start..run.end.min(start + size))
    })
}

/// The lagged rows that lie wholly inside these stretches of samples.
pub(crate) fn lagged(stretches: &[Range<usize>], lags: usize) -> Runs {
    let runs = stretches.iter().map(|stretch| stretch.start + lags..stretch.end);
    runs.filter(|run| !run.is_empty()).collect()
}

/// At most `most` of the rows, evenly spaced.
pub(crate) fn thinned(runs: &[Range<usize>], most: usize) -> impl Iterator<Item = usize> {
    runs.iter().cloned().flatten().step_by(count(runs).div_ceil(most).max(1))
}

/// Ascending rows as stretches.
pub(crate) fn joined(rows: impl IntoIterator<Item = usize>) -> Runs {
    let mut runs = Runs::new();
    for row in rows {
        match runs.last_mut() {
            Some(run) if run.end >= row => run.end = row + 1,
            _ => runs.push(row..row + 1),
        }
    }
    runs
}

/// The rows of `runs` that are in none of `holes`, which ascend by their starts.
pub(crate) fn without(runs: &[Range<usize>], holes: &[Range<usize>]) -> Runs {
    let mut left = Runs::new();
    let mut holes = holes.iter().peekable();
    let mut start = 0;
    for run in runs {
        start = start.max(run.start);
        while let Some(hole) = holes.next_if(|hole| hole.start < run.end) {
            left.push(start..hole.start);
            start = start.max(hole.end);
        }
        left.push(start..run.end);
    }
    left.retain(|run| !run.is_empty());
    left
}
