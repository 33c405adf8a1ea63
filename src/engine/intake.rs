//! Routes a message, or a row of history, to its devices.

use super::{
    Engine, Loss, Output,
    context::Context,
    fleet::Device,
    pipeline::Rejection,
    pulse::{FAULTY_MESSAGES, Hearing},
};
use crate::{
    alarm::{Cause, Finding, Kind},
    decode::{Batch, Format, Message, Notice, Reading, sparkplug::Address},
    names::excerpt,
    signal::align::{Cell, Frame, Timing},
    time::{Micros, Now},
};

impl Engine {
    pub fn handle(&mut self, message: Message<'_>, now: Now, out: &mut dyn Output) {
        self.shared.counts.messages += 1;
        let mut matched = false;
        if !self.plan.is_own(message.topic) {
            let mut batch = std::mem::take(&mut self.batch);
            for monitor in 0..self.plan.monitors.len() {
                let decoders = &mut self.plan.monitors[monitor].decoders;
                let Some(decoder) =
                    decoders.iter_mut().find(|decoder| decoder.matches(message.topic))
                else {
                    continue;
                };
                matched = true;
                let source = decoder.source();
                let route = Route { monitor, vouches: source.format == Format::Sparkplug, message };
                let per_tag = source.topic.names_channel() || source.format == Format::Value;
                if message.retained && !per_tag {
                    continue;
                }
                let decoded = decoder.decode(message, Some(now.wall), &mut batch);
                self.take_notices(&batch, now, out);
                self.distribute(route, decoded, &mut batch, now, out);
            }
            self.batch = batch;
        }
        if message.retained || !matched {
            let loss = if matched { Loss::Retained } else { Loss::Irrelevant };
            Context { shared: &mut self.shared, out, now }
                .lose(loss, format_args!("{}", message.topic));
        }
    }

    /// Takes a row of history, in the order of the first monitor's inputs.
    pub fn handle_row(
        &mut self,
        device: &str,
        row: Frame<'_>,
        mode_text: &str,
        now: Now,
        out: &mut dyn Output,
    ) {
        let Some(index) = self.claim(0, device, now, out) else { return };
        let context = &mut Context { shared: &mut self.shared, out, now };
        let Some(pipeline) = &mut self.fleet.devices[index].pipeline else { return };
        if row.after_gap {
            pipeline.interrupt(context);
        }
        mode_text.clone_into(&mut pipeline.judge.mode_text);
        self.bench.cells.clear();
        self.bench.cells.extend((0..).zip(row.values).map(|(slot, &value)| Cell {
            time: row.time,
            slot,
            value,
        }));
        // A history's rows have been joined already.
        let timing =
            Timing { resampled: false, by_exception: false, ..pipeline.judge.profile.timing };
        let outcome = pipeline.align(&self.bench.cells, true, timing, context);
        self.conclude(index, outcome, false, now, out);
    }

    /// Lets go of every row that still waits, as at the end of a history.
    pub fn finish(&mut self, now: Now, out: &mut dyn Output) {
        let context = &mut Context { shared: &mut self.shared, out, now };
        self.fleet
            .devices
            .iter_mut()
            .filter_map(|device| device.pipeline.as_mut())
            .for_each(|pipeline| pipeline.interrupt(context));
    }

    fn take_notices(&mut self, batch: &Batch, now: Now, out: &mut dyn Output) {
        let mut dead = Vec::new();
        for notice in &batch.notices {
            match notice {
                Notice::Death(device) => dead.extend(self.fleet.find(device)),
                Notice::NeedsBirth(node) => out.needs_birth(node),
                Notice::SequenceGap(node) => {
                    Context { shared: &mut self.shared, out, now }
                        .lose(Loss::SequenceGap, format_args!("messages of {node} were lost"));
                }
            }
        }
        for &index in &dead {
            let device = &mut self.fleet.devices[index];
            let channels = device.profile().map(|profile| profile.sources()).unwrap_or_default();
            device.pulse.complaint = Some(Box::new(Finding::data(
                Cause::Dead,
                "its edge node reports it dead, or died itself".into(),
                channels,
            )));
        }
        self.report_silence(&dead, &[], "died together", now, out);
    }

    fn distribute(
        &mut self,
        route: Route<'_>,
        decoded: Result<(), String>,
        batch: &mut Batch,
        now: Now,
        out: &mut dyn Output,
    ) {
        let topic = route.message.topic;
        match decoded {
            Err(_) if route.message.retained => {}
            Err(why) => {
                let why = format!("a message on {} cannot be read: {why}", excerpt(topic));
                let device = batch.text(batch.device);
                // A Sparkplug node's own messages are no machine's unless they carry the model's channels.
                let is_machine = !device.is_empty()
                    && (!route.vouches
                        || Address::parse(topic).is_some_and(|at| at.device.is_some()));
                match is_machine.then(|| self.claim(route.monitor, device, now, out)).flatten() {
                    Some(index) => self.conclude(
                        index,
                        Err(Rejection::faulty(Loss::Unreadable, Cause::Unreadable, why)),
                        false,
                        now,
                        out,
                    ),
                    None => {
                        Context { shared: &mut self.shared, out, now }
                            .lose(Loss::Unreadable, format_args!("{why}"));
                        self.receptions[route.monitor].complaint = Some(why);
                    }
                }
            }
            Ok(()) if batch.readings.is_empty() => {
                if !route.vouches {
                    self.receptions[route.monitor].complaint =
                        Some("its format finds no readings in the messages".into());
                }
                Context { shared: &mut self.shared, out, now }
                    .lose(Loss::Irrelevant, format_args!("{topic}"));
            }
            Ok(()) => {
                let mut readings = std::mem::take(&mut batch.readings);
                let first = readings[0].device;
                if readings.iter().all(|reading| {
                    reading.device == first || batch.bytes(reading.device) == batch.bytes(first)
                }) {
                    self.deliver(route, &readings, batch, now, out);
                } else {
                    readings.sort_by(|a, b| batch.device_of(a).cmp(batch.device_of(b)));
                    for readings in
                        readings.chunk_by(|a, b| batch.device_of(a) == batch.device_of(b))
                    {
                        self.deliver(route, readings, batch, now, out);
                    }
                }
                batch.readings = readings;
            }
        }
    }

