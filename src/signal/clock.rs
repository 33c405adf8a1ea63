//! Decides whether to believe the time on a device's message.

use crate::time::{DAY, Time};

/// This many doubtful times in a row, each after the last, mean that the clock was set.
const TIMES_TO_CONVINCE: u8 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Believed,
    /// Believed, though it does not follow on from what came before.
    ClockWasSet,
    Doubted,
}

#[derive(Debug, Default)]
pub struct Clock {
    /// Of the latest messages. They tell a broker's redelivery from a clock that was set back.
    fingerprints: [u32; 32],
    newest: u8,
    doubts: u8,
    doubted: Time,
}

impl Clock {
    /// Whether this very message came before, at or behind `frontier`.
    pub fn is_repeat(&self, time: Time, fingerprint: u32, frontier: Option<Time>) -> bool {
        frontier.is_some_and(|frontier| time <= frontier)
            && self.fingerprints.contains(&fingerprint)
    }

    pub fn remember(&mut self, fingerprint: u32) {
        self.newest = (self.newest + 1) % self.fingerprints.len() as u8;
        self.fingerprints[usize::from(self.newest)] = fingerprint;
    }

    /// `floor` is the earliest time that would follow on.
    pub fn admit(&mut self, time: Time, floor: Option<Time>, wall: Time) -> Verdict {
        let in_the_future = time - wall > DAY && floor.is_none_or(|floor| time - floor > 7 * DAY);
        let verdict = if !in_the_future && floor.is_none_or(|floor| time >= floor) {
            Verdict::Believed
        } else {
            self.doubts = match time.cmp(&self.doubted) {
                std::cmp::Ordering::Greater => self.doubts + 1,
                std::cmp::Ordering::Equal => self.doubts.max(1),
                std::cmp::Ordering::Less => 1,
            };
            self.doubted = time;
            if self.doubts < TIMES_TO_CONVINCE {
                return Verdict::Doubted;
            }
            Verdict::ClockWasSet
        };
        self.doubts = 0;
        verdict
    }
}

pub fn fingerprint(time: Time, values: impl Iterator<Item = u64>) -> u32 {
    let mixed = values.fold(time.0 as u64, |mixed, bits| mixed.rotate_left(7).wrapping_add(bits));
    (mixed.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32) as u32
}
