//! Turns one device's readings into frames: a value for every channel at one time.
//!
//! Complete rows pass as they come, unless they come far too fast. Anything else is joined on the model's period,
//! or by the stroke.

use super::{
    channel::{Channel, ChannelKind},
    clock::{Clock, Verdict, fingerprint},
    frame::{Cell, Frame, HELD_PERIODS, Timing},
    join::Join,
    strokes::join::StrokeJoin,
    thin::{TIMES_TOO_FAST, Thinner},
};
use crate::time::{DAY, Micros, Now, SECOND, Time};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// It only repeats what is known, or brings a value that changed long ago.
    Duplicate,
    /// Before its predecessors, or far in the future.
    Untimely,
    /// All of bad quality, and with no time that follows on.
    Unusable,
    /// Sooner after the last row than the model can use.
    Surplus,
}

/// Splits `cells`, which are in time order, into those that share a time.
pub fn moments(mut cells: &[Cell], width: usize) -> impl Iterator<Item = &[Cell]> {
    std::iter::from_fn(move || {
        let time = cells.first()?.time;
        // More readings than channels at one time are several rows of a coarsely stamped source.
        let length = cells.iter().take(width).take_while(|cell| cell.time == time).count();
        cells.split_off(..length)
    })
}

#[derive(Debug)]
pub struct Aligner {
    held: Vec<f64>,
    /// Of the newest complete row, and of each channel's newest reading that came apart from one.
    newest: (Time, Vec<Time>),
    clock: Clock,
    thinner: Thinner,
    last_frame: Option<Time>,
    interrupted: bool,
    join: Option<Box<Join>>,
    /// The last reading that replaced another of its channel and time.
    pub conflict: Option<Cell>,
    /// With this, it does nothing else.
    strokes: Option<Box<StrokeJoin>>,
}

impl Aligner {
    pub fn new(width: usize) -> Self {
        Self {
            held: vec![f64::NAN; width],
            newest: Default::default(),
            clock: Clock::default(),
            thinner: Thinner::default(),
            last_frame: None,
            interrupted: false,
            join: None,
            conflict: None,
            strokes: None,
        }
    }

