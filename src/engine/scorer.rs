//! From one device's frames to scores and events.

use std::sync::Arc;

use super::{
    Mode, Profile, Sample, Scored, blame,
    condition::Condition,
    context::Context,
    keeper::Keeper,
    quality::{Quality, Unjudged},
};
use crate::{
    alarm::{AlarmTable, Kind},
    detect::{Score, Tracker},
    rows::{
        frame::{Frame, GAP_PERIODS, has_missing},
        operation::{Gate, Phase, mode_code},
    },
    time::{Micros, SECOND, Time},
};

const RUN_CHANNEL_STALE: Micros = 600 * SECOND;

pub struct Scorer {
    pub name: Arc<str>,
    pub profile: Arc<Profile>,
    pub scores_every: Micros,
    pub quality: Quality,
    pub condition: Condition,
    pub keeper: Keeper,
    pub phase: Phase,
    pub time: Option<Time>,
    pub score: Option<Score>,
    /// Set by every frame with a new time, for whoever watches that they keep coming.
    pub has_new_row: bool,
    /// The time of the first row since the run channel last reported, and the count of such rows.
    pub run_unreported: Option<(Time, u8)>,
    gate: Gate,
    /// The mode of the last frame, if it reached a tracker.
    current: Option<usize>,
    next_scores: Micros,
}

impl Scorer {
    pub fn new(
        name: Arc<str>,
        profile: Arc<Profile>,
        scores_every: Micros,
        alarm_table: &AlarmTable,
    ) -> Self {
        Self {
            quality: Quality::new(&profile, alarm_table.active(&name, Kind::Data)),
            condition: Condition::new(&profile, alarm_table.standing(&name)),
            keeper: Keeper::new(&name),
            name,
            profile,
            scores_every,
            phase: Phase::Unknown,
            time: None,
            score: None,
            has_new_row: false,
            run_unreported: None,
            gate: Gate::default(),
            current: None,
            next_scores: Micros::MIN,
        }
    }

    /// The mode and tracker of the last frame.
    pub fn tracking(&self) -> Option<(&Mode, &Tracker)> {
        let index = self.current?;
        Some((&self.profile.modes[index], self.condition.tracker(index)?))
    }

    /// Where that tracker is, without a look at it.
    #[inline(always)]
    pub fn last_tracker(&self) -> &[Option<Tracker>] {
        self.current.map_or(&[], |index| &self.condition.trackers[index..=index])
    }

    #[inline(always)]
    pub fn prefetch_tracker(&mut self) {
        if let Some(tracker) = self.current.and_then(|it| self.condition.trackers[it].as_mut()) {
            tracker.prefetch();
        }
    }

    /// `mode_text` is the last text on the mode channel.
    pub fn take(&mut self, frame: Frame<'_>, mode_text: &str, context: &mut Context<'_>) {
        context.out.row(&self.name, frame, mode_text);
        self.keeper.keep(&self.profile.format, frame, mode_text, context.out);
        if !self.profile.error_codes.finds_any(frame.values) {
            return self.score_frame(frame, mode_text, context);
        }
        let mut masked = std::mem::take(&mut context.shared.masked);
        frame.values.clone_into(&mut masked);
        self.profile.mask(&mut masked);
        self.score_frame(Frame { values: &masked, ..frame }, mode_text, context);
        context.shared.masked = masked;
    }

    fn score_frame(&mut self, frame: Frame<'_>, mode_text: &str, context: &mut Context<'_>) {
        self.has_new_row |= self.time != Some(frame.time);
        let step = self.time.replace(frame.time).map_or(0, |before| frame.time - before);
        context.shared.counts.gaps += u64::from(frame.after_gap);

        self.quality.observe(frame.values);
        let mode = self.mode_of(frame, mode_text);
        self.score = mode.and_then(|mode| self.track(mode, (frame, step), context));
        let is_running = matches!(self.phase, Phase::Running(_));
        if self.condition.bounds.update(&self.profile, frame.values, is_running) {
            self.keeper.note_call();
            let finding = self.condition.cross(&self.profile);
            context.set_alarm(&self.name, Kind::Condition, frame.time, Some(finding));
        } else if (self.score.is_some() || self.profile.modes.is_empty()) && self.condition.clears()
        {
            context.set_alarm(&self.name, Kind::Condition, frame.time, None);
        }
        let (before, quality) = (std::mem::replace(&mut self.current, mode), &mut self.quality);
        match self.phase {
            _ if self.score.is_some() => quality.count_judged(),
            Phase::Stopped => quality.count_stopped(),
            // An unknown mode is a fault of its own.
            Phase::Running(_) if mode.is_none() => {}
            _ if frame.after_gap => quality.count_unjudged(Some(Unjudged::AfterGap(step))),
            Phase::Settling => quality.count_unjudged(Some(Unjudged::Settling)),
            _ if mode != before => quality.count_unjudged(Some(Unjudged::ChangingMode)),
            _ => quality.count_unjudged(has_missing(frame.values).then_some(Unjudged::Incomplete)),
        }
        if std::mem::take(&mut self.quality.changed) {
            context.set_alarm(
                &self.name,
                Kind::Data,
                frame.time,
                self.quality.finding(&self.profile),
            );
        }
        self.report(frame.time, context);
    }

