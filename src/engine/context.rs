//! What all devices share, lent to one of them for one step.

use std::fmt;

use super::{Counts, Loss, Output};
use crate::{
    alarm::{Book, Finding, Kind},
    detect::Scratch,
    time::{Now, Time},
};

pub struct Shared {
    pub book: Book,
    pub counts: Counts,
    pub scratch: Scratch,
    /// A frame's values in the order of one mode's model.
    pub picked: Vec<f64>,
    /// A frame's values without its error codes.
    pub masked: Vec<f64>,
    pub keeps_recent: bool,
}

pub struct Context<'a> {
    pub shared: &'a mut Shared,
    pub out: &'a mut dyn Output,
    pub now: Now,
}

impl Context<'_> {
    /// Makes an alarm stand for `finding`, or clears it if there is none.
    pub fn settle(&mut self, device: &str, kind: Kind, time: Time, finding: Option<Finding>) {
        let changed = match finding {
            Some(finding) => self.shared.book.raise(device, time, finding),
            None => self.shared.book.clear(device, kind, time),
        };
        if let Some(record) = changed {
            self.shared.counts.events += 1;
            self.out.event(record);
        }
    }

    pub fn forget(&mut self, device: &str, by: Option<&str>) {
        for kind in Kind::ALL {
            if let Some(record) = self.shared.book.forget(device, kind, self.now.wall, by) {
                self.shared.counts.events += 1;
                self.out.event(&record);
            }
        }
        self.out.forgotten(device);
    }

    pub fn lose(&mut self, loss: Loss, detail: fmt::Arguments<'_>) {
        self.shared.counts.losses[loss as usize] += 1;
        self.out.lost(loss, detail);
    }
}
