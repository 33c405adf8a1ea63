//! A device that has no model yet: what its messages hold, and how much of it has been seen.

use std::sync::Arc;

use super::{Course, Profile, Tuning, context::Context, remembered::Progress, scorer::Scorer};
use crate::{
    decode::{Batch, Reading, Source},
    limits,
    rows::{discovery::Discovery, frame::Timing},
    time::{MINUTE, Micros, Time},
};

/// Of each channel, which show its pace. The rows begin after them.
const DISCOVERY_READINGS: usize = 16;
/// Channels that seldom report may hold the rows up for this part of the learning.
const DISCOVERY_PART: i64 = 20;
/// A longer gap than this part of the learning does not count towards it, and so much more is
/// learned before data that was unfit is tried again.
const PART: i64 = 4;
/// Until a second message shows the pace, it is taken for this.
const UNKNOWN_PACE: Micros = 15 * MINUTE;

pub struct Learning {
    pub progress: Progress,
    discovery: Discovery,
    /// The channels of the rows that are being made.
    width: usize,
    last_row: Option<Time>,
    is_training: bool,
}

impl Learning {
    pub fn new(progress: Progress) -> Self {
        let discovery = Discovery::new(DISCOVERY_READINGS);
        Self { progress, discovery, width: 0, last_row: None, is_training: false }
    }

    pub fn discovery(&self) -> &Discovery {
        &self.discovery
    }

    /// Gives what is to make the rows from now on, if that changes with this message.
    pub fn hear(
        &mut self,
        message: (&[Reading], &Batch),
        (source, arrival): (&Source, Time),
        (course, tuning): (&Course, &Tuning),
    ) -> Result<Option<Arc<Profile>>, String> {
        let discovery = &mut self.discovery;
        discovery.take(message, arrival, source, &course.rows)?;
        let is_ready = self.width > 0
            || discovery.has_enough()
            || discovery.span() > course.length / DISCOVERY_PART;
        if !is_ready || discovery.awaits_strokes() || discovery.channels.len() == self.width {
            return Ok(None);
        }
        let timing = tuning.timing(course.rows.timing(discovery.timing(&course.rows), true)?);
        let (channels, mode) = discovery.names(&course.rows);
        let profile = Profile::of_rows((channels, &discovery.waveforms), timing, mode)?
            .with_bounds(tuning)?;
        self.width = discovery.channels.len();
        Ok(Some(Arc::new(profile)))
    }

    /// The step that counts as a gap, before there are rows.
    pub fn gap(&self) -> Micros {
        let steps =
            (self.discovery.readings() / self.discovery.channels.len().max(1)).saturating_sub(1);
        let pace = self.discovery.span().checked_div(steps as i64).unwrap_or(UNKNOWN_PACE);
        Timing::every(pace).gap.0
    }

    /// Notes the scorer's new rows, and asks for the training once there are enough.
    pub fn advance(&mut self, scorer: &mut Scorer, course: &Course, context: &mut Context<'_>) {
        let Some(time) = scorer.time else { return };
        let (progress, step) =
            (&mut self.progress, time - self.last_row.replace(time).unwrap_or(time));
        progress.covered += if (0..=course.length / PART).contains(&step) { step } else { 0 };
        let since = *progress.since.insert(progress.since.map_or(time, |since| since.min(time)));
        let values = context.shared.learning_values.min(limits::LEARNED_VALUES);
        let rows = (values / scorer.profile.inputs.names.len().max(1)).min(limits::LEARNED_ROWS);
        scorer.keeper.learning_share =
            rows.max(1) as f64 * scorer.profile.timing.period.0 as f64 / course.length as f64;
        if progress.covered >= course.length + progress.more && !self.is_training {
            self.is_training = true;
            context.out.learned(&scorer.name, since, &course.options);
        }
    }

    /// Goes on after a training that failed. Gives for how long.
    pub fn go_on(&mut self, course: &Course) -> Micros {
        self.progress.more = self.progress.covered - course.length + course.length / PART;
        self.is_training = false;
        course.length / PART
    }

    /// From 0 to 1.
    pub fn share(&self, course: &Course) -> f64 {
        (self.progress.covered as f64 / (course.length + self.progress.more) as f64).min(1.0)
    }
}
