//! A fitted model: what healthy data looks like, and how far unseen healthy rows stray from that.

mod diagnostics;
pub(crate) mod v1;

use serde::{Deserialize, Serialize};

pub use diagnostics::{ChannelNote, Diagnostics, UnseenPoint};

use crate::chart::limit::Limits;
use crate::expect::Expectation;
use crate::expect::channel::Role;
use crate::rows::channel::Channel;

/// After deserialising one, call [`Model::validate`] before anything else.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Model {
    pub(crate) channels: Vec<Channel>,
    pub(crate) period_seconds: f64,
    pub(crate) textbook: bool,
    pub(crate) expectation: Expectation,
    pub(crate) limits: Limits,
    pub(crate) diagnostics: Diagnostics,
}

pub(crate) const MONTH_SECONDS: f64 = 30.0 * 86_400.0;

/// That a healthy row starts a false alarm, at this rate.
pub(crate) fn chance(false_alarms_per_month: f64, period_seconds: f64) -> f64 {
    (false_alarms_per_month * period_seconds / MONTH_SECONDS).clamp(1e-18, 0.1)
}

impl Model {
    /// What a sample must hold, in order.
    pub fn channels(&self) -> &[Channel] {
        &self.channels
    }

    /// Whether a channel only explains the others.
    pub fn is_context(&self, channel: usize) -> bool {
        self.expectation.channels[channel].role == Role::Context
    }

    pub fn lags(&self) -> usize {
        self.expectation.projection.lags()
    }

    pub fn period_seconds(&self) -> f64 {
        self.period_seconds
    }

    pub fn components(&self) -> usize {
        self.expectation.projection.components()
    }

    pub fn regimes(&self) -> usize {
        self.expectation.regimes.count()
    }

    pub fn is_textbook(&self) -> bool {
        self.textbook
    }

    /// The press rule's warnings in a healthy hour.
    pub fn press_rate(&self) -> Option<f64> {
        Some(self.diagnostics.press_warnings? * 3600.0 / self.period_seconds)
    }

    pub fn diagnostics(&self) -> &Diagnostics {
        &self.diagnostics
    }

    /// A channel's weight in a component (both from 0).
    pub fn loading(&self, component: usize, lag: usize, channel: usize) -> f64 {
        let loadings = self.expectation.projection.loadings.column(component);
        loadings[lag * self.channels.len() + channel].into()
    }

    /// What a rise of each channel does to a component's score (from 0), and whether that lasts. It
    /// does not for a component whose lags cancel: that one sees only the change from row to row.
    pub fn effects(&self, component: usize) -> (Vec<f64>, bool) {
        let (channels, lags) = (0..self.channels.len(), self.lags() + 1);
        let sum = |channel| (0..lags).map(|lag| self.loading(component, lag, channel)).sum::<f64>();
        let lasting: Vec<f64> = channels.clone().map(|it| sum(it) / (lags as f64).sqrt()).collect();
        let length = |effects: &[f64]| effects.iter().map(|it| it * it).sum::<f64>().sqrt();
        let lasts = length(&lasting) >= 0.5f64.sqrt();
        let effects = if lasts {
            lasting
        } else {
            channels.map(|it| self.loading(component, 0, it)).collect()
        };
        let whole = length(&effects).max(f64::MIN_POSITIVE);
        (effects.iter().map(|effect| effect / whole).collect(), lasts)
    }

    /// The channels that explain a component, strongest first: those with an effect above 0.3, or else the top few.
    pub fn leading_channels(&self, component: usize) -> Vec<(usize, f64)> {
        const STRONG: f64 = 0.3;
        const FEW: usize = 5;
        let mut leading: Vec<_> = self.effects(component).0.into_iter().enumerate().collect();
        leading.retain(|(_, loading)| *loading != 0.0);
        leading.sort_by(|a, b| b.1.abs().total_cmp(&a.1.abs()));
        let strong = leading.iter().filter(|(_, loading)| loading.abs() > STRONG).count();
        leading.truncate(if strong > 0 { strong } else { FEW });
        leading
    }

    /// Checks that the parts fit together, so that a damaged file cannot cause a panic later.
    pub fn validate(&self) -> Result<(), String> {
        let (width, expectation) = (self.channels.len(), &self.expectation);
        require(self.period_seconds.is_finite() && self.period_seconds > 0.0, "times")?;
        require(expectation.channels.len() == width, "channels")?;
        require(expectation.is_sound(), "expected values")?;
        require(self.limits.is_sound(expectation), "limits")
    }
}

fn require(holds: bool, part: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(format!("the model's {part} are damaged")) }
}
