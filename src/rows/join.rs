//! Readings that arrive apart, waiting for their place on the model's time grid.

use std::collections::VecDeque;

use super::frame::{Cell, Timing};
use crate::time::{Micros, Time};

/// A channel that has let this many periods pass reports slowly, or on change: nobody waits for it.
const PERIODS_AWAITED: i64 = 5;
/// A backlog this far ahead closes a row without its late channels.
const PERIODS_AHEAD: i64 = 256;
const WAITING_READINGS: usize = 1 << 17;

#[derive(Debug)]
pub struct Join {
    /// The time of the next row, which takes the readings up to half a period after it.
    pub next: Time,
    /// The newest reading of each channel.
    reported: Vec<Time>,
    /// In time order, with the steady time of arrival.
    waiting: VecDeque<(Cell, Micros)>,
    /// The channels before this one are known to be ready for the next row.
    ready: usize,
    /// The time and arrival of the latest reading, from which a quiet device's time runs on.
    latest: (Time, Micros),
}

impl Join {
    pub fn new(next: Time, width: usize, timing: &Timing, latest: (Time, Micros)) -> Self {
        let reported = vec![next + -timing.period.0 + -1; width];
        Self { next, reported, waiting: VecDeque::new(), ready: 0, latest }
    }

    fn start(&self, timing: &Timing) -> Time {
        self.next + -(timing.period.0 / 2)
    }

    pub fn end(&self, timing: &Timing) -> Time {
        self.start(timing) + timing.period.0
    }

    /// Whether its channel has had another value for the same time, which this one will replace.
    pub fn contradicts(&self, cell: Cell, held: &[f64]) -> bool {
        let slot = cell.slot as usize;
        let before = || {
            self.waiting
                .iter()
                .rfind(|it| it.0.slot == cell.slot)
                .map_or(held[slot], |it| it.0.value)
        };
        self.reported[slot] == cell.time && (before() - cell.value).abs() > 0.0
    }

    /// Queues a reading. One whose row has gone still becomes the held value.
    pub fn add(&mut self, cell: Cell, arrival: Micros, timing: &Timing, held: &mut [f64]) {
        let slot = cell.slot as usize;
        if cell.time >= self.start(timing) {
            let place = match self.waiting.back() {
                Some((last, _)) if last.time > cell.time => {
                    self.waiting.partition_point(|(other, _)| other.time <= cell.time)
                }
                _ => self.waiting.len(),
            };
            self.waiting.insert(place, (cell, arrival));
            self.latest = (cell.time, arrival);
        } else if self.reported[slot] < self.start(timing) || cell.time >= self.reported[slot] {
            held[slot] = cell.value;
        }
        self.reported[slot] = self.reported[slot].max(cell.time);
    }

    pub fn first_waiting(&self) -> Option<Time> {
        self.waiting.front().map(|(cell, _)| cell.time)
    }

    /// Moves the grid on to the first waiting reading, and awaits every channel anew.
    pub fn skip_to(&mut self, time: Time, timing: &Timing) {
        self.next = self.next + (time - self.start(timing)) / timing.period.0 * timing.period.0;
        let just_before = self.next + -timing.period.0;
        self.reported.iter_mut().for_each(|reported| *reported = just_before.max(*reported));
        self.ready = 0;
    }

    /// Whether nothing more is worth waiting for.
    pub fn is_ready(&mut self, timing: &Timing) -> bool {
        let Some((last, _)) = self.waiting.back() else { return false };
        let start = self.start(timing);
        let awaited = start + -(PERIODS_AWAITED * timing.period.0)..start;
        self.ready +=
            self.reported[self.ready..].iter().take_while(|time| !awaited.contains(time)).count();
        // A resampled row takes the last reading of its period, so the period must be over.
        let over = !timing.resampled || last.time >= self.end(timing);
        (self.ready == self.reported.len() && over)
            || last.time - self.next > PERIODS_AHEAD * timing.period.0
            || self.waiting.len() > WAITING_READINGS
    }

    /// The steady time at which the next row leaves with what it has.
    pub fn deadline(&self, timing: &Timing) -> Option<Micros> {
        let first = self.waiting.front().map(|(cell, arrival)| (cell.time, *arrival));
        let (time, arrival) = first.or(timing.by_exception.then_some(self.latest))?;
        Some(arrival + (self.end(timing) - time).max(0) + timing.wait.0)
    }

    /// Applies the next row's readings to `held`, and returns the row's time.
    pub fn close(&mut self, timing: &Timing, held: &mut [f64]) -> Time {
        let (time, end) = (self.next, self.end(timing));
        while let Some((cell, _)) = self.waiting.pop_front_if(|(cell, _)| cell.time < end) {
            held[cell.slot as usize] = cell.value;
        }
        (self.next, self.ready) = (time + timing.period.0, 0);
        time
    }
}
