//! From a sample's readings to its levels, a group of lanes at a time.

use fearless_simd::{f64x8, prelude::*};

use super::channel::{LARGEST_LEVEL, Scale, Unit};
use crate::maths::lanes::{LANES, padded};

#[derive(Clone, Debug)]
pub(crate) struct Scales {
    each: Vec<Scale>,
    centres: Vec<[f64; LANES]>,
    gains: Vec<[f64; LANES]>,
    /// The channels in dB or degrees, which take more than that.
    converted: Vec<usize>,
}

impl Scales {
    pub fn new(each: Vec<Scale>) -> Self {
        Self {
            centres: padded(each.iter().map(|it| it.centre), 0.0),
            gains: padded(each.iter().map(|it| it.gain), 0.0),
            converted: (0..each.len()).filter(|&at| each[at].unit != Unit::Plain).collect(),
            each,
        }
    }

    /// Writes what [`Scale::level`] gives for each channel. Both may be padded to whole groups.
    #[inline(always)]
    pub fn levels(&self, simd: impl Simd, readings: &[f64], levels: &mut [f32]) {
        let (groups, rest) = readings.as_chunks::<LANES>();
        let scales = self.centres.iter().zip(&self.gains);
        for ((levels, &readings), (&centres, &gains)) in
            levels.as_chunks_mut::<LANES>().0.iter_mut().zip(groups).zip(scales)
        {
            let readings = f64x8::load_array(simd, readings);
            let offsets = readings - f64x8::load_array(simd, centres);
            let bounded =
                (offsets * f64x8::load_array(simd, gains)).min(LARGEST_LEVEL).max(-LARGEST_LEVEL);
            let (low, high) =
                readings.is_finite().select(bounded, f64x8::splat(simd, f64::NAN)).split();
            *levels = low.narrow(high).into();
        }
        for at in self.converted.iter().copied().chain(readings.len() - rest.len()..readings.len())
        {
            levels[at] = self.each[at].level(readings, at);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::maths::lanes::vectorised;

    #[test]
    fn lanes_give_what_each_channel_gives_alone() {
        let units = [Unit::Plain, Unit::Plain, Unit::Decibels, Unit::Degrees { from: Some(0) }];
        let scale = |at: usize| Scale { unit: units[at % 4], centre: at as f64, gain: 0.3 };
        let scales = Scales::new((0..19).map(scale).collect());
        for reading in [7.25, -1e300, 1e300, f64::NAN, f64::INFINITY] {
            let (readings, mut levels) = ([reading; 19], [0.0; 19]);
            vectorised!(simd => scales.levels(simd, &readings, &mut levels));
            let alone: [f32; 19] = std::array::from_fn(|at| scale(at).level(&readings, at));
            assert_eq!(format!("{levels:?}"), format!("{alone:?}"));
        }
    }
}
