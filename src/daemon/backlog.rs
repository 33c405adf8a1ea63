//! Whether the daemon keeps up with its messages.

use std::{
    cell::Cell,
    time::{Duration, Instant},
};

const GATHER: Duration = Duration::from_millis(1);
/// At QoS 1 a broker may send only twenty messages at a time, so a long pause would hold it up.
const GATHER_CONFIRMED: Duration = Duration::from_micros(300);
/// Even under overload the socket runs dry for an instant, so it takes this share of waiting.
const IDLE_SHARE: f64 = 0.03;

pub struct Backlog {
    /// Since when nothing has been there to read.
    waiting: Cell<Option<Instant>>,
    last_drained: Cell<Instant>,
    /// Whether any message since then came at QoS 1.
    has_confirmed: Cell<bool>,
    /// When it was last asked, and the waiting that has ended since.
    asked: Cell<Instant>,
    waited: Cell<Duration>,
}

impl Backlog {
    pub fn new(now: Instant) -> Self {
        Self {
            waiting: Some(now).into(),
            last_drained: now.into(),
            has_confirmed: false.into(),
            asked: now.into(),
            waited: Cell::default(),
        }
    }

    /// `now` is called only if this ends a wait, as most messages do not.
    pub fn reading(&self, is_confirmed: bool, now: impl FnOnce() -> Instant) {
        self.has_confirmed.update(|any| any | is_confirmed);
        if let Some(since) = self.waiting.take() {
            self.waited.set(self.waited.get() + (now() - since.max(self.asked.get())));
        }
    }

    /// Waking the thread costs several times what scoring a message does, so in a steady stream
    /// it lets a batch gather. A lone message is not delayed.
    pub fn drained(&self, now: Instant) {
        if self.waiting.get().is_none() {
            self.waiting.set(Some(now));
            let gather = if self.has_confirmed.take() { GATHER_CONFIRMED } else { GATHER };
            if now - self.last_drained.replace(now) < gather {
                std::thread::sleep(gather);
                self.last_drained.set(now + gather);
            }
        }
    }

    /// Whether it has had time to spare since it was last asked.
    pub fn has_kept_up(&self, now: Instant) -> bool {
        let asked = self.asked.replace(now);
        let ongoing = self.waiting.get().map(|since| now - since.max(asked)).unwrap_or_default();
        self.waited.take() + ongoing >= (now - asked).mul_f64(IDLE_SHARE)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_socket_that_runs_dry_for_an_instant_is_still_a_backlog() {
        let start = Instant::now();
        let (backlog, at) = (Backlog::new(start), |millis| start + Duration::from_millis(millis));
        backlog.reading(false, || at(249));
        assert!(backlog.has_kept_up(at(250)));
        backlog.drained(at(400));
        backlog.reading(false, || at(401));
        assert!(!backlog.has_kept_up(at(500)));
        backlog.drained(at(600));
        assert!(backlog.has_kept_up(at(750)) && backlog.has_kept_up(at(1000)));
    }
}
