//! The dynamic PCA model: what healthy data looks like, and how far unseen healthy rows stray.

pub(crate) mod averages;
mod calibrate;
mod components;
mod diagnostics;
mod fit;
mod lags;
pub(crate) mod limits;
pub(crate) mod materiality;
pub(crate) mod matrix;
mod moments;
mod options;
mod outliers;
mod parallel;
mod pca;
pub(crate) mod profile;
pub(crate) mod projection;
mod quantile;
mod runs;
mod screen;
mod shared_load;
mod signals;
mod survey;
mod tails;
mod tally;

use serde::{Deserialize, Serialize};

pub use diagnostics::{ChannelNote, Diagnostics, UnseenPoint};
pub use fit::fit;
pub use options::{
    Components, FitError, FitOptions, Lags, MAX_CHANNELS, MAX_COLUMNS, MAX_LAGS, TrainingData,
};

use limits::Limits;
use materiality::Materiality;
use matrix::Matrix;
use profile::Profile;
use projection::Projection;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ChannelKind {
    Process,
    /// The level of a frequency band, in dB.
    Band,
    /// The RMS of a whole waveform.
    Overall,
    /// Another positive figure of a whole waveform, such as its peak or kurtosis.
    Summary,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Channel {
    pub name: String,
    pub kind: ChannelKind,
}

/// A fitted model. After deserialising one, call [`Model::validate`] before anything else.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Model {
    channels: Vec<Channel>,
    lags: usize,
    period_seconds: f64,
    /// One for each channel.
    pub(crate) profiles: Vec<Profile>,
    pub(crate) projection: Projection,
    /// The inverse covariance within one z-scored sample: what the other channels imply for each.
    pub(crate) relations: Matrix,
    pub(crate) limits: Limits,
    pub(crate) materiality: Materiality,
    diagnostics: Diagnostics,
}

impl Model {
    /// What a sample must hold, in order.
    pub fn channels(&self) -> &[Channel] {
        &self.channels
    }

    pub fn lags(&self) -> usize {
        self.lags
    }

    pub fn period_seconds(&self) -> f64 {
        self.period_seconds
    }

    pub fn components(&self) -> usize {
        self.projection.components()
    }

    pub fn is_textbook(&self) -> bool {
        matches!(self.limits, Limits::Textbook { .. })
    }

    pub fn diagnostics(&self) -> &Diagnostics {
        &self.diagnostics
    }

    /// The channels inside the PCA, in the order of their columns.
    pub(crate) fn modelled(&self) -> impl Iterator<Item = usize> {
        (0..self.profiles.len()).filter(|&channel| self.profiles[channel].is_modelled())
    }

    /// A channel's weight in a component (both from 0); 0 for a channel outside the PCA.
    pub fn loading(&self, component: usize, lag: usize, channel: usize) -> f64 {
        match self.modelled().position(|modelled| modelled == channel) {
            Some(column) if component < self.components() && lag <= self.lags => {
                self.projection.loading(component, lag * self.projection.width() + column).into()
            }
            _ => 0.0,
        }
    }

    /// The channels that explain a component (from 0), strongest first: those that load above
    /// 0.3, or else the top few. A channel's loading is its length over all lags, with the sign
    /// of the largest.
    pub fn leading_channels(&self, component: usize) -> Vec<(usize, f64)> {
        const STRONG: f64 = 0.3;
        const FEW: usize = 5;
        let over_lags = |channel| {
            let loadings = (0..=self.lags).map(|lag| self.loading(component, lag, channel));
            let length = loadings.clone().map(|loading| loading * loading).sum::<f64>().sqrt();
            let largest = loadings.max_by(|a, b| a.abs().total_cmp(&b.abs()));
            (channel, length.copysign(largest.unwrap_or(0.0)))
        };
        let mut leading: Vec<_> = self.modelled().map(over_lags).collect();
        leading.sort_by(|a, b| b.1.abs().total_cmp(&a.1.abs()));
        let strong = leading.iter().filter(|(_, loading)| loading.abs() > STRONG).count();
        leading.truncate(if strong > 0 { strong } else { FEW });
        leading
    }

    /// Checks that the parts fit together, so that a damaged file cannot cause a panic later.
    pub fn validate(&self) -> Result<(), String> {
        let require = |holds: bool, part: &str| {
            if holds { Ok(()) } else { Err(format!("the model's {part} are damaged")) }
        };
        let width = self.modelled().count();
        require(self.lags <= MAX_LAGS, "lags")?;
        require(self.period_seconds.is_finite() && self.period_seconds > 0.0, "times")?;
        require(width > 0 && self.profiles.len() == self.channels.len(), "channels")?;
        require(self.profiles.iter().all(Profile::is_sound), "channel statistics")?;
        require(self.projection.is_sound(width, self.lags), "components")?;
        require(self.relations.has_shape(width, width), "relations")?;
        require(self.limits.is_sound(width) && self.materiality.is_sound(width), "limits")
    }
}
