//! On- and off-delays, which turn a flickering statistic into one episode.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Warning,
    Alarm,
}

/// In samples.
#[derive(Clone, Copy, Debug)]
pub(super) struct Delays {
    pub warning: u32,
    pub alarm: u32,
    pub off: u32,
}

/// What one row says. It may be neither over a limit nor normal.
pub(super) struct Evidence {
    pub warning: bool,
    pub alarm: bool,
    pub normal: bool,
}

/// A severity only rises until it clears, so one fault is at most three events.
#[derive(Default)]
pub(super) struct Latch {
    pub standing: Option<Severity>,
    warning_run: u32,
    alarm_run: u32,
    normal_run: u32,
}

impl Latch {
    pub fn holding(standing: Option<Severity>) -> Self {
        Self { standing, ..Self::default() }
    }

    pub fn update(&mut self, evidence: Evidence, delays: Delays) {
        let lasts = |run: &mut u32, holds: bool, delay: u32| {
            *run = if holds { run.saturating_add(1) } else { 0 };
            holds && *run >= delay
        };
        if lasts(&mut self.warning_run, evidence.warning, delays.warning) {
            self.standing = self.standing.max(Some(Severity::Warning));
        }
        if lasts(&mut self.alarm_run, evidence.alarm, delays.alarm) {
            self.standing = Some(Severity::Alarm);
        }
        if lasts(&mut self.normal_run, evidence.normal, delays.off) {
            self.standing = None;
        }
    }
}
