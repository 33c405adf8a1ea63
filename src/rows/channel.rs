//! The columns of a row.

use serde::{Deserialize, Serialize};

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

impl ChannelKind {
    pub fn is_in_decibels(self) -> bool {
        self == Self::Band
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Channel {
    pub name: String,
    pub kind: ChannelKind,
}

/// The number of the waveform that each channel comes from. A waveform's features lie together,
/// with its bands first.
pub fn waveform_numbers(channels: &[Channel]) -> Vec<Option<usize>> {
    let (mut number, mut before) = (0, ChannelKind::Process);
    let of_channel = |channel: &Channel| {
        number += usize::from(channel.kind == ChannelKind::Band && before != ChannelKind::Band);
        before = channel.kind;
        (channel.kind != ChannelKind::Process).then_some(number)
    };
    channels.iter().map(of_channel).collect()
}
