//! Follows levels that are at hand, as in calibrating or accepting.

use super::panel::Panel;
use super::row::Row;
use super::{Buffers, Expectation, Follower};
use crate::maths::lanes::vectorised;

pub(crate) struct Review<'a> {
    expectation: &'a Expectation,
    panel: Panel,
    follower: Follower,
    buffers: Buffers,
    row: Row,
}

impl<'a> Review<'a> {
    pub fn new(expectation: &'a Expectation) -> Self {
        let (panel, follower) = (Panel::new(&expectation.channels), Follower::new(expectation));
        Self { expectation, panel, follower, buffers: Buffers::default(), row: Row::default() }
    }

    pub fn gap(&mut self) {
        self.follower.gap();
    }

    /// The row of the next sample, if it makes one.
    pub fn step(&mut self, levels: &[f32]) -> Option<&Row> {
        let Self { expectation, panel, follower, buffers, row } = self;
        row.resize(levels.len());
        row.levels.as_flattened_mut()[..levels.len()].copy_from_slice(levels);
        vectorised!(simd => follower.step(simd, (expectation, panel), &[], buffers, row))
            .then_some(row)
    }
}
