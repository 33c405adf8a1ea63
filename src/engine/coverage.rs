//! Whether one device is being heard, and when its silence becomes a fault. Its state changes
//! nowhere else.

use crate::{
    alarm::{Cause, Finding},
    time::{HOUR, Length, MINUTE, Micros},
};

/// Faulty messages in a row that raise `data` without waiting for `stale_after`.
const FAULTY_MESSAGES: u8 = 10;
/// A device that comes in bursts is silent after this many of its pauses.
const PAUSES_TO_STALE: i64 = 3;
const LONGEST_BURST: Micros = MINUTE / 2;
const LONGEST_PACE: Micros = 6 * HOUR;
/// One message that covers more is a backlog, until it has proved to be a habit.
const LONGEST_BATCH: Micros = 2 * MINUTE;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum State {
    /// Known only from a retained message, so nothing is expected of it.
    Unexpected,
    /// Its silence is being timed.
    #[default]
    Listening,
    /// Its Sparkplug node, which has this key, would announce its death.
    VouchedFor(u64),
    /// It is unwatched, and its own `data` alarm says so.
    Silent,
    /// It is unwatched, and its monitor's alarm names it.
    InGroup,
}

/// Times are steady.
#[derive(Debug, Default)]
pub struct Coverage {
    state: State,
    /// When a message last came with a new row behind it,
    heard: Micros,
    /// when a later one came that was readable and made no row,
    read: Option<Micros>,
    /// and when any came at all.
    pub last_message: Micros,
    /// Whether any message was ever of use.
    pub has_spoken: bool,
    faulty_messages: u8,
    /// Why its last message was no use.
    pub complaint: Option<Box<Finding>>,
    /// The pause between its bursts, if it sends in bursts.
    pub pace: Micros,
    paced: Micros,
    /// The time that its last message covered.
    covered: Micros,
    /// The length and the end of its last silence.
    last_silence: (Micros, Micros),
}

fn is_like(a: Micros, b: Micros) -> bool {
    (a / 2..2 * a).contains(&b)
}

impl Coverage {
    pub fn new(state: State, steady: Micros) -> Self {
        Self { state, heard: steady, last_message: steady, paced: steady, ..Self::default() }
    }

    pub fn state(&self) -> State {
        self.state
    }

    pub fn is_heard(&self) -> bool {
        matches!(self.state, State::Listening | State::VouchedFor(_))
    }

    pub fn heard(&self) -> Micros {
        self.heard
    }

    /// Notes a readable message that has made no row so far.
    pub fn note_message(&mut self, steady: Micros) {
        (self.read, self.has_spoken, self.faulty_messages, self.complaint) =
            (Some(steady), true, 0, None);
        self.expect();
    }

    /// Notes a message whose rows cover `covered`. Gives whether the device had been given up on.
    pub fn note_rows(&mut self, steady: Micros, covered: Micros) -> bool {
        let (quiet, returned) = (steady - self.heard, !self.is_heard());
        let mut is_habit = is_like(std::mem::replace(&mut self.covered, covered), covered)
            && is_like(covered, quiet);
        if returned && self.has_spoken {
            // Two like silences with only a burst between them are how this device works.
            let (length, end) = std::mem::replace(&mut self.last_silence, (quiet, steady));
            is_habit |= self.heard - end <= LONGEST_BURST && is_like(length, quiet);
        }
        if is_habit {
            self.pace = quiet.min(LONGEST_PACE);
        }
        if 2 * quiet >= self.pace {
            self.paced = steady;
        } else if steady - self.paced > PAUSES_TO_STALE * self.pace {
            self.pace = 0;
        }
        self.note_message(steady);
        (self.heard, self.read) = (steady, None);
        if returned {
            self.state = State::Listening;
        }
        returned
    }

    /// Notes a faulty message. Gives whether that is now enough for an alarm.
    pub fn note_fault(&mut self, finding: Box<Finding>, steady: Micros) -> bool {
        (self.faulty_messages, self.complaint) =
            (self.faulty_messages.saturating_add(1), Some(finding));
        self.vouch(None, steady);
        self.expect();
        self.faulty_messages == FAULTY_MESSAGES && self.state != State::InGroup
    }

    pub fn is_failing(&self) -> bool {
        self.is_heard() && self.faulty_messages >= FAULTY_MESSAGES / 2
    }

    fn expect(&mut self) {
        if self.state == State::Unexpected {
            self.state = State::Listening;
        }
    }

    /// Says which node answers for its silence. Without one, that silence begins now.
    pub fn vouch(&mut self, node: Option<u64>, steady: Micros) {
        match (self.state, node) {
            (State::Listening | State::VouchedFor(_), Some(node)) => {
                self.state = State::VouchedFor(node)
            }
            (State::VouchedFor(_), None) => {
                (self.state, self.heard, self.read) = (State::Listening, steady, None)
            }
            _ => {}
        }
    }

    pub fn give_up(&mut self, in_group: bool) {
        self.state = if in_group { State::InGroup } else { State::Silent };
    }

    /// Its group's alarm no longer speaks for it, so its own silence is timed from `since`.
    pub fn leave_group(&mut self, since: Micros) {
        if self.state == State::InGroup {
            (self.state, self.heard, self.read) = (State::Listening, since, None);
        }
    }

    /// The least `stale_after` that suits its bursts.
    pub fn patience(&self) -> Micros {
        let batch = if self.covered <= LONGEST_BATCH { self.covered * 3 / 2 } else { 0 };
        batch.max(PAUSES_TO_STALE * self.pace)
    }

    /// When it is given up on: `stale` after its last message, or once a row is overdue too.
    pub fn deadline(&self, stale: Micros, row_takes: Micros) -> Micros {
        match self.read {
            Some(read) => (read + stale).min(self.heard + stale.max(row_takes)),
            None => self.heard + stale,
        }
    }

    /// Takes a time in which nothing could be heard off its silence.
    pub fn excuse(&mut self, outage: Micros, steady: Micros) {
        let outage = outage.min(steady - self.heard);
        self.heard += outage;
        self.read = self.read.map(|read| read + outage);
    }

    /// Why it is unwatched. `sources` are the channels that it should send.
    pub fn finding(&self, sources: Vec<String>, steady: Micros) -> Finding {
        let quiet = Length(steady - self.heard);
        if let Some(complaint) = &self.complaint {
            *complaint.clone()
        } else if self.read.is_some_and(|read| 2 * (read - self.heard) > quiet.0) {
            let message = format!(
                "not watched: its messages have made no sample for {quiet}; check their times"
            );
            Finding::data(Cause::NotScored, message, Vec::new())
        } else if self.has_spoken {
            Finding::data(Cause::Silent, format!("no data for {quiet}"), sources)
        } else {
            Finding::data(
                Cause::NeverSpoke,
                format!("configured, but not heard from in {quiet}"),
                sources,
            )
        }
    }
}
