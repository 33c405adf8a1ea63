//! Turns one device's readings into frames: a value for every channel at one time.
//!
//! Complete rows pass as they come, unless they come far too fast. Anything else is joined on the model's period.

use serde::{Deserialize, Serialize};

use super::{
    clock::{Clock, Verdict, fingerprint},
    join::Join,
    thin::Thinner,
};
use crate::time::{Length, Micros, Now, SECOND, Time};

/// A longer step than this many periods is a gap.
pub const GAP_PERIODS: i64 = 5;
/// The most rows that are made up from held values in one go.
pub const HELD_PERIODS: i64 = 10_000;
/// In a backlog of changes, a longer step is taken for a clock that was set.
const QUIET_STEP: Micros = 300 * SECOND;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Timing {
    pub period: Length,
    /// No lagged row spans a longer step.
    pub gap: Length,
    /// How long a row waits for late channels.
    pub wait: Length,
    /// Even complete rows are put on the period's grid.
    pub resampled: bool,
    /// The period was seen in the data, so rows that come much faster are thinned to it.
    pub measured: bool,
    /// Silence means that nothing changed.
    pub by_exception: bool,
}

impl Timing {
    /// The longest step in a device's times that held values fill.
    fn longest_step(&self) -> Micros {
        let quiet =
            if self.by_exception { QUIET_STEP.min(HELD_PERIODS * self.period.0) } else { 0 };
        quiet.max(self.gap.0)
    }

