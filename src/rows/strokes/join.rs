//! Gives each stroke the readings that other channels made of it.

use std::collections::VecDeque;

use crate::{
    rows::frame::{Cell, Frame, Timing},
    time::{MINUTE, Micros, Time},
};

const WAITING_READINGS: usize = 1 << 16;

/// A row has the time at which its stroke ends. It takes what is read until a quarter of a stroke
/// later, and waits for those channels that reported in the stroke before.
#[derive(Debug)]
pub struct StrokeJoin {
    /// That of the stroke rate, which comes once with each stroke.
    lead: usize,
    /// In time order.
    readings: VecDeque<Cell>,
    reported: Vec<Time>,
    /// The end and the length of each stroke that waits, and the steady time of its arrival.
    strokes: VecDeque<(Time, Micros, Micros)>,
    last: Option<Time>,
}

impl StrokeJoin {
    pub fn new(lead: usize, width: usize) -> Self {
        let (readings, strokes) = Default::default();
        Self { lead, readings, reported: vec![Time(Micros::MIN); width], strokes, last: None }
    }

    pub fn add(&mut self, cells: &[Cell], held: &mut [f64], steady: Micros) {
        for &cell in cells {
            if cell.slot as usize == self.lead {
                self.strokes.push_back((cell.time, (MINUTE as f64 / cell.value) as Micros, steady));
            }
            self.reported[cell.slot as usize] = cell.time;
            let place = self.readings.partition_point(|other| other.time <= cell.time);
            self.readings.insert(place, cell);
        }
        // While the press stands, only the last of each channel matters.
        let oldest = cells[cells.len() - 1].time + -MINUTE;
        let (is_idle, mut surplus) =
            (self.strokes.is_empty(), self.readings.len().saturating_sub(WAITING_READINGS));
        while let Some(cell) =
            self.readings.pop_front_if(|it| surplus > 0 || (is_idle && it.time < oldest))
        {
            (held[cell.slot as usize], surplus) = (cell.value, surplus.saturating_sub(1));
        }
    }

    pub fn deadline(&self, timing: &Timing) -> Option<Micros> {
        self.strokes.front().map(|(.., arrival)| arrival + timing.wait.0)
    }

    /// Lets go of the strokes that are complete, and those that have waited until `steady`.
    pub fn release(
        &mut self,
        timing: &Timing,
        steady: Micros,
        held: &mut [f64],
        emit: &mut impl FnMut(Frame<'_>),
    ) {
        while let Some(&(end, length, arrival)) = self.strokes.front() {
            let length = length.min(MINUTE);
            let until = end + length / 4;
            let awaited = until + -(2 * length)..until + -length;
            let is_new = self.last.is_none() && self.reported.contains(&Time(Micros::MIN));
            if steady < arrival + timing.wait.0
                && (is_new || self.reported.iter().any(|it| awaited.contains(it)))
            {
                return;
            }
            while let Some(cell) = self.readings.pop_front_if(|cell| cell.time <= until) {
                held[cell.slot as usize] = cell.value;
            }
            self.strokes.pop_front();
            let after_gap = self
                .last
                .replace(end)
                .is_some_and(|last| !(0..=2 * length).contains(&(end - last)));
            emit(Frame { time: end, after_gap, values: held });
        }
    }
}
