//! Routes a decoded message, or a row of history, to its devices.

use super::{
    Loss, Monitor, Remembered,
    admission::{Applicant, lacks},
    context::Context,
    fleet::{Fleet, Node},
    learning::Learning,
    pipeline::{Receipt, Rejection},
};
use crate::{
    alarm::{Cause, Finding},
    decode::{Batch, Message, Notice, Reading, Source, sparkplug::Address},
    names::{excerpt, stable_hash},
    rows::{frame::Frame, gather::Workbench},
};

/// One monitor's part in one message.
pub struct Intake<'a, 'b> {
    pub monitors: &'a [Monitor],
    pub monitor: usize,
    pub fleet: &'a mut Fleet,
    pub bench: &'a mut Workbench,
    pub context: &'a mut Context<'b>,
}

impl Intake<'_, '_> {
    /// `sender` is there for a Sparkplug message.
    pub fn take(
        &mut self,
        (message, source): (Message<'_>, &Source),
        sender: Option<Address<'_>>,
        decoded: Result<(), String>,
        batch: &mut Batch,
    ) {
        self.take_notices(batch);
        let node = sender.filter(|_| decoded.is_ok()).and_then(|at| self.hear_node(at, batch));
        match decoded {
            Err(_) if message.retained => {}
            Err(why) => {
                let why = format!("a message on {} cannot be read: {why}", excerpt(message.topic));
                // A Sparkplug node's own messages are no machine's unless they carry the model's channels.
                let name = Some(batch.text(batch.device))
                    .filter(|name| !name.is_empty() && sender.is_none_or(|at| at.device.is_some()));
                match name.and_then(|name| self.claim(name, false)) {
                    Some(index) => {
                        let rejection = Rejection::faulty(Loss::Unreadable, Cause::Unreadable, why);
                        self.conclude(index, Err(rejection), None);
                    }
                    None => self.complain(Loss::Unreadable, why),
                }
            }
            Ok(()) if batch.readings.is_empty() => {
                if sender.is_none() {
                    self.fleet.receptions[self.monitor].complaint =
                        Some("its format finds no readings in the messages".into());
                }
                self.context.lose(Loss::Irrelevant, format_args!("{}", message.topic));
            }
            Ok(()) => {
                let mut readings = std::mem::take(&mut batch.readings);
                let first = readings[0].device;
                if !batch.names_devices
                    || readings.iter().all(|it| {
                        it.device == first || batch.bytes(it.device) == batch.bytes(first)
                    })
                {
                    self.deliver((&readings, batch), (source, message.retained), node);
                } else {
                    readings.sort_by(|a, b| batch.device_of(a).cmp(batch.device_of(b)));
                    for readings in
                        readings.chunk_by(|a, b| batch.device_of(a) == batch.device_of(b))
                    {
                        self.deliver((readings, batch), (source, message.retained), node);
                    }
                }
                batch.readings = readings;
            }
        }
    }

    pub fn take_row(&mut self, device: &str, row: (Frame<'_>, &str)) {
        let Some(index) = self.claim(device, true) else { return };
        let Some(pipeline) = &mut self.fleet.devices[index].pipeline else { return };
        let receipt = pipeline.receive_row(row, self.bench, self.context);
        self.conclude(index, receipt, None);
    }

    fn claim(&mut self, name: &str, is_usable: bool) -> Option<usize> {
        Applicant { name, monitor: self.monitor, is_usable }.claim(
            self.fleet,
            self.monitors,
            self.context,
        )
    }

    fn complain(&mut self, loss: Loss, why: String) {
        self.context.lose(loss, format_args!("{why}"));
        self.fleet.receptions[self.monitor].complaint = Some(why);
    }

    /// Gives the node's key, if it is to vouch for its devices.
    fn hear_node(&mut self, at: Address<'_>, batch: &Batch) -> Option<u64> {
        let is_own_word = at.kind.ends_with("DATA") || at.kind.ends_with("BIRTH");
        if !is_own_word || self.monitors[self.monitor].stale_after.is_some() {
            return None;
        }
        let key = stable_hash(at.group.as_bytes()).rotate_left(1) ^ stable_hash(at.node.as_bytes());
        let heard = self.context.now.steady;
        match self.fleet.nodes.get_mut(&key) {
            Some(node) => (node.heard, node.was_asked) = (heard, false),
            None if batch.readings.is_empty() => {}
            None => {
                let name = format!("{}/{}", at.group, at.node);
                self.fleet.nodes.insert(key, Node { name, heard, was_asked: false });
            }
        }
        Some(key)
    }

    fn take_notices(&mut self, batch: &Batch) {
        let mut dead = Vec::new();
        for notice in &batch.notices {
            match notice {
                Notice::Death(device) => dead.extend(self.fleet.find(device)),
                Notice::Unborn(device) => {
                    if let Some(index) = self.fleet.find(device) {
                        self.fleet.devices[index].break_off(self.context);
                        self.context.wake_at(self.fleet.devices[index].deadline(self.monitors));
                    }
                }
                Notice::NeedsBirth(node) => self.context.out.needs_birth(node),
                Notice::SequenceGap(node) => self
                    .context
                    .lose(Loss::SequenceGap, format_args!("messages of {node} were lost")),
            }
        }
        for &index in &dead {
            let (device, why) =
                (&mut self.fleet.devices[index], "its edge node reports it dead, or died itself");
            device.coverage.complaint =
                Some(Box::new(Finding::data(Cause::Dead, why.into(), device.sources())));
        }
        self.fleet.give_up(&dead, &[], "died together", self.context);
    }

    fn deliver(
        &mut self,
        (readings, batch): (&[Reading], &Batch),
        (source, retained): (&Source, bool),
        node: Option<u64>,
    ) {
        let (name, monitor) = (batch.device_of(&readings[0]), &self.monitors[self.monitor]);
        let known = Applicant { name, monitor: self.monitor, is_usable: true }.known(self.fleet);
        let Some(index) = known.or_else(|| self.admit(readings, batch, retained)) else { return };
        let devices = self.fleet.devices.len();
        let device = &mut self.fleet.devices[index];
        if device.learning.is_some() {
            self.context.shared.learning_values = self.context.shared.learning_room / devices;
            if let Err(why) = device.discover((readings, batch), (monitor, source), self.context) {
                let rejection = Rejection::faulty(Loss::Unreadable, Cause::Unreadable, why);
                return self.conclude(index, Err(rejection), node);
            }
        }
        let has_channels = |it: &Learning| !it.discovery().channels.is_empty();
        let receipt = match &mut device.pipeline {
            Some(pipeline) if retained => return pipeline.seed(readings, batch),
            Some(pipeline) => pipeline.receive((readings, batch), self.bench, self.context),
            None if retained => return,
            None if device.learning.as_deref().is_some_and(has_channels) => Ok(0),
            None if device.learning.is_some() => Err(Rejection::Harmless(Loss::Irrelevant)),
            None => {
                let why = "not watched: it has no model file".into();
                Err(Rejection::faulty(Loss::NoModel, Cause::NoModel, why))
            }
        };
        if matches!(receipt, Err(Rejection::Harmless(Loss::Irrelevant)))
            && !device.coverage.has_spoken
        {
            device.coverage.complaint = lacks(monitor, readings, batch)
                .map(|why| Box::new(Finding::data(Cause::Unreadable, why, Vec::new())));
        }
        self.fleet.end_turn(index);
        self.conclude(index, receipt, node);
    }

    /// Finds or makes the device of `readings`, which has not yet spoken to this monitor.
    fn admit(&mut self, readings: &[Reading], batch: &Batch, retained: bool) -> Option<usize> {
        let (name, monitor) = (batch.device_of(&readings[0]), &self.monitors[self.monitor]);
        let lacks = lacks(monitor, readings, batch);
        let is_usable =
            lacks.is_none() && (monitor.profile(name).is_some() || monitor.course.is_some());
        let topic_names_it = monitor.decoders.iter().any(|it| it.source().topic.names_device());
        let is_own = self
            .fleet
            .find(name)
            .is_some_and(|it| self.fleet.devices[it].monitor == Some(self.monitor));
        // A gateway's topic also carries equipment of other kinds, which is nobody's fault.
        if let Some(why) = lacks.filter(|_| !topic_names_it && !is_own) {
            self.complain(Loss::Irrelevant, why);
            None
        } else if retained {
            Applicant { name, monitor: self.monitor, is_usable }.reserve(
                self.fleet,
                self.monitors,
                self.context,
            )
        } else {
            self.claim(name, is_usable)
        }
    }

    fn conclude(&mut self, index: usize, receipt: Receipt, node: Option<u64>) {
        let device = &mut self.fleet.devices[index];
        let fails = device.note(receipt, node, self.context);
        if device.stored.replace(device.coverage.has_spoken) != device.stored
            && let Some(remembered) = device.remembered(self.monitors)
        {
            self.context
                .out
                .appeared(&device.name, Remembered { averages: Vec::new(), ..remembered });
        }
        if fails {
            // A gateway that starts sending junk does so for all its devices at once.
            let devices = &self.fleet.devices;
            let fails_too = |&other: &usize| {
                other != index
                    && devices[other].monitor == Some(self.monitor)
                    && devices[other].coverage.is_failing()
            };
            let others: Vec<usize> = (0..devices.len()).filter(fails_too).collect();
            self.fleet.give_up(&[index], &others, "send nothing usable", self.context);
        }
    }
}
