//! The columns of a row.

use std::mem::discriminant;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChannelKind {
    Process,
    /// Of a shaft. Vibration follows a power of it, and so of a press's rate.
    Speed,
    StrokeRate,
    /// The level of a frequency band, in dB.
    Band,
    /// The level at so many degrees in a stroke, in dB.
    Position(i16),
    /// A level that this fault raises, in dB.
    Sign(Diagnosis),
    /// The RMS of a whole waveform.
    Overall,
    /// Another positive figure of a whole waveform, such as its peak or kurtosis.
    Summary,
    /// A figure of one cycle's curve, in the curve's own unit.
    Curve,
}

/// Where several would fit, the earlier one also raises the later ones' signs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Diagnosis {
    #[serde(rename = "outer race")]
    OuterRace,
    #[serde(rename = "inner race")]
    InnerRace,
    #[serde(rename = "rolling element")]
    RollingElement,
    Cage,
    Looseness,
    Misalignment,
    Unbalance,
}

impl Diagnosis {
    pub fn is_of_bearing(self) -> bool {
        self < Self::Looseness
    }

    pub fn name(self) -> String {
        serde_json::json!(self).as_str().unwrap_or_default().into()
    }
}

impl ChannelKind {
    pub fn is_in_decibels(self) -> bool {
        matches!(self, Self::Band | Self::Position(_) | Self::Sign(_))
    }

    /// Whether it is judged in dB, although it is not given so.
    pub fn is_amplitude(self) -> bool {
        matches!(self, Self::Overall | Self::Summary | Self::Speed | Self::StrokeRate)
    }

    pub fn is_pace(self) -> bool {
        matches!(self, Self::Speed | Self::StrokeRate)
    }

    pub fn is_feature(self) -> bool {
        self != Self::Process && !self.is_pace()
    }

    /// Whether a row that holds it stands for one whole cycle of the machine.
    pub fn is_of_cycle(self) -> bool {
        matches!(self, Self::Position(_) | Self::Curve)
    }

    /// Whether two neighbours are levels of one spectrum or one stroke.
    pub fn goes_with(self, other: Self) -> bool {
        self.is_in_decibels() && discriminant(&self) == discriminant(&other)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Channel {
    pub name: String,
    pub kind: ChannelKind,
}

impl Channel {
    pub fn of(source: &str, feature: impl std::fmt::Display, kind: ChannelKind) -> Self {
        Self { name: format!("{source} {feature}"), kind }
    }
}

/// The number of the waveform that each channel comes from. A waveform's features lie together,
/// with those in dB first.
pub fn waveform_numbers(channels: &[Channel]) -> Vec<Option<usize>> {
    let (mut number, mut before) = (0, ChannelKind::Process);
    let of_channel = |channel: &Channel| {
        number += usize::from(channel.kind.is_in_decibels() && !before.is_in_decibels());
        before = channel.kind;
        channel.kind.is_feature().then_some(number)
    };
    channels.iter().map(of_channel).collect()
}
