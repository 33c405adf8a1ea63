//! The recent scores of each component, and the stamping-press rule that reads them.

use serde::{Deserialize, Serialize};

use crate::maths::cache::prefetch;

/// The stamping-press rule: a component's moving average has moved one way `run` times in a
/// row, and its moving deviation is below what it was `run` samples before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PressRule {
    /// Counted from 1.
    pub component: usize,
    pub window: usize,
    pub run: usize,
    pub direction: Direction,
}

impl Default for PressRule {
    fn default() -> Self {
        Self { component: 3, window: 5, run: 5, direction: Direction::Rising }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Direction {
    #[default]
    Rising,
    Falling,
    Either,
}

/// A component's latest score with its moving mean and deviation; NaN until known.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ComponentTrace {
    pub score: f64,
    pub mean: f64,
    pub deviation: f64,
}

pub(crate) struct ScoreHistory {
    /// A ring of rows of scores, NaN where there is none yet.
    scores: Box<[f32]>,
    components: usize,
    /// Where the newest row starts; older ones follow it.
    newest: usize,
    window: usize,
}

impl ScoreHistory {
    pub fn new(components: usize, rule: Option<PressRule>) -> Self {
        let window = rule.unwrap_or_default().window;
        let rows = window + rule.map_or(0, |rule| rule.run);
        Self { scores: vec![f32::NAN; rows * components].into(), components, newest: 0, window }
    }

    pub fn push(&mut self, scores: &[f32]) {
        let end = if self.newest == 0 { self.scores.len() } else { self.newest };
        self.newest = end - self.components;
        self.scores[self.newest..end].copy_from_slice(scores);
    }

    #[inline(always)]
    pub fn prefetch(&self) {
        prefetch(&self.scores);
    }

    pub fn clear(&mut self) {
        self.scores.fill(f32::NAN);
    }

    fn score(&self, component: usize, age: usize) -> f64 {
        self.scores[(self.newest + age * self.components + component) % self.scores.len()].into()
    }

    fn trace(&self, component: usize, age: usize) -> ComponentTrace {
        let scores = || (age..age + self.window).map(|age| self.score(component, age));
        let mean = scores().sum::<f64>() / self.window as f64;
        let squares: f64 = scores().map(|score| (score - mean).powi(2)).sum();
        let deviation = (squares / (self.window - 1) as f64).sqrt();
        ComponentTrace { score: self.score(component, age), mean, deviation }
    }

    pub fn traces(&self) -> impl Iterator<Item = ComponentTrace> {
        (0..self.components).map(|component| self.trace(component, 0))
    }

    /// Whether the rule holds at the newest row; `None` until there are rows enough to tell.
    pub fn meets(&self, rule: &PressRule) -> Option<bool> {
        let component = rule.component - 1;
        if self.score(component, rule.run + rule.window - 1).is_nan() {
            return None;
        }
        // A moving mean rises when the score that enters it is above the one that leaves.
        let step = |age| self.score(component, age) - self.score(component, age + rule.window);
        let moves = |sign: f64| (0..rule.run).all(|age| sign * step(age) > 0.0);
        let moved = match rule.direction {
            Direction::Rising => moves(1.0),
            Direction::Falling => moves(-1.0),
            Direction::Either => moves(1.0) || moves(-1.0),
        };
        let deviation = |age| self.trace(component, age).deviation;
        Some(moved && deviation(0) < deviation(rule.run))
    }
}
