//! On- and off-delays, which turn flickering statistics into one episode.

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
    /// For what a single row says.
    pub instant: u32,
    /// For what has already been gathered over several rows.
    pub gathered: u32,
    pub off: u32,
}

/// What one row says. It may be neither over a limit nor normal.
#[derive(Default)]
pub(super) struct Evidence {
    /// T² or SPE is over its limit, or a channel is at twice its leeway. `None` neither counts
    /// nor breaks the run, so that the echoes of a few spikes cannot fill the on-delay.
    pub distant: Option<bool>,
    /// A channel is past its leeway.
    pub out_of_range: bool,
    pub burst: bool,
    pub trend: bool,
    pub normal: bool,
}

/// A severity only rises until it clears, so one fault is at most three events.
#[derive(Default)]
pub(super) struct Latch {
    pub standing: Option<Severity>,
    /// For how many rows each piece of evidence has held.
    runs: [u32; 5],
}

impl Latch {
    pub fn holding(standing: Option<Severity>) -> Self {
        Self { standing, ..Self::default() }
    }

    #[inline(always)]
    pub fn update(&mut self, evidence: Evidence, delays: Delays) {
        let rules = [
            (Some(evidence.normal), delays.off, None),
            (Some(evidence.trend), delays.gathered, Some(Severity::Warning)),
            (Some(evidence.out_of_range), delays.instant, Some(Severity::Warning)),
            (Some(evidence.burst), delays.gathered, Some(Severity::Alarm)),
            (evidence.distant, delays.instant, Some(Severity::Alarm)),
        ];
        for (run, (holds, delay, severity)) in self.runs.iter_mut().zip(rules) {
            let Some(holds) = holds else { continue };
            *run = if holds { run.saturating_add(1) } else { 0 };
            if holds && *run >= delay {
                self.standing = severity.and(self.standing.max(severity));
            }
        }
    }
}
