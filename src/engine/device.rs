//! One machine: its monitor, whether it is heard, and the way that its readings take.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{
    Loss, Monitor, Profile,
    context::Context,
    coverage::{Coverage, State},
    judge::Judge,
    pipeline::{Pipeline, Receipt, Rejection},
};
use crate::{
    alarm::{Cause, Finding, Kind},
    detect::Memory,
    rows::operation::Phase,
    time::{MINUTE, Micros, SECOND},
};

/// How long a device that no monitor claims may stay quiet.
const ORPHAN_STALE: Micros = 10 * MINUTE;

/// What is kept of a device across a restart.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Remembered {
    pub monitor: String,
    /// None of its messages was of use.
    #[serde(default)]
    pub is_junk: bool,
    /// The pause between its bursts.
    pub pace: Micros,
    /// Of the model file that `averages` belong to.
    pub fingerprint: u64,
    /// For each mode.
    pub averages: Vec<Option<Memory>>,
}

pub struct Device {
    pub name: Arc<str>,
    pub monitor: Option<usize>,
    /// Whether it has spoken to that monitor since the configuration was loaded.
    pub claimed: bool,
    /// Whether the configuration names it, or it has a model of its own.
    pub is_configured: bool,
    /// Whether the store has it, and then whether as one that has spoken.
    pub stored: Option<bool>,
    pub coverage: Coverage,
    /// Absent without a monitor or a model.
    pub pipeline: Option<Pipeline>,
}

impl Device {
    pub fn profile(&self) -> Option<&Profile> {
        self.pipeline.as_ref().map(|pipeline| &*pipeline.judge.profile)
    }

    pub fn sources(&self) -> Vec<String> {
        self.profile().map(|profile| profile.inputs.sources()).unwrap_or_default()
    }

    /// Puts it under the monitor at `index`, or under none, keeping what can be kept.
    pub fn attach(&mut self, monitor: Option<(usize, &Monitor)>, context: &mut Context<'_>) {
        self.monitor = monitor.map(|(index, _)| index);
        let judge = monitor.and_then(|(_, monitor)| {
            let profile = monitor.profile(&self.name)?.clone();
            Some(Judge::new(self.name.clone(), profile, monitor.scores_every, &context.shared.book))
        });
        self.pipeline = match (self.pipeline.take(), judge) {
            (Some(pipeline), Some(judge)) => Some(pipeline.replace_judge(judge, context)),
            (_, judge) => judge.map(Pipeline::new),
        };
    }

    pub fn remembered(&self, monitors: &[Monitor]) -> Option<Remembered> {
        let judge = self.pipeline.as_ref().map(|pipeline| &pipeline.judge);
        Some(Remembered {
            monitor: monitors[self.monitor?].key.clone(),
            is_junk: !self.coverage.has_spoken,
            pace: self.coverage.pace,
            fingerprint: judge.map_or(0, |judge| judge.profile.fingerprint),
            averages: judge.map(|judge| judge.condition.memories()).unwrap_or_default(),
        })
    }

    /// The steady time at which it counts as silent, unless a node vouches for it.
    pub fn deadline(&self, monitors: &[Monitor]) -> Micros {
        let Some(monitor) = self.monitor.map(|monitor| &monitors[monitor]) else {
            return self.coverage.heard() + ORPHAN_STALE;
        };
        let usual = || monitor.stale_after(self.profile()).max(self.coverage.patience());
        let row_takes = self.profile().map_or(0, |it| it.timing.gap.0 + it.timing.wait.0);
        self.coverage.deadline(monitor.stale_after.unwrap_or_else(usual), row_takes)
    }

    /// Notes what became of a message, which `node` vouches for. Gives whether it has now sent
    /// too much that is faulty.
    pub fn note(&mut self, receipt: Receipt, node: Option<u64>, context: &mut Context<'_>) -> bool {
        let (steady, before) =
            (context.now.steady, (self.coverage.state(), self.coverage.patience()));
        self.coverage.last_message = steady;
        let mut fails = false;
        match receipt {
            Ok(covered) => {
                self.note_usable(covered, false, context);
                self.coverage.vouch(node, steady);
            }
            Err(Rejection::Harmless(loss)) => {
                if loss != Loss::Irrelevant {
                    self.note_usable(0, loss == Loss::Duplicate, context);
                }
                context.lose(loss, format_args!("{}", self.name));
            }
            Err(Rejection::Faulty(loss, finding)) => {
                context.lose(loss, format_args!("{}: {}", self.name, finding.message));
                fails = self.coverage.note_fault(finding, steady);
            }
        }
        // Its deadline may have come forward.
        if before.0 != self.coverage.state() || before.1 > self.coverage.patience() + SECOND {
            context.wake_at(steady);
        }
        fails
    }

    fn note_usable(&mut self, covered: Micros, is_repeat: bool, context: &mut Context<'_>) {
        let Some(Pipeline { judge, .. }) = &mut self.pipeline else { return };
        // Where nothing need change, the same again is a heartbeat.
        let is_heartbeat = is_repeat && judge.phase == Phase::Stopped;
        if !std::mem::take(&mut judge.has_new_row) && !is_heartbeat {
            self.coverage.note_message(context.now.steady);
        } else if self.coverage.note_rows(context.now.steady, covered) {
            let finding = judge.quality.finding(&judge.profile);
            context.settle(&self.name, Kind::Data, judge.time.unwrap_or(context.now.wall), finding);
        }
        context.wake_at(self.pipeline.as_ref().and_then(Pipeline::deadline).unwrap_or(Micros::MAX));
    }

    /// Its held values no longer stand for the machine, and nobody vouches for it.
    pub fn break_off(&mut self, context: &mut Context<'_>) {
        if let Some(pipeline) = &mut self.pipeline {
            pipeline.interrupt(context);
            pipeline.judge.has_new_row = false;
        }
        self.coverage.vouch(None, context.now.steady);
    }

    /// Stops waiting for it. Unless it is `in_group`, it gets an alarm of its own.
    pub fn give_up(&mut self, in_group: bool, context: &mut Context<'_>) {
        let finding = match self.monitor {
            Some(_) => self.coverage.finding(self.sources(), context.now.steady),
            None => {
                let message =
                    "no monitor hears it any more; if it is gone for good, `offkilter forget` it";
                Finding::data(Cause::Silent, message.into(), Vec::new())
            }
        };
        self.break_off(context);
        self.coverage.give_up(in_group);
        if !in_group {
            context.settle(&self.name, Kind::Data, context.now.wall, Some(finding));
        }
    }

    pub fn is_in_group(&self) -> bool {
        self.coverage.state() == State::InGroup
    }
}