    pub fn every(period: Micros) -> Self {
        Self {
            period: Length(period),
            gap: Length(GAP_PERIODS * period),
            wait: Length(2 * SECOND),
            resampled: false,
            measured: true,
            by_exception: false,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Cell {
    pub time: Time,
    pub slot: u32,
    pub value: f64,
}

#[derive(Clone, Copy, Debug)]
pub struct Frame<'a> {
    pub time: Time,
    pub after_gap: bool,
    /// NaN where a channel is missing.
    pub values: &'a [f64],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    Duplicate,
    /// Before its predecessors, or far in the future.
    Untimely,
    /// All of bad quality, and with no time that follows on.
    Unusable,
    /// Sooner after the last row than the model can use.
    Surplus,
}

/// Splits `cells`, which are in time order, into those that share a time.
pub fn moments(cells: &[Cell], width: usize) -> impl Iterator<Item = &[Cell]> {
    // More readings than channels at one time are several rows of a coarsely stamped source.
    cells.chunk_by(|a, b| a.time == b.time).flat_map(move |moment| moment.chunks(width))
}

#[derive(Debug)]
pub struct Aligner {
    held: Vec<f64>,
    clock: Clock,
    thinner: Thinner,
    last_frame: Option<Time>,
    interrupted: bool,
    join: Option<Box<Join>>,
}

impl Aligner {
    pub fn new(width: usize) -> Self {
        Self {
            held: vec![f64::NAN; width],
            clock: Clock::default(),
            thinner: Thinner::default(),
            last_frame: None,
            interrupted: false,
            join: None,
        }
    }

    /// Takes one message's readings, in time order, and succeeds if any was new and usable.
    /// `stamped` is false if their time is only that of arrival.
    pub fn push(
        &mut self,
        cells: &[Cell],
        stamped: bool,
        timing: &Timing,
        now: Now,
        emit: &mut impl FnMut(Frame<'_>),
    ) -> Result<(), Refusal> {
        let (width, last) = (self.held.len(), cells[cells.len() - 1].time);
        let print = fingerprint(
            last,
            cells.iter().map(|cell| cell.value.to_bits().wrapping_add(cell.slot.into())),
        );
        let frontier = self.frontier();
        if stamped && self.clock.is_repeat(last, print, frontier) {
            return Err(Refusal::Duplicate);
        }
        // A batch that overlaps the one before is no sign of a clock set back.
        let had = self.last_frame.filter(|had| stamped && last > *had && cells[0].time <= *had);
        let fresh = moments(cells, width)
            .filter(|moment| moment.len() < width || had.is_none_or(|had| moment[0].time > had));
        let mut outcome = Err(Refusal::Duplicate);
        for moment in fresh {
            outcome = outcome.or(self.push_moment(moment, stamped, timing, now, emit));
        }
        outcome.inspect(|()| self.clock.remember(print))
    }

    /// The time that the next row should follow.
    fn frontier(&self) -> Option<Time> {
        self.join.as_ref().map(|join| join.next).or(self.last_frame)
    }

    pub fn held(&self) -> &[f64] {
        &self.held
    }

    fn push_moment(
        &mut self,
        cells: &[Cell],
        stamped: bool,
        timing: &Timing,
        now: Now,
        emit: &mut impl FnMut(Frame<'_>),
    ) -> Result<(), Refusal> {
        let time = cells[0].time;
        let complete = cells.len() >= self.held.len() && !timing.resampled;
        let frontier = self.frontier();
        let follows_on = frontier.is_some_and(|frontier| (time - frontier).abs() <= timing.gap.0);
        if !follows_on && cells.iter().all(|cell| cell.value.is_nan()) {
            self.hold(cells);
            return Err(Refusal::Unusable);
        }
        let floor = match self.join {
            None if complete => frontier,
            _ => frontier
                .map(|frontier| frontier + -timing.gap.0.max(timing.wait.0 + timing.period.0)),
        };
        let verdict = match stamped {
            true => self.clock.admit(time, floor, now.wall),
            false if floor.is_some_and(|floor| floor - time > timing.gap.0) => Verdict::ClockWasSet,
            false => Verdict::Believed,
        };
        match verdict {
            Verdict::Doubted => {
                // A tag may bear the time of its last change, however old.
                if !complete {
                    self.hold(cells);
                }
                return Err(Refusal::Untimely);
            }
            Verdict::ClockWasSet => {
                self.interrupt(timing, emit);
                self.last_frame = None;
            }
            Verdict::Believed => {}
        }
        if complete
            && timing.measured
            && self.thinner.is_surplus(time, self.last_frame, timing.period.0)
        {
            self.hold(cells);
            return Err(Refusal::Surplus);
        } else if complete {
            self.take_row(cells, stamped, timing, now, emit);
        } else {
            let on_grid =
                self.last_frame.filter(|last| time - *last <= timing.gap.0 && !self.interrupted);
            let next = on_grid.map_or(time, |last| last + timing.period.0);
            let width = self.held.len();
            let join = self.join.get_or_insert_with(|| {
                Box::new(Join::new(next, width, timing, (time, now.steady)))
            });
            cells.iter().for_each(|cell| join.add(*cell, now.steady, timing, &mut self.held));
            self.close_while(timing, emit, |join| join.is_ready(timing));
        }
        Ok(())
    }

    fn hold(&mut self, cells: &[Cell]) {
        for cell in cells {
            self.held[cell.slot as usize] = cell.value;
        }
    }

    fn take_row(
        &mut self,
        cells: &[Cell],
        stamped: bool,
        timing: &Timing,
        now: Now,
        emit: &mut impl FnMut(Frame<'_>),
    ) {
        let time = cells[0].time;
        if self.join.is_some() {
            let held_through =
                |join: &Join| timing.by_exception && time - join.next <= timing.longest_step();
            self.close_while(timing, emit, |join| {
                join.end(timing) <= time && (join.first_waiting().is_some() || held_through(join))
            });
            self.join = None;
        }
        self.hold(cells);
        // Networks deliver in bursts, so times of arrival say little below a second.
        let gap = if stamped { timing.gap.0 } else { timing.gap.0.max(SECOND) };
        self.interrupted |= self.last_frame.is_some_and(|last| time - last > gap);
        self.emit(time, emit);
        if timing.by_exception {
            self.join = Some(Box::new(Join::new(
                time + timing.period.0,
                self.held.len(),
                timing,
                (time, now.steady),
            )));
        }
    }

    fn close_while(
        &mut self,
        timing: &Timing,
        emit: &mut impl FnMut(Frame<'_>),
        mut due: impl FnMut(&mut Join) -> bool,
    ) {
        let longest = timing.longest_step();
        while let Some(join) = &mut self.join {
            if let Some(first) = join.first_waiting().filter(|first| *first - join.next >= longest)
            {
                join.skip_to(first, timing);
                self.interrupted = true;
            }
            if !due(join) {
                return;
            }
            let time = join.close(timing, &mut self.held);
            self.emit(time, emit);
        }
    }

    fn emit(&mut self, time: Time, emit: &mut impl FnMut(Frame<'_>)) {
        self.last_frame = Some(time);
        emit(Frame { time, after_gap: std::mem::take(&mut self.interrupted), values: &self.held });
    }

    /// A value to hold until the channel first reports. It is not a sample.
    pub fn seed(&mut self, cell: Cell) {
        let held = &mut self.held[cell.slot as usize];
        *held = if held.is_nan() { cell.value } else { *held };
    }

    /// The steady time at which `advance` has work.
    pub fn deadline(&self, timing: &Timing) -> Option<Micros> {
        self.join.as_ref()?.deadline(timing)
    }

    /// Lets the rows go that have waited long enough.
    pub fn advance(&mut self, timing: &Timing, steady: Micros, emit: &mut impl FnMut(Frame<'_>)) {
        let Some(deadline) = self.deadline(timing) else { return };
        if timing.by_exception && steady - deadline > HELD_PERIODS * timing.period.0 {
            return self.interrupt(timing, emit);
        }
        self.close_while(timing, emit, |join| {
            join.deadline(timing).is_some_and(|deadline| deadline <= steady)
        });
    }

    /// Lets every waiting row go, and makes the next one follow a gap.
    pub fn interrupt(&mut self, timing: &Timing, emit: &mut impl FnMut(Frame<'_>)) {
        self.close_while(timing, emit, |join| join.first_waiting().is_some());
        (self.join, self.interrupted) = (None, true);
    }
}

#[cfg(test)]
mod tests;
