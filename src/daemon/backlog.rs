//! Whether the daemon keeps up with its messages.

use std::{
    cell::Cell,
    time::{Duration, Instant},
};

const GATHER: Duration = Duration::from_micros(300);
/// Even under overload the socket runs dry for an instant, so it takes this share of waiting.
const IDLE_SHARE: f64 = 0.03;

pub struct Backlog {
    /// Since when nothing has been there to read.
    waiting: Cell<Option<Instant>>,
    last_drained: Cell<Instant>,
    /// When it was last asked, and the waiting that has ended since.
    asked: Cell<Instant>,
    waited: Cell<Duration>,
}

impl Backlog {
    pub fn new(now: Instant) -> Self {
        Self {
            waiting: Some(now).into(),
            last_drained: now.into(),
            asked: now.into(),
            waited: Cell::default(),
        }
    }

    /// `now` is called only if this ends a wait, as most messages do not.
    pub fn reading(&self, now: impl FnOnce() -> Instant) {
        if let Some(since) = self.waiting.take() {
            self.waited.set(self.waited.get() + (now() - since.max(self.asked.get())));
        }
    }

    /// Waking the thread costs several times what scoring a message does, so in a steady stream
    /// it lets a batch gather. A lone message is not delayed.
    pub fn drained(&self, now: Instant) {
        if self.waiting.get().is_none() {
            self.waiting.set(Some(now));
            if now - self.last_drained.replace(now) < GATHER {
                std::thread::sleep(GATHER);
                self.last_drained.set(now + GATHER);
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
        backlog.reading(|| at(249));
        assert!(backlog.has_kept_up(at(250)));
        backlog.drained(at(400));
        backlog.reading(|| at(401));
        assert!(!backlog.has_kept_up(at(500)));
        backlog.drained(at(600));
        assert!(backlog.has_kept_up(at(750)) && backlog.has_kept_up(at(1000)));
    }
}
