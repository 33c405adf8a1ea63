//! Keeps a flaky sensor or link from flooding the operators with `data` events.

use std::collections::BTreeMap;

use super::{Cause, Finding};
use crate::time::{HOUR, MINUTE, Micros};

/// After this many changes, none an hour from the last, an alarm is flapping.
const FREE_CHANGES: u8 = 4;
/// It then clears, or goes back to an earlier cause, only once that has held for this long.
const HOLD: Micros = 10 * MINUTE;

#[derive(Default)]
struct Flaps {
    changes: u8,
    last: Micros,
    causes: Vec<Cause>,
    /// What is to be told at `last + HOLD`.
    waiting: Option<Option<Finding>>,
}

/// By device. Times are steady.
#[derive(Default)]
pub struct Damper(BTreeMap<String, Flaps>);

impl Damper {
    /// Whether to hold back a change from the `standing` cause. A fault is never held back while
    /// none stands, and nor is a new cause.
    pub fn holds(
        &mut self,
        device: &str,
        standing: Option<Cause>,
        finding: Option<&Finding>,
        now: Micros,
    ) -> bool {
        let cause = finding.and_then(|finding| finding.cause);
        if cause == standing {
            self.0.get_mut(device).into_iter().for_each(|flaps| flaps.waiting = None);
            return false;
        }
        let flaps = self.0.entry(device.into()).or_default();
        if now - flaps.last > HOUR {
            *flaps = Flaps::default();
        }
        let is_new = cause.filter(|cause| !flaps.causes.contains(cause));
        let holds = flaps.changes >= FREE_CHANGES && standing.is_some() && is_new.is_none();
        let before = std::mem::replace(&mut flaps.waiting, holds.then(|| finding.cloned()));
        if before.is_none_or(|before| before.and_then(|it| it.cause) != cause) {
            (flaps.changes, flaps.last) = (flaps.changes.saturating_add(1), now);
        }
        flaps.causes.extend(is_new);
        holds
    }

    pub fn deadline(&self, device: &str) -> Option<Micros> {
        self.0.get(device).filter(|flaps| flaps.waiting.is_some()).map(|flaps| flaps.last + HOLD)
    }

    /// The changes that have held for long enough, and when the next will have.
    pub fn release(&mut self, now: Micros) -> (Vec<(String, Option<Finding>)>, Micros) {
        let (mut due, mut next) = (Vec::new(), Micros::MAX);
        self.0.retain(|device, flaps| {
            due.extend(
                flaps.waiting.take_if(|_| now >= flaps.last + HOLD).map(|it| (device.clone(), it)),
            );
            next = if flaps.waiting.is_some() { next.min(flaps.last + HOLD) } else { next };
            now - flaps.last <= HOUR
        });
        (due, next)
    }

    pub fn forget(&mut self, device: &str) {
        self.0.remove(device);
    }
}
