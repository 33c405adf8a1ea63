//! A device's `condition` alarm, as the sum of its modes' episodes and its fixed limits.

use super::{Mode, Profile, blame, bounds::Bounds};
use crate::{
    alarm::{Blamed, Finding, Record},
    detect::{Blame, Memory, Severity, Tracker},
    rows::channel::Diagnosis,
};

pub struct Condition {
    /// One for each mode, from its first use.
    pub trackers: Box<[Option<Tracker>]>,
    /// What each mode's tracker is to start from.
    saved: Vec<Option<Memory>>,
    /// What the standing alarm blames and no tracker has taken up. It keeps the alarm standing.
    inherited: Vec<Blamed>,
    pub bounds: Bounds,
    /// The names that the standing alarm has given.
    named: Vec<Diagnosis>,
    pub severity: Option<Severity>,
}

impl Condition {
    pub fn new(profile: &Profile, standing: Option<&Record>) -> Self {
        let blamed = standing.map(Record::blamed).unwrap_or_default();
        Self {
            trackers: profile.modes.iter().map(|_| None).collect(),
            saved: Vec::new(),
            bounds: Bounds::new(profile, &blamed),
            inherited: blamed.into_iter().filter(|blamed| !blamed.is_limit).collect(),
            named: standing.and_then(|record| record.event.diagnosis).into_iter().collect(),
            severity: standing.map(|record| record.event.severity),
        }
    }

    pub fn memories(&self) -> Vec<Option<Memory>> {
        let memory = |(mode, tracker): (usize, &Option<Tracker>)| {
            tracker.as_ref().map(Tracker::memory).or_else(|| self.saved.get(mode)?.clone())
        };
        self.trackers.iter().enumerate().map(memory).collect()
    }

    pub fn recall(&mut self, memories: Vec<Option<Memory>>) {
        self.saved = memories;
    }

    pub fn tracker(&self, index: usize) -> Option<&Tracker> {
        self.trackers[index].as_ref()
    }

    /// At its first use, a mode's tracker takes up its part of the standing alarm.
    pub fn tracker_mut(&mut self, index: usize, mode: &Mode) -> &mut Tracker {
        self.trackers[index].get_or_insert_with(|| {
            let mut tracker = Tracker::new(&mode.detector);
            if let Some(memory) = self.saved.get_mut(index).and_then(Option::take) {
                tracker.recall(&mode.detector, &memory);
            }
            let mut blames = Vec::new();
            self.inherited.retain(|blamed| claim(mode, blamed).map(|it| blames.push(it)).is_none());
            let standing = self.severity.filter(|_| !blames.is_empty());
            tracker.adopt(&mode.detector, standing.map(|severity| (severity, &blames[..])));
            tracker
        })
    }

    /// Whether this mode's tracker can name a fault that has not been named yet.
    pub fn has_new_name(&self, mode: &Mode, index: usize) -> bool {
        let name = self.tracker(index).and_then(|tracker| tracker.diagnose(&mode.detector));
        name.is_some_and(|name| !self.named.contains(&name))
    }

    /// Takes a call of this mode's tracker. An alarm is never stepped down to a warning.
    pub fn call(&mut self, profile: &Profile, index: usize) -> Option<Finding> {
        let (tracker, is_news) = (self.trackers[index].as_ref()?, self.severity.is_some());
        self.severity = self.severity.max(tracker.severity());
        let finding = blame::finding(profile, &profile.modes[index], tracker, self.severity?);
        self.named.extend(finding.diagnosis.filter(|name| !self.named.contains(name)));
        Some(Finding { is_news, blamed: self.blamed(profile), ..finding })
    }

    /// Takes the crossing of a fixed limit.
    pub fn cross(&mut self, profile: &Profile) -> Finding {
        let (sentences, contributors) = self.bounds.describe(profile);
        let is_news = self.severity.replace(Severity::Alarm).is_some();
        let finding = Finding::condition(Severity::Alarm, sentences.join("; "), contributors);
        Finding { is_news, blamed: self.blamed(profile), ..finding }
    }

    /// Whether the last episode has just ended.
    pub fn clears(&mut self) -> bool {
        let stands = |tracker: &Tracker| tracker.severity().is_some();
        let is_over = |_: &mut Severity| {
            self.inherited.is_empty()
                && !self.bounds.any_is_out()
                && !self.trackers.iter().flatten().any(stands)
        };
        self.severity.take_if(is_over).inspect(|_| self.named.clear()).is_some()
    }

    fn blamed(&self, profile: &Profile) -> Vec<Blamed> {
        let mut blamed = self.inherited.clone();
        for (tracker, mode) in self.trackers.iter().zip(&profile.modes) {
            blamed.extend(tracker.iter().flat_map(Tracker::blamed).map(|blame| Blamed {
                channel: mode.detector.model().channels()[blame.channel].name.clone(),
                mode: mode.name.clone(),
                state: blame.state,
                size: blame.size,
                is_limit: false,
            }));
        }
        blamed.extend(self.bounds.blamed(profile));
        blamed
    }
}

/// A blame is a mode's if it was raised there, or if the model then or now has no modes.
fn claim(mode: &Mode, blamed: &Blamed) -> Option<Blame> {
    let is_own = mode.name.as_ref().zip(blamed.mode.as_ref()).is_none_or(|(now, then)| now == then);
    let mut channels = mode.detector.model().channels().iter();
    let channel = channels.position(|it| it.name == blamed.channel).filter(|_| is_own)?;
    Some(Blame { channel, state: blamed.state, size: blamed.size })
}
