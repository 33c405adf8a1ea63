//! Whether a machine is running, and in which mode. Training and watching ask the same gate.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::{
    decode::scalar,
    names::{figure, stable_hash},
    time::{Length, Micros, Time},
};

/// Such as `rpm > 100`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct RunCondition {
    pub channel: String,
    comparison: usize,
    threshold: f64,
}

type Comparison = (&'static str, fn(&f64, &f64) -> bool);
const COMPARISONS: [Comparison; 7] = [
    (">=", f64::ge),
    ("<=", f64::le),
    ("!=", f64::ne),
    ("==", f64::eq),
    (">", f64::gt),
    ("<", f64::lt),
    ("=", f64::eq),
];

impl RunCondition {
    pub fn holds(&self, value: f64) -> bool {
        COMPARISONS[self.comparison].1(&value, &self.threshold)
    }
}

impl FromStr for RunCondition {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parsed = COMPARISONS.iter().enumerate().find_map(|(comparison, (sign, _))| {
            let (channel, threshold) = text.rsplit_once(sign)?;
            let threshold = scalar::number(threshold).filter(|threshold| !threshold.is_nan())?;
            Some(Self { channel: channel.trim().into(), comparison, threshold })
        });
        parsed.filter(|parsed| !parsed.channel.is_empty()).ok_or_else(|| {
            "a run condition is a channel, one of > >= < <= == !=, and a number, as in \"rpm > 100\"".into()
        })
    }
}

impl TryFrom<String> for RunCondition {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<RunCondition> for String {
    fn from(condition: RunCondition) -> Self {
        condition.to_string()
    }
}

impl fmt::Display for RunCondition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {}", self.channel, COMPARISONS[self.comparison].0, self.threshold)
    }
}

/// The channel whose value picks the model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ModeChannel {
    pub channel: String,
    /// If given, the modes are the ranges between these values.
    pub edges: Vec<f64>,
}

impl ModeChannel {
    fn mode(&self, value: f64) -> f64 {
        if self.edges.is_empty() {
            value
        } else {
            self.edges.partition_point(|edge| *edge <= value) as f64
        }
    }

    /// Words for a mode that is a number or a range.
    pub fn describe(&self, mode: f64) -> String {
        let edge = |index: usize| self.edges.get(index).map(|edge| figure(*edge, 6));
        match (edge((mode as usize).wrapping_sub(1)), edge(mode as usize)) {
            (Some(low), Some(high)) => format!("{low} to {high}"),
            (Some(low), None) => format!("{low} or more"),
            (None, Some(high)) => format!("below {high}"),
            (None, None) => mode.to_string(),
        }
    }
}

/// The number that stands for a mode's name among a frame's values.
pub fn mode_code(name: &str) -> f64 {
    ((stable_hash(name.trim().to_lowercase().as_bytes()) >> 12) | (1 << 52)) as f64
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Operation {
    pub run_when: Option<RunCondition>,
    /// How long to wait after a start or a change of mode.
    pub settle: Length,
    pub mode: Option<ModeChannel>,
}

impl Operation {
    pub fn channels(&self) -> impl Iterator<Item = &str> {
        let run = self.run_when.as_ref().map(|condition| condition.channel.as_str());
        run.into_iter().chain(self.mode.as_ref().map(|mode| mode.channel.as_str()))
    }

    /// The places of the run and mode channels, given a way to find a channel.
    pub fn slots(&self, find: impl Fn(&str) -> Option<usize>) -> Slots {
        Slots {
            run: self.run_when.as_ref().and_then(|condition| find(&condition.channel)),
            mode: self.mode.as_ref().and_then(|mode| find(&mode.channel)),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Slots {
    pub run: Option<usize>,
    pub mode: Option<usize>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Phase {
    /// The run or mode channel has not had a value yet.
    #[default]
    Unknown,
    Stopped,
    Settling,
    /// In this mode; 0 if there are none.
    Running(f64),
}

#[derive(Debug, Default)]
pub struct Gate {
    /// Both hold their last value while their channel has none.
    running: Option<bool>,
    mode: Option<f64>,
    changed: Option<Time>,
    last: Option<Time>,
}

impl Gate {
    pub fn step(
        &mut self,
        operation: &Operation,
        slots: Slots,
        gap: Micros,
        time: Time,
        values: &[f64],
    ) -> Phase {
        let value =
            |slot: Option<usize>| slot.map(|slot| values[slot]).filter(|value| !value.is_nan());
        let running = match &operation.run_when {
            Some(when) => value(slots.run).map(|value| when.holds(value)),
            None => Some(true),
        };
        let mode = operation
            .mode
            .as_ref()
            .map_or(Some(0.0), |mode| value(slots.mode).map(|value| mode.mode(value)));
        let (running, mode) = (running.or(self.running), mode.or(self.mode));
        // A machine that was not seen for a while may have been switched off with its sensors.
        let was_away =
            self.last.replace(time).is_none_or(|last| time - last > gap.max(operation.settle.0));
        if was_away || running != self.running || mode != self.mode {
            self.changed = Some(time);
        }
        (self.running, self.mode) = (running, mode);
        self.changed =
            self.changed.filter(|changed| (0..operation.settle.0).contains(&(time - *changed)));
        match (running, mode) {
            (Some(false), _) => Phase::Stopped,
            (None, _) | (_, None) => Phase::Unknown,
            _ if self.changed.is_some() => Phase::Settling,
            (_, Some(mode)) => Phase::Running(mode),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Phase::*, *};
    use crate::time::SECOND;

    #[test]
    fn a_start_and_a_change_of_mode_both_settle() {
        let operation = Operation {
            run_when: Some("rpm > 100".parse().unwrap()),
            settle: Length(2 * SECOND),
            mode: Some(ModeChannel { channel: "rpm".into(), edges: vec![1000.0] }),
        };
        let (slots, mut gate) = (operation.slots(|_| Some(0)), Gate::default());
        let speeds = [f64::NAN, 500.0, 0.0, 500.0, 500.0, 500.0, f64::NAN, 1500.0, 1500.0, 1500.0];
        let phases: Vec<_> = (0..)
            .zip(speeds)
            .map(|(second, rpm)| {
                gate.step(&operation, slots, 5 * SECOND, Time(second * SECOND), &[rpm])
            })
            .collect();
        let (slow, fast) = (Running(0.0), Running(1.0));
        let after_an_hour =
            gate.step(&operation, slots, 5 * SECOND, Time(3600 * SECOND), &[1500.0]);
        assert_eq!(after_an_hour, Settling);
        assert_eq!(
            phases,
            [Unknown, Settling, Stopped, Settling, Settling, slow, slow, Settling, Settling, fast]
        );
    }

    #[test]
    fn conditions_are_read_as_typed() {
        let shown = ["motor rpm>=1e2", "running = true"]
            .map(|text| text.parse::<RunCondition>().unwrap().to_string());
        assert_eq!(shown, ["motor rpm >= 100", "running = 1"]);
        assert!("rpm".parse::<RunCondition>().is_err() && "> 5".parse::<RunCondition>().is_err());
    }
}
