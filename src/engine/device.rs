//! One machine: its monitor, whether it is heard, and the way that its readings take.

use std::sync::Arc;

use super::{
    Loss, Monitor, Profile, Remembered,
    context::Context,
    coverage::{Coverage, State},
    learning::Learning,
    pipeline::{Pipeline, Receipt, Rejection},
    scorer::Scorer,
};
use crate::{
    alarm::{Cause, Finding, Kind},
    decode::{Batch, Reading, Source},
    maths::cache::prefetch,
    rows::{frame::Cell, operation::Phase},
    time::{MINUTE, Micros, SECOND, Time},
};

/// How long a device that no monitor claims may stay quiet.
const ORPHAN_STALE: Micros = 10 * MINUTE;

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
    pub learning: Option<Box<Learning>>,
}

impl Device {
    pub fn profile(&self) -> Option<&Profile> {
        self.pipeline.as_ref().map(|pipeline| &*pipeline.scorer.profile)
    }

    /// Has what it points to brought into the cache.
    #[inline(always)]
    pub fn prefetch_parts(&self) {
        prefetch(self.name.as_bytes());
        if let Some(pipeline) = &self.pipeline {
            pipeline.prefetch();
        }
    }

    /// The same for what its tracker points to.
    #[inline(always)]
    pub fn prefetch_tracker(&mut self) {
        if let Some(pipeline) = &mut self.pipeline {
            pipeline.scorer.prefetch_tracker();
        }
    }

    pub fn sources(&self) -> Vec<String> {
        self.profile().map(|profile| profile.inputs.sources()).unwrap_or_default()
    }

    /// Puts it under the monitor at `index`, or under none, keeping what can be kept.
    pub fn attach(&mut self, monitor: Option<(usize, &Monitor)>, context: &mut Context<'_>) {
        self.monitor = monitor.map(|(index, _)| index);
        let own = context.shared.own_models.get(&*self.name);
        let profile = monitor.and_then(|(_, monitor)| monitor.in_force(&self.name, own));
        let learns = profile.is_none() && monitor.is_some_and(|it| it.1.course.is_some());
        // A new configuration may have other ideas of its rows, so they are found anew.
        let progress = self.learning.take().map(|learning| learning.progress);
        self.learning = learns.then(|| Box::new(Learning::new(progress.unwrap_or_default())));
        self.score_by(profile.zip(monitor.map(|it| it.1)), context);
    }

    fn score_by(&mut self, profile: Option<(Arc<Profile>, &Monitor)>, context: &mut Context<'_>) {
        let scorer = profile.map(|(profile, monitor)| {
            Scorer::new(
                self.name.clone(),
                profile,
                monitor.scores_every,
                &context.shared.alarm_table,
            )
        });
        self.pipeline = match (self.pipeline.take(), scorer) {
            (Some(pipeline), Some(scorer)) => Some(pipeline.replace_scorer(scorer, context)),
            (_, scorer) => scorer.map(Pipeline::new),
        };
    }

    /// Looks for new channels in a message, if it is learning.
    pub fn discover(
        &mut self,
        message: (&[Reading], &Batch),
        (monitor, source): (&Monitor, &Source),
        context: &mut Context<'_>,
    ) -> Result<(), String> {
        let Some((learning, course)) = self.learning.as_mut().zip(monitor.course.as_ref()) else {
            return Ok(());
        };
        let heard =
            learning.hear(message, (source, context.now.wall), (course, &monitor.tuning))?;
        if let Some(profile) = heard {
            let cell = |(name, value)| {
                Some(Cell { time: Time::default(), slot: profile.inputs.slot(name)? as u32, value })
            };
            let held: Vec<_> = learning.discovery().held().filter_map(cell).collect();
            self.score_by(Some((profile, monitor)), context);
            self.pipeline.iter_mut().for_each(|pipeline| pipeline.hold(held.iter().copied()));
        }
        let scorer = self.pipeline.as_mut().map(|pipeline| &mut pipeline.scorer);
        let is_paused = context.shared.alarm_table.is_in_maintenance(&self.name);
        match self.learning.as_mut().zip(scorer) {
            Some((_, scorer)) if is_paused => scorer.keeper.learning_share = 0.0,
            Some((learning, scorer)) => learning.advance(scorer, course, context),
            None => {}
        }
        Ok(())
    }

    pub fn remembered(&self, monitors: &[Monitor]) -> Option<Remembered> {
        let scorer = self.pipeline.as_ref().map(|pipeline| &pipeline.scorer);
        Some(Remembered {
            monitor: monitors[self.monitor?].key.clone(),
            is_junk: !self.coverage.has_spoken,
            pace: self.coverage.pace,
            fingerprint: scorer.map_or(0, |scorer| scorer.profile.fingerprint),
            averages: scorer.map(|scorer| scorer.condition.memories()).unwrap_or_default(),
            learning: self.learning.as_ref().map(|learning| learning.progress),
        })
    }

    /// The step between its samples that is a gap.
    fn gap(&self) -> Option<Micros> {
        self.profile().map(|it| it.timing.gap.0).or_else(|| Some(self.learning.as_ref()?.gap()))
    }

    /// The steady time at which it counts as silent, unless a node vouches for it.
    pub fn deadline(&self, monitors: &[Monitor]) -> Micros {
        let Some(monitor) = self.monitor.map(|monitor| &monitors[monitor]) else {
            return self.coverage.heard() + ORPHAN_STALE;
        };
        let usual = || monitor.stale_after(self.gap()).max(self.coverage.patience());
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
        let Some(Pipeline { scorer, .. }) = &mut self.pipeline else {
            // It is learning, and its rows have not begun, so only its silence can be over.
            self.coverage.note_rows(context.now.steady, covered);
            let standing =
                context.shared.alarm_table.active(&self.name, Kind::Data).and_then(|it| it.cause);
            if matches!(standing, Some(Cause::Silent | Cause::NeverSpoke | Cause::Dead)) {
                context.set_alarm(&self.name, Kind::Data, context.now.wall, None);
            }
            return context.wake_at(context.now.steady);
        };
        // Where nothing need change, the same again is a heartbeat.
        let is_heartbeat = is_repeat && scorer.phase == Phase::Stopped;
        if !std::mem::take(&mut scorer.has_new_row) && !is_heartbeat {
            self.coverage.note_message(context.now.steady);
        } else if self.coverage.note_rows(context.now.steady, covered) {
            let finding = scorer.quality.finding(&scorer.profile);
            context.set_alarm(
                &self.name,
                Kind::Data,
                scorer.time.unwrap_or(context.now.wall),
                finding,
            );
        }
        context.wake_at(self.pipeline.as_ref().and_then(Pipeline::deadline).unwrap_or(Micros::MAX));
    }

    /// Its held values no longer stand for the machine, and nobody vouches for it.
    pub fn break_off(&mut self, context: &mut Context<'_>) {
        if let Some(pipeline) = &mut self.pipeline {
            pipeline.interrupt(context);
            pipeline.scorer.has_new_row = false;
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
            context.set_alarm(&self.name, Kind::Data, context.now.wall, Some(finding));
        }
    }

    pub fn is_in_group(&self) -> bool {
        self.coverage.state() == State::InGroup
    }
}