    fn deliver(
        &mut self,
        route: Route<'_>,
        readings: &[Reading],
        batch: &Batch,
        now: Now,
        out: &mut dyn Output,
    ) {
        let name = batch.device_of(&readings[0]);
        let known = self.fleet.find(name).filter(|&index| {
            let device = &self.fleet.devices[index];
            device.claimed && device.monitor == Some(route.monitor)
        });
        let Some(index) = known.or_else(|| self.admit(route, readings, batch, now, out)) else {
            return;
        };
        let context = &mut Context { shared: &mut self.shared, out, now };
        let outcome = match &mut self.fleet.devices[index].pipeline {
            Some(pipeline) if route.message.retained => return pipeline.seed(readings, batch),
            Some(pipeline) => pipeline.receive(readings, batch, &mut self.bench, context),
            None if route.message.retained => return,
            None => Err(Rejection::faulty(
                Loss::NoModel,
                Cause::NoModel,
                "not watched: it has no model file".into(),
            )),
        };
        if matches!(outcome, Err(Rejection::Harmless(Loss::Irrelevant)))
            && !self.fleet.devices[index].pulse.has_spoken
        {
            let why = self.lacks(route.monitor, readings, batch);
            self.fleet.devices[index].pulse.complaint =
                why.map(|why| Box::new(Finding::data(Cause::Unreadable, why, Vec::new())));
        }
        self.conclude(index, outcome, route.vouches, now, out);
    }

    /// Notes what became of a device's message.
    fn conclude(
        &mut self,
        index: usize,
        outcome: Result<Micros, Rejection>,
        vouches: bool,
        now: Now,
        out: &mut dyn Output,
    ) {
        let context = &mut Context { shared: &mut self.shared, out, now };
        let device = &mut self.fleet.devices[index];
        match outcome {
            Ok(covered) => {
                let was_vouched_for = device.pulse.vouched_for;
                device.pulse.vouched_for = vouches
                    && device
                        .monitor
                        .is_some_and(|monitor| self.plan.monitors[monitor].stale_after.is_none());
                let Some(pipeline) = &mut device.pipeline else { return };
                let was_unexpected = device.pulse.hearing == Hearing::Unexpected;
                let returned = if std::mem::take(&mut pipeline.judge.has_new_row) {
                    device.pulse.beat(now.steady, covered)
                } else {
                    device.pulse.murmur(now.steady);
                    false
                };
                if returned {
                    let judge = &pipeline.judge;
                    context.settle(
                        &device.name,
                        Kind::Data,
                        judge.time.unwrap_or(now.wall),
                        judge.quality.finding(&judge.profile),
                    );
                }
                let deadline =
                    if returned || was_unexpected || was_vouched_for != device.pulse.vouched_for {
                        Some(now.steady)
                    } else {
                        pipeline.deadline()
                    };
                self.next_sweep = self.next_sweep.min(deadline.unwrap_or(self.next_sweep));
            }
            Err(Rejection::Harmless(loss)) => {
                if loss == Loss::TooFrequent {
                    device.pulse.murmur(now.steady);
                }
                context.lose(loss, format_args!("{}", device.name));
            }
            Err(Rejection::Faulty(loss, finding)) => {
                context.lose(loss, format_args!("{}: {}", device.name, finding.message));
                if device.pulse.vouched_for {
                    (device.pulse.heard, self.next_sweep) =
                        (now.steady, self.next_sweep.min(now.steady));
                }
                if device.pulse.falter(finding) && device.pulse.hearing != Hearing::InCrowd {
                    let monitor = device.monitor;
                    // A gateway that starts sending junk does so for all its devices at once.
                    let falters = |other: &usize| {
                        let Device { monitor: own, pulse, .. } = &self.fleet.devices[*other];
                        *other != index
                            && *own == monitor
                            && pulse.hearing == Hearing::Listening
                            && pulse.faulty_messages >= FAULTY_MESSAGES / 2
                    };
                    let others: Vec<usize> =
                        (0..self.fleet.devices.len()).filter(falters).collect();
                    self.report_silence(&[index], &others, "send nothing usable", now, out);
                }
            }
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Route<'a> {
    pub monitor: usize,
    /// Whether the format announces deaths.
    vouches: bool,
    pub message: Message<'a>,
}
