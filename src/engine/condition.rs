//! A device's `condition` alarm, as the sum of its modes' episodes.

use super::{Mode, Profile, blame};
use crate::{
    alarm::{Blamed, Finding},
    detect::{Blame, Memory, Severity, Tracker},
};

pub struct Condition {
    /// One for each mode, from its first use.
    trackers: Box<[Option<Tracker>]>,
    /// What each mode's tracker is to start from.
    saved: Vec<Option<Memory>>,
    /// What the standing alarm blames and no tracker has taken up. It keeps the alarm standing.
    inherited: Vec<Blamed>,
    pub severity: Option<Severity>,
}

impl Condition {
    pub fn new(modes: usize, standing: Option<(Severity, Vec<Blamed>)>) -> Self {
        let (severity, inherited) = standing.unzip();
        Self {
            trackers: (0..modes).map(|_| None).collect(),
            saved: Vec::new(),
            inherited: inherited.unwrap_or_default(),
            severity,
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

    /// Takes a call of this mode's tracker. An alarm is never stepped down to a warning.
    pub fn call(&mut self, profile: &Profile, index: usize) -> Option<Finding> {
        let (tracker, is_news) = (self.trackers[index].as_ref()?, self.severity.is_some());
        self.severity = self.severity.max(tracker.severity());
        let finding = blame::finding(profile, &profile.modes[index], tracker, self.severity?);
        Some(Finding { is_news, blamed: self.blamed(profile), ..finding })
    }

    /// Whether the last episode has just ended.
    pub fn clears(&mut self) -> bool {
        let stands = |tracker: &Tracker| tracker.severity().is_some();
        let is_over = |_: &mut Severity| {
            self.inherited.is_empty() && !self.trackers.iter().flatten().any(stands)
        };
        self.severity.take_if(is_over).is_some()
    }

    fn blamed(&self, profile: &Profile) -> Vec<Blamed> {
        let mut blamed = self.inherited.clone();
        for (tracker, mode) in self.trackers.iter().zip(&profile.modes) {
            blamed.extend(tracker.iter().flat_map(Tracker::blamed).map(|blame| Blamed {
                channel: mode.detector.model().channels()[blame.channel].name.clone(),
                mode: mode.name.clone(),
                state: blame.state,
                size: blame.size,
            }));
        }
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
