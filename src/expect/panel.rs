//! The channels' models side by side, so that a sample is read a group of lanes at a time.

use fearless_simd::{f64x8, prelude::*};

use super::channel::{ChannelModel, LARGEST_LEVEL, Role, Unit};
use crate::maths::lanes::{LANES, Lanes, padded};

#[derive(Clone, Debug)]
pub(crate) struct Panel {
    centres: Vec<[f64; LANES]>,
    gains: Vec<[f64; LANES]>,
    /// 1 for each lane that has a channel.
    pub used: Vec<Lanes>,
    pub middles: Vec<Lanes>,
    pub leeways: Vec<Lanes>,
    /// The repeats beyond which a sensor may be stuck.
    pub patience: Vec<[f64; LANES]>,
    /// The channels that take more than that: in dB or degrees, wandering, and of the context.
    converted: Vec<usize>,
    pub wandering: Vec<usize>,
    pub context: Vec<usize>,
}

impl Panel {
    pub fn new(channels: &[ChannelModel]) -> Self {
        let those = |holds: fn(&ChannelModel) -> bool| {
            (0..channels.len()).filter(|&at| holds(&channels[at])).collect()
        };
        Self {
            centres: padded(channels.iter().map(|it| it.scale.centre), 0.0),
            gains: padded(channels.iter().map(|it| it.scale.gain), 0.0),
            used: padded(channels.iter().map(|_| 1.0), 0.0),
            middles: padded(channels.iter().map(ChannelModel::middle), 0.0),
            leeways: padded(channels.iter().map(|it| it.leeway), 1.0),
            patience: padded(channels.iter().map(ChannelModel::patience), f64::INFINITY),
            converted: those(|it| it.scale.unit != Unit::Plain),
            wandering: those(|it| it.slew.is_some()),
            context: those(|it| it.role == Role::Context),
        }
    }

    /// Writes what [`Scale::level`](super::channel::Scale::level) gives for each channel.
    #[inline(always)]
    pub fn levels(
        &self,
        simd: impl Simd,
        channels: &[ChannelModel],
        readings: &[[f64; LANES]],
        levels: &mut [Lanes],
    ) {
        let scales = self.centres.iter().zip(&self.gains);
        for ((levels, &readings), (&centres, &gains)) in levels.iter_mut().zip(readings).zip(scales)
        {
            let readings = f64x8::load_array(simd, readings);
            let exact =
                (readings - f64x8::load_array(simd, centres)) * f64x8::load_array(simd, gains);
            let bounded = exact.min(LARGEST_LEVEL).max(-LARGEST_LEVEL);
            let (low, high) =
                readings.is_finite().select(bounded, f64x8::splat(simd, f64::NAN)).split();
            *levels = low.narrow(high).into();
        }
        for &at in &self.converted {
            levels.as_flattened_mut()[at] = channels[at].scale.level(readings.as_flattened(), at);
        }
    }
}
