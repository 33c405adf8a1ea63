//! The channels' models side by side, so that a sample is read a group of lanes at a time.

use super::channel::{ChannelModel, Role};
use super::scales::Scales;
use crate::maths::lanes::{LANES, Lanes, padded};

#[derive(Clone, Debug)]
pub(crate) struct Panel {
    pub scales: Scales,
    /// 1 for each lane that has a channel.
    pub used: Vec<Lanes>,
    pub middles: Vec<Lanes>,
    pub leeways: Vec<Lanes>,
    /// The repeats beyond which a sensor may be stuck.
    pub patience: Vec<[f64; LANES]>,
    /// The channels that take more than that.
    pub wandering: Vec<usize>,
    pub context: Vec<usize>,
}

impl Panel {
    pub fn new(channels: &[ChannelModel]) -> Self {
        let those = |holds: fn(&ChannelModel) -> bool| {
            (0..channels.len()).filter(|&at| holds(&channels[at])).collect()
        };
        Self {
            scales: Scales::new(channels.iter().map(|it| it.scale).collect()),
            used: padded(channels.iter().map(|_| 1.0), 0.0),
            middles: padded(channels.iter().map(ChannelModel::middle), 0.0),
            leeways: padded(channels.iter().map(|it| it.leeway), 1.0),
            patience: padded(channels.iter().map(ChannelModel::patience), f64::INFINITY),
            wandering: those(|it| it.slew.is_some()),
            context: those(|it| it.role == Role::Context),
        }
    }
}
