//! Which rows of a history a daemon would see as running, and which it would score.

use std::collections::BTreeMap;

use rayon::prelude::*;

use crate::{
    model::Model,
    rows::{
        frame::{Timing, has_missing},
        operation::{Gate, Operation, Phase},
        series::Series,
    },
};

type Holes = BTreeMap<usize, Box<[bool]>>;

pub struct History<'a> {
    pub series: &'a Series,
    /// The first row of each device, and those after each known break.
    pub firsts: &'a [usize],
    pub timing: Timing,
}

impl History<'_> {
    pub fn phases(&self, operation: &Operation) -> Vec<Phase> {
        let Self { series, firsts, timing } = self;
        let (slots, mut gate) = (operation.slots(|name| series.column(name)), Gate::default());
        let phase = |row: usize| {
            if firsts.binary_search(&row).is_ok() {
                gate = Gate::default();
            }
            gate.step(operation, slots, timing.gap.0, series.times[row], series.row(row))
        };
        (0..series.times.len()).map(phase).collect()
    }

    /// The places among these rows that follow a gap.
    pub fn starts(&self, rows: &[usize]) -> Vec<usize> {
        let times = &self.series.times;
        let follows_a_gap = |&index: &usize| {
            let (row, before) = (rows[index], rows[index - 1]);
            row != before + 1
                || self.firsts.binary_search(&row).is_ok()
                || times[row] - times[before] > self.timing.gap.0
        };
        (1..rows.len()).filter(follows_a_gap).collect()
    }

    /// Those of these rows that have a full window of lags.
    pub fn lagged<'a>(
        &self,
        rows: &'a [usize],
        lags: usize,
    ) -> impl Iterator<Item = usize> + use<'a> {
        let bounds = [vec![0], self.starts(rows), vec![rows.len()]].concat();
        (1..bounds.len())
            .flat_map(move |at| rows[bounds[at - 1]..bounds[at]].iter().skip(lags).copied())
    }

    /// Each row that lacks values, and which it lacks.
    pub fn holes(&self) -> Holes {
        let rows = self.series.values.par_chunks(self.series.channels.len().max(1)).enumerate();
        let lacking = |values: &[f64]| values.iter().map(|value| value.is_nan()).collect();
        rows.filter(|(_, values)| has_missing(values)).map(|(row, it)| (row, lacking(it))).collect()
    }

    /// How many of these rows a model would score.
    pub fn scored(&self, rows: &[usize], holes: &Holes, model: &Model) -> usize {
        let channels = model.channels().iter();
        let columns: Vec<usize> = channels.filter_map(|it| self.series.column(&it.name)).collect();
        let has_enough = |row: &usize| {
            holes
                .get(row)
                .is_none_or(|lacks| !model.expectation.lacks_most(|at| lacks[columns[at]]))
        };
        self.lagged(rows, model.lags()).filter(has_enough).count()
    }
}
