//! How one device has been speaking, and when its silence becomes a fault.

use crate::{
    alarm::Finding,
    time::{HOUR, MINUTE, Micros},
};

/// Faulty messages in a row that raise `data` without waiting for `stale_after`.
pub const FAULTY_MESSAGES: u8 = 10;
/// A device that comes in bursts is silent after this many of its pauses.
const PAUSES_TO_STALE: i64 = 3;
const LONGEST_BURST: Micros = MINUTE / 2;
const LONGEST_PACE: Micros = 6 * HOUR;
/// A message that covers more is a backlog rather than a habit.
const LONGEST_BATCH: Micros = 15 * MINUTE;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Hearing {
    /// Known only from a retained message, so nothing is expected of it.
    Unexpected,
    #[default]
    Listening,
    /// It has its own `data` alarm.
    Silent,
    /// Its monitor's alarm speaks for it.
    InCrowd,
}

#[derive(Debug, Default)]
pub struct Pulse {
    pub hearing: Hearing,
    /// When a message last came with a new row behind it.
    pub heard: Micros,
    /// When a later message came, which has made no row.
    pub murmured: Option<Micros>,
    pub has_spoken: bool,
    /// Its death would be announced, so silence means nothing.
    pub vouched_for: bool,
    pub faulty_messages: u8,
    /// Why its last message was no use.
    pub complaint: Option<Box<Finding>>,
    /// The pause between its bursts, if it sends in bursts.
    pub pace: Micros,
    paced: Micros,
    /// The length and the end of its last silence.
    last_silence: (Micros, Micros),
}

impl Pulse {
    pub fn new(steady: Micros) -> Self {
        Self { heard: steady, paced: steady, ..Self::default() }
    }

    /// Notes a readable message that has made no row so far.
    pub fn murmur(&mut self, steady: Micros) {
        (self.murmured, self.has_spoken, self.faulty_messages, self.complaint) =
            (Some(steady), true, 0, None);
        self.expect();
    }

    /// Notes a message whose rows cover `covered`. Returns whether the device had been given up on.
    pub fn beat(&mut self, steady: Micros, covered: Micros) -> bool {
        let (quiet, returned) = (steady - self.heard, self.hearing != Hearing::Listening);
        if returned && self.has_spoken {
            // Two like silences with only a burst between them are how this device works.
            let (length, end) = std::mem::replace(&mut self.last_silence, (quiet, steady));
            if self.heard - end <= LONGEST_BURST && (length / 2..2 * length).contains(&quiet) {
                self.pace = quiet.min(LONGEST_PACE);
            }
        }
        self.pace = self.pace.max(covered.min(LONGEST_BATCH));
        if 2 * quiet.max(covered) >= self.pace {
            self.paced = steady;
        } else if steady - self.paced > PAUSES_TO_STALE * self.pace {
            self.pace = 0;
        }
        self.murmur(steady);
        (self.heard, self.murmured, self.hearing) = (steady, None, Hearing::Listening);
        returned
    }

    /// Notes a faulty message. Returns whether that is now enough for an alarm.
    pub fn falter(&mut self, finding: Box<Finding>) -> bool {
        self.faulty_messages = self.faulty_messages.saturating_add(1);
        (self.complaint, self.vouched_for) = (Some(finding), false);
        self.expect();
        self.faulty_messages == FAULTY_MESSAGES
    }

    fn expect(&mut self) {
        if self.hearing == Hearing::Unexpected {
            self.hearing = Hearing::Listening;
        }
    }

    /// The least `stale_after` that suits its bursts.
    pub fn patience(&self) -> Micros {
        PAUSES_TO_STALE * self.pace
    }

    /// When it is given up on: `stale` after its last message, or once a row is overdue too.
    pub fn deadline(&self, stale: Micros, row_takes: Micros) -> Micros {
        match self.murmured {
            Some(murmured) => (murmured + stale).min(self.heard + stale.max(row_takes)),
            None => self.heard + stale,
        }
    }

    /// Takes a time in which nothing could be heard off its silence.
    pub fn excuse(&mut self, outage: Micros) {
        self.heard += outage;
        self.murmured = self.murmured.map(|murmured| murmured + outage);
    }
}