    /// Which of the profile's modes the machine is running in.
    fn mode_of(&mut self, frame: Frame<'_>, mode_text: &str) -> Option<usize> {
        let profile = &self.profile;
        self.phase = self.gate.step(
            &profile.operation,
            profile.gate_slots,
            profile.timing.gap.0,
            frame.time,
            frame.values,
        );
        // Nothing is scored while the machine stands, so nothing else would notice this sensor dying.
        let (since, rows) = self.run_unreported.get_or_insert((frame.time, 0));
        *rows = rows.saturating_add(1);
        let is_lost = self.phase == Phase::Stopped
            && !profile.timing.by_exception
            && i64::from(*rows) > GAP_PERIODS
            && frame.time - *since > RUN_CHANNEL_STALE;
        self.quality.set_lost_run_channel(profile.gate_slots.run.filter(|_| is_lost));
        let Phase::Running(value) = self.phase else { return None };
        let found = profile.modes.iter().position(|mode| mode.value == value);
        let unknown = profile
            .operation
            .mode
            .as_ref()
            .filter(|_| found.is_none() && !profile.modes.is_empty());
        self.quality.set_unknown_mode(unknown.map(|channel| match mode_code(mode_text) == value {
            true => mode_text.into(),
            false => channel.describe(value),
        }));
        found
    }

    fn track(
        &mut self,
        index: usize,
        (frame, step): (Frame<'_>, Micros),
        context: &mut Context<'_>,
    ) -> Option<Score> {
        let mode = &self.profile.modes[index];
        let tracker = self.condition.tracker_mut(index, mode);
        if self.current == Some(index) {
            let timing = self.profile.timing;
            let periods = if timing.irregular { 1.0 } else { step as f32 / timing.period.0 as f32 };
            tracker.pass(&mode.detector, periods, frame.after_gap);
        } else {
            tracker.gap();
        }
        if self.quality.is_outside_context() {
            tracker.adopt_excursion();
        }
        let shared = &mut *context.shared;
        let sample = match &mode.picks {
            Some(picks) => {
                shared.picked.clear();
                shared.picked.extend(picks.iter().map(|&slot| frame.values[slot]));
                &shared.picked
            }
            None => &frame.values[..mode.detector.model().channels().len()],
        };
        let score = tracker.step(&mode.detector, &mut shared.scratch, sample)?;
        self.quality.set_frozen(score.frozen, || {
            tracker.frozen(&mode.detector).into_iter().map(|it| mode.slot(it)).collect()
        });
        self.quality.set_outside_context(score.is_outside_context, || {
            blame::outside_context(mode, tracker)
        });
        if score.is_call || self.condition.has_new_name(mode, index) {
            self.keeper.note_call();
            let finding = self.condition.call(&self.profile, index);
            context.set_alarm(&self.name, Kind::Condition, frame.time, finding);
        }
        Some(score)
    }

    fn report(&mut self, time: Time, context: &mut Context<'_>) {
        let (steady, mut due) = (context.now.steady, false);
        match self.score {
            Some(_) => {
                context.shared.counts.scored += 1;
                due = steady >= self.next_scores || self.scores_every == 0;
                if due {
                    self.next_scores = steady + self.scores_every;
                }
            }
            None => context.shared.counts.unscored += 1,
        }
        let tracking = self
            .current
            .and_then(|at| Some((&self.profile.modes[at], self.condition.tracker(at)?)));
        let scored = self.score.zip(tracking).map(|(score, (mode, tracker))| Scored {
            score,
            mode,
            tracker,
            scratch: &context.shared.scratch,
            format: &self.profile.format,
            due,
        });
        scored.iter().for_each(|scored| self.keeper.note_score(time, scored, context.out));
        let severity = self.condition.severity;
        context.out.sample(&Sample { device: &self.name, time, scored, severity });
    }
}
