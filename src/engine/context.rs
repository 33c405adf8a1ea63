//! What all devices share, lent to one of them for one step.

use std::{collections::HashMap, fmt};

use super::{Counts, Loss, Output, OwnModel};
use crate::{
    alarm::{AlarmTable, Damper, Finding, Kind, Record},
    detect::Scratch,
    time::{Micros, Now, Time},
};

pub struct Shared {
    pub alarm_table: AlarmTable,
    damper: Damper,
    /// The steady time at which waiting next makes something due.
    pub next_sweep: Micros,
    pub counts: Counts,
    pub scratch: Scratch,
    /// A frame's values in the order of one mode's model.
    pub picked: Vec<f64>,
    /// A frame's values without its error codes.
    pub masked: Vec<f64>,
    pub own_models: HashMap<String, OwnModel>,
    /// The values that the archive has room for: for all the devices that learn, and for each.
    pub learning_room: usize,
    pub learning_values: usize,
}

impl Shared {
    pub fn new(alarm_table: AlarmTable) -> Self {
        Self {
            alarm_table,
            damper: Damper::default(),
            next_sweep: Micros::MIN,
            counts: Counts::default(),
            scratch: Scratch::default(),
            picked: Vec::new(),
            masked: Vec::new(),
            own_models: HashMap::new(),
            learning_room: 0,
            learning_values: 0,
        }
    }
}

pub struct Context<'a> {
    pub shared: &'a mut Shared,
    pub out: &'a mut dyn Output,
    pub now: Now,
}

impl Context<'_> {
    /// Makes an alarm stand for `finding`, or clears it if there is none.
    pub fn set_alarm(&mut self, device: &str, kind: Kind, time: Time, finding: Option<Finding>) {
        let Shared { alarm_table, damper, .. } = self.shared;
        let standing = alarm_table.active(device, kind).and_then(|event| event.cause);
        if kind == Kind::Data && damper.holds(device, standing, finding.as_ref(), self.now.steady) {
            let deadline = damper.deadline(device);
            self.wake_at(deadline.unwrap_or(Micros::MAX));
        } else {
            self.tell(device, kind, time, finding);
        }
    }

    /// Tells the changes of flapping alarms that have held for long enough.
    pub fn release(&mut self) {
        let (due, next) = self.shared.damper.release(self.now.steady);
        self.wake_at(next);
        for (device, finding) in due {
            self.tell(&device, Kind::Data, self.now.wall, finding);
        }
    }

    pub fn wake_at(&mut self, steady: Micros) {
        self.shared.next_sweep = self.shared.next_sweep.min(steady);
    }

    fn tell(&mut self, device: &str, kind: Kind, time: Time, finding: Option<Finding>) {
        let changed: Option<&Record> = match finding {
            Some(finding) => self.shared.alarm_table.raise(device, time, finding),
            None => self.shared.alarm_table.clear(device, kind, time),
        };
        if let Some(record) = changed {
            self.shared.counts.events += 1;
            self.out.event(record);
        }
    }

    pub fn publish(&mut self, record: &Record) {
        self.shared.counts.events += 1;
        self.out.event(record);
    }

    pub fn forget(&mut self, device: &str, by: Option<&str>) {
        let mut time = self.now.wall;
        for kind in Kind::ALL {
            if let Some(record) = self.shared.alarm_table.forget(device, kind, time, by) {
                time = record.event.time;
                self.publish(&record);
            }
        }
        self.shared.damper.forget(device);
        self.out.forgotten(device);
    }

    pub fn lose(&mut self, loss: Loss, detail: fmt::Arguments<'_>) {
        self.shared.counts.losses[loss as usize] += 1;
        self.out.lost(loss, detail);
    }
}
