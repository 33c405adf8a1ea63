//! Whether messages are waiting to be read.

use std::{
    cell::Cell,
    time::{Duration, Instant},
};

const GATHER: Duration = Duration::from_micros(300);
/// Long enough for the receiving task to have a turn.
const GLANCE: Duration = Duration::from_millis(2);

#[derive(Default)]
pub struct Backlog {
    is_reading: Cell<bool>,
    last_drained: Cell<Option<Instant>>,
}

impl Backlog {
    pub fn set_reading(&self, is_reading: bool) {
        self.is_reading.set(is_reading);
    }

    /// Waking the thread costs several times what scoring a message does, so in a steady stream
    /// it lets a batch gather. A lone message is not delayed.
    pub fn drained(&self) {
        if self.is_reading.replace(false)
            && self.last_drained.get().is_some_and(|at| at.elapsed() < GATHER)
        {
            std::thread::sleep(GATHER);
        }
        self.last_drained.set(Some(Instant::now()));
    }

    /// Whether there is a moment, from now on, with nothing left to read.
    pub async fn is_clear(&self) -> bool {
        let asked = Instant::now();
        tokio::time::sleep(GLANCE).await;
        !self.is_reading.get() || self.last_drained.get().is_some_and(|at| at > asked)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_backlog_is_clear_only_once_it_has_been_read_to_its_end() {
        let backlog = Backlog::default();
        backlog.drained();
        backlog.set_reading(true);
        assert!(!backlog.is_clear().await);
        let drains_meanwhile = async {
            backlog.drained();
            backlog.set_reading(true);
        };
        assert!(tokio::join!(backlog.is_clear(), drains_meanwhile).0);
    }
}
