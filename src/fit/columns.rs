//! Sums over a stretch of rows, for each channel on its own.

use std::ops::Range;

use crate::maths::lanes::{LANES, Lanes, lanes, larger, smaller, vectorised};
use crate::maths::runs::batches;
use crate::maths::table::Table;

/// Rows summed in single precision before the sum moves to double.
const BATCH: usize = 64;

/// Of the values that are not missing.
#[derive(Clone, Copy, Debug)]
pub(super) struct Column {
    pub count: f64,
    sum: f64,
    squares: f64,
    /// Of the steps from one value to the next.
    step_squares: f64,
    pub rises: f64,
    pub falls: f64,
    pub least: f32,
    pub most: f32,
    /// The most repeats of one value.
    pub longest_rest: f32,
}

impl Column {
    pub const EMPTY: Self = Self {
        count: 0.0,
        sum: 0.0,
        squares: 0.0,
        step_squares: 0.0,
        rises: 0.0,
        falls: 0.0,
        least: f32::INFINITY,
        most: f32::NEG_INFINITY,
        longest_rest: 0.0,
    };

    /// One for each column.
    pub fn of(levels: &Table, runs: &[Range<usize>]) -> Vec<Self> {
        let groups = levels.width.div_ceil(LANES);
        let mut columns = vec![Self::EMPTY; levels.width];
        let mut padded = vec![[0.0; LANES]; groups * BATCH];
        let mut carried = vec![([f32::NAN; LANES], [0.0; LANES]); groups];
        for rows in batches(runs, BATCH) {
            for (row, cells) in rows.clone().zip(padded.chunks_mut(groups)) {
                cells.as_flattened_mut()[..levels.width].copy_from_slice(levels.sample(row));
            }
            for (group, columns) in columns.chunks_mut(LANES).enumerate() {
                let values = padded[group..].iter().step_by(groups).take(rows.len());
                vectorised!(_ => Self::add(columns, values, &mut carried[group]));
            }
        }
        columns
    }

    /// `last` and `rest` are each lane's latest value and how often it has repeated.
    #[inline(always)]
    fn add<'a>(
        columns: &mut [Self],
        rows: impl Iterator<Item = &'a Lanes>,
        (last, rest): &mut (Lanes, Lanes),
    ) {
        let [mut count, mut sum, mut squares, mut steps, mut rises, mut falls, mut longest] =
            [[0.0; LANES]; 7];
        let (mut least, mut most) = ([f32::INFINITY; LANES], [f32::NEG_INFINITY; LANES]);
        let one_if = |holds: bool| if holds { 1.0 } else { 0.0 };
        for row in rows {
            let step = lanes(|i| row[i] - last[i]);
            count = lanes(|i| count[i] + one_if(!row[i].is_nan()));
            sum = lanes(|i| sum[i] + if row[i].is_nan() { 0.0 } else { row[i] });
            squares = lanes(|i| squares[i] + larger(row[i] * row[i], 0.0));
            steps = lanes(|i| steps[i] + larger(step[i] * step[i], 0.0));
            rises = lanes(|i| rises[i] + one_if(step[i] > 0.0));
            falls = lanes(|i| falls[i] + one_if(step[i] < 0.0));
            least = lanes(|i| smaller(row[i], least[i]));
            most = lanes(|i| larger(row[i], most[i]));
            *rest =
                lanes(|i| if step[i].abs() > 0.0 { 0.0 } else { rest[i] + one_if(step[i] == 0.0) });
            longest = lanes(|i| larger(rest[i], longest[i]));
            *last = lanes(|i| if row[i].is_nan() { last[i] } else { row[i] });
        }
        for (i, column) in columns.iter_mut().enumerate() {
            *column = column.with(&Self {
                count: count[i].into(),
                sum: sum[i].into(),
                squares: squares[i].into(),
                step_squares: steps[i].into(),
                rises: rises[i].into(),
                falls: falls[i].into(),
                least: least[i],
                most: most[i],
                longest_rest: longest[i],
            });
        }
    }

    #[inline(always)]
    pub fn with(self, other: &Self) -> Self {
        Self {
            count: self.count + other.count,
            sum: self.sum + other.sum,
            squares: self.squares + other.squares,
            step_squares: self.step_squares + other.step_squares,
            rises: self.rises + other.rises,
            falls: self.falls + other.falls,
            least: smaller(self.least, other.least),
            most: larger(self.most, other.most),
            longest_rest: larger(self.longest_rest, other.longest_rest),
        }
    }

    pub fn is_constant(&self) -> bool {
        self.least == self.most
    }

    pub fn mean(&self) -> f64 {
        self.sum / self.count.max(1.0)
    }

    pub fn variance(&self) -> f64 {
        ((self.squares - self.sum * self.mean()) / (self.count - 1.0)).max(0.0)
    }

    pub fn step_deviation(&self) -> f64 {
        (self.step_squares / self.count).sqrt()
    }

    /// The correlation of each value with the one before.
    pub fn smoothness(&self) -> f64 {
        1.0 - self.step_squares / (2.0 * self.count * self.variance())
    }
}
