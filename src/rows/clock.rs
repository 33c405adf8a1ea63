//! Decides whether to believe the time on a device's message.

use crate::time::{DAY, Micros, Now, SECOND, Time};

/// This many doubtful times in a row, each after the last, mean that the clock was set. They must
/// also pass no faster than the gateway's own, which tells them from a backlog that comes late.
const TIMES_TO_CONVINCE: u8 = 3;
/// How far ahead a burst on the network may take them.
const BURST: Micros = 5 * SECOND;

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
    /// The sample time and the steady time at which the doubts began.
    first_doubted: (Time, Micros),
    /// The steady time of the last message that was believed.
    believed_at: Micros,
    /// After a jump further than the gateway's own clock went: where from, and the times since.
    jump: Option<(Time, u8)>,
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

    /// `follows` has the times that would follow on from the last row.
    pub fn admit(&mut self, time: Time, follows: Option<[Time; 2]>, now: Now) -> Verdict {
        let is_far = |[floor, _]: [Time; 2]| time - floor > 7 * DAY;
        let in_the_future = time - now.wall > DAY && follows.is_none_or(is_far);
        if !in_the_future && follows.is_none_or(|[floor, _]| time >= floor) {
            let passed = now.steady - std::mem::replace(&mut self.believed_at, now.steady);
            self.doubts = 0;
            self.jump = match (follows, self.jump) {
                (Some([floor, ceiling]), _) if time > ceiling + passed => Some((floor, 1)),
                (_, Some((from, times))) if times + 1 < TIMES_TO_CONVINCE => {
                    Some((from, times + 1))
                }
                _ => None,
            };
            return Verdict::Believed;
        }
        let (since, steady) = self.first_doubted;
        // One or two wrong times must not make all that follow them late.
        let ahead = match self.jump.is_some_and(|(from, _)| time >= from) {
            true => 0,
            false => time - since - 2 * (now.steady - steady),
        };
        if self.doubts == 0 || time < self.doubted || ahead > BURST {
            (self.doubts, self.first_doubted) = (1, (time, now.steady));
        } else if time > self.doubted {
            self.doubts = self.doubts.saturating_add(1);
        }
        self.doubted = time;
        if self.doubts < TIMES_TO_CONVINCE || ahead > 0 {
            return Verdict::Doubted;
        }
        (self.doubts, self.believed_at, self.jump) = (0, now.steady, None);
        Verdict::ClockWasSet
    }
}

pub fn fingerprint(time: Time, values: impl Iterator<Item = u64>) -> u32 {
    let mixed = values.fold(time.0 as u64, |mixed, bits| mixed.rotate_left(7).wrapping_add(bits));
    (mixed.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32) as u32
}
