//! The alarm states of ISA-18.2.

use super::{Change, State};
use crate::{detect::Severity, time::Time};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Lifecycle {
    #[default]
    Normal,
    Unacknowledged(Severity),
    Acknowledged(Severity),
    /// Over, but nobody has seen it yet.
    Returned,
    /// Anything up to `covers` stays quiet until `until`, except an alarm with news.
    Shelved {
        active: Option<Severity>,
        covers: Severity,
        until: Time,
    },
    /// Everything stays quiet until `until`.
    InMaintenance {
        active: Option<Severity>,
        until: Time,
    },
}

#[derive(Clone, Copy, Debug)]
pub enum Input {
    /// Active at this severity. `news` asks for attention even if the severity is no higher.
    Raise {
        severity: Severity,
        news: bool,
    },
    Clear,
    Acknowledge,
    Shelve {
        covers: Severity,
        until: Time,
    },
    Maintain {
        until: Time,
    },
    Unshelve,
}

impl Lifecycle {
    pub fn active(self) -> Option<Severity> {
        match self {
            Self::Unacknowledged(severity) | Self::Acknowledged(severity) => Some(severity),
            Self::Shelved { active, .. } | Self::InMaintenance { active, .. } => active,
            Self::Normal | Self::Returned => None,
        }
    }

    pub fn state(self) -> State {
        match self {
            Self::Normal => State::Normal,
            Self::Unacknowledged(_) => State::Unacknowledged,
            Self::Acknowledged(_) => State::Acknowledged,
            Self::Returned => State::Returned,
            Self::Shelved { .. } | Self::InMaintenance { .. } => State::Shelved,
        }
    }

    fn on_the_shelf(mut self, severity: Option<Severity>) -> Self {
        if let Self::Shelved { active, .. } | Self::InMaintenance { active, .. } = &mut self {
            *active = severity;
        }
        self
    }

    /// The next state and the name of the change, or nothing if `input` changes nothing.
    pub fn next(self, input: Input) -> Option<(Self, Change)> {
        use Lifecycle::{Acknowledged, InMaintenance, Normal, Returned, Shelved, Unacknowledged};
        Some(match (self, input) {
            (Normal | Returned, Input::Raise { severity, .. }) => {
                (Unacknowledged(severity), Change::Raised)
            }
            (
                Unacknowledged(old) | Acknowledged(old) | Shelved { covers: old, .. },
                Input::Raise { severity, .. },
            ) if severity > old => (Unacknowledged(severity), Change::Escalated),
            (Unacknowledged(old) | Acknowledged(old), Input::Raise { news: true, .. }) => {
                (Unacknowledged(old), Change::Updated)
            }
            (Unacknowledged(_) | Acknowledged(_), Input::Raise { news: false, .. }) => return None,
            (Shelved { active, .. }, Input::Raise { severity: Severity::Alarm, news: true }) => {
                let change = match active {
                    None => Change::Raised,
                    Some(Severity::Warning) => Change::Escalated,
                    Some(Severity::Alarm) => Change::Updated,
                };
                (Unacknowledged(Severity::Alarm), change)
            }
            (
                Shelved { active, .. } | InMaintenance { active, .. },
                Input::Raise { severity, news },
            ) => {
                let change = match active {
                    None => Change::Raised,
                    Some(old) if severity > old => Change::Escalated,
                    Some(_) if news => Change::Updated,
                    Some(_) => return None,
                };
                (self.on_the_shelf(active.max(Some(severity))), change)
            }

            (Unacknowledged(_), Input::Clear) => (Returned, Change::Cleared),
            (Acknowledged(_), Input::Clear) => (Normal, Change::Cleared),
            (Shelved { active, .. } | InMaintenance { active, .. }, Input::Clear) => {
                active.map(|_| (self.on_the_shelf(None), Change::Cleared))?
            }
            (Normal | Returned, Input::Clear) => return None,

            (Unacknowledged(severity), Input::Acknowledge) => {
                (Acknowledged(severity), Change::Acknowledged)
            }
            (Returned, Input::Acknowledge) => (Normal, Change::Acknowledged),
            (
                Normal | Acknowledged(_) | Shelved { .. } | InMaintenance { .. },
                Input::Acknowledge,
            ) => return None,

            (_, Input::Shelve { covers, until }) => {
                (Shelved { active: self.active(), covers, until }, Change::Shelved)
            }

            (_, Input::Maintain { until }) => {
                (InMaintenance { active: self.active(), until }, Change::Shelved)
            }

            (Shelved { active, .. } | InMaintenance { active, .. }, Input::Unshelve) => {
                (active.map_or(Normal, Unacknowledged), Change::Unshelved)
            }
            (Normal | Unacknowledged(_) | Acknowledged(_) | Returned, Input::Unshelve) => {
                return None;
            }
        })
    }
}