    pub fn of(channels: &[Channel]) -> Self {
        let lead = channels.iter().position(|channel| channel.kind == ChannelKind::StrokeRate);
        Self {
            strokes: lead.map(|it| Box::new(StrokeJoin::new(it, channels.len()))),
            ..Self::new(channels.len())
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
        if let Some(strokes) = &mut self.strokes {
            strokes.add(cells, &mut self.held, now.steady);
            strokes.release(timing, now.steady, &mut self.held, emit);
            return Ok(());
        }
        // One impossible time costs a batch only its own readings.
        let possible = cells.partition_point(|cell| cell.time - now.wall <= DAY);
        let cells = if possible > 0 { &cells[..possible] } else { cells };
        let (width, last) = (self.held.len(), cells[cells.len() - 1].time);
        let print = fingerprint(
            last,
            cells.iter().map(|cell| cell.value.to_bits().wrapping_add(cell.slot.into())),
        );
        if stamped && self.clock.is_repeat(last, print, self.frontier()) {
            return Err(Refusal::Duplicate);
        }
        if self.judge_time(cells, stamped, timing, now)? == Verdict::ClockWasSet {
            self.interrupt(timing, emit);
            (self.last_frame, self.newest) = Default::default();
        }
        // A batch may overlap the one before, and begin with tags that changed long ago.
        let had = self.last_frame.filter(|had| stamped && last > *had);
        let (mut outcome, mut moments) =
            (Err(Refusal::Duplicate), moments(cells, width).peekable());
        while let Some(moment) = moments.next() {
            let time = moment[0].time;
            let is_old = match (self.floor(false, timing), moments.peek()) {
                _ if moment.len() == width => had.is_some_and(|had| time <= had),
                (Some(floor), _) => stamped && time < floor,
                (None, next) => {
                    next.is_some_and(|next| next[0].time - time > timing.longest_step())
                }
            };
            if is_old {
                self.hold_old(moment);
            } else {
                outcome = outcome.or(self.push_moment(moment, stamped, timing, now, emit));
            }
        }
        outcome.inspect(|()| self.clock.remember(print))
    }

    /// A message is believed or doubted as a whole, by its newest time.
    fn judge_time(
        &mut self,
        cells: &[Cell],
        stamped: bool,
        timing: &Timing,
        now: Now,
    ) -> Result<Verdict, Refusal> {
        let (width, time) = (self.held.len(), cells[cells.len() - 1].time);
        let complete = cells.len() >= width && cells[cells.len() - width].time == time;
        let floor = self.floor(complete && !timing.resampled, timing);
        let late_by = floor.map_or(0, |floor| floor - time);
        if !stamped {
            return Ok(if late_by > timing.gap.0 {
                Verdict::ClockWasSet
            } else {
                Verdict::Believed
            });
        } else if self.is_unusable(cells, timing) {
            self.hold(cells);
            return Err(Refusal::Unusable);
        } else if late_by > 0 && self.changes(cells) == 0 {
            return Err(Refusal::Duplicate);
        }
        let follows = floor.zip(self.frontier()).map(|(floor, last)| [floor, last + timing.gap.0]);
        match self.clock.admit(time, follows, now) {
            Verdict::Doubted if late_by > 0 && self.hold_old(cells) => Err(Refusal::Duplicate),
            Verdict::Doubted => Err(Refusal::Untimely),
            verdict => Ok(verdict),
        }
    }

    /// The earliest time that would follow on.
    fn floor(&self, complete: bool, timing: &Timing) -> Option<Time> {
        let slack = match self.join {
            None if complete => 0,
            _ => timing.gap.0.max(timing.wait.0 + timing.period.0),
        };
        self.frontier().map(|frontier| frontier + -slack)
    }

    fn is_unusable(&self, cells: &[Cell], timing: &Timing) -> bool {
        let follows_on = |frontier: Time| (cells[0].time - frontier).abs() <= timing.gap.0;
        cells.iter().all(|cell| cell.value.is_nan()) && !self.frontier().is_some_and(follows_on)
    }

    /// How many of these readings differ from the held values.
    fn changes(&self, cells: &[Cell]) -> usize {
        cells
            .iter()
            .filter(|it| it.value.to_bits() != self.held[it.slot as usize].to_bits())
            .count()
    }

    /// A tag may bear the time of its last change, however old. Holds those readings that are the
    /// newest of their channels, and gives whether all were.
    fn hold_old(&mut self, cells: &[Cell]) -> bool {
        let mut all = true;
        for cell in cells {
            if cell.time > self.newest.0 && self.note_time(cell) {
                self.held[cell.slot as usize] = cell.value;
            } else {
                all = false;
            }
        }
        all
    }

    /// Gives whether it is the newest reading of its channel.
    fn note_time(&mut self, cell: &Cell) -> bool {
        self.newest.1.resize(self.held.len(), Time::default());
        let newest = &mut self.newest.1[cell.slot as usize];
        *newest = cell.time.max(*newest);
        *newest == cell.time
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
        if self.is_unusable(cells, timing) {
            self.hold(cells);
            return Err(Refusal::Unusable);
        }
        // Some gateways send their whole cached state again for each value that changes.
        let is_at_once =
            |last: Time| (0..timing.period.0 / TIMES_TOO_FAST).contains(&(time - last));
        let is_echo = self.last_frame.is_some_and(is_at_once)
            && self.changes(cells) <= usize::from(cells.len() > 2);
        if complete
            && (is_echo
                || (timing.measured
                    && self.thinner.is_surplus(time, self.last_frame, timing.period.0)))
        {
            self.hold(cells);
            return Err(Refusal::Surplus);
        } else if complete {
            self.take_row(cells, stamped, timing, now, emit);
        } else {
            cells.iter().for_each(|cell| _ = self.note_time(cell));
            let on_grid =
                self.last_frame.filter(|last| time - *last <= timing.gap.0 && !self.interrupted);
            let next = on_grid.map_or(time, |last| last + timing.period.0);
            let width = self.held.len();
            let join = self.join.get_or_insert_with(|| {
                Box::new(Join::new(next, width, timing, (time, now.steady)))
            });
            for &cell in cells {
                if stamped && !timing.resampled && join.contradicts(cell, &self.held) {
                    self.conflict = Some(cell);
                }
                join.add(cell, now.steady, timing, &mut self.held);
            }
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
        self.newest.0 = time;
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
        self.strokes
            .as_ref()
            .map_or_else(|| self.join.as_ref()?.deadline(timing), |it| it.deadline(timing))
    }

    /// Lets the rows go that have waited long enough.
    pub fn advance(&mut self, timing: &Timing, steady: Micros, emit: &mut impl FnMut(Frame<'_>)) {
        if let Some(strokes) = &mut self.strokes {
            return strokes.release(timing, steady, &mut self.held, emit);
        }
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
        self.strokes
            .iter_mut()
            .for_each(|it| it.release(timing, Micros::MAX, &mut self.held, emit));
        self.close_while(timing, emit, |join| join.first_waiting().is_some());
        (self.join, self.interrupted) = (None, true);
    }
}

#[cfg(test)]
mod tests;
