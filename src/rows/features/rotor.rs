//! The signs of a rotating machine's faults: levels at orders of its speed, and the rhythm of its
//! bearing's impacts in the envelope.

use std::{fmt, str::FromStr};

use realfft::{RealFftPlanner, num_complex::Complex32};
use rustfft::FftPlanner;
use serde::{Deserialize, Serialize};

use super::{
    record::{LOBE, Record},
    spectrum::decibels,
};
use crate::{
    maths::quantile::median,
    rows::channel::{Channel, ChannelKind, Diagnosis},
};

/// A stated speed may be off by this share.
const SPEED_ERROR: f64 = 0.01;
/// Rolling elements slip, so their impacts may come this much less often than geometry says.
const SLIP: f64 = 0.03;
/// The envelope is taken in bands of this part of the spectrum, which overlap by half.
const BAND_PART: usize = 4;
/// The envelope's noise is read in so many bins on each side of a line.
const NOISE_BINS: usize = 48;

const ORDERS: [(&str, Diagnosis); 4] = [
    ("1x", Diagnosis::Unbalance),
    ("2x", Diagnosis::Misalignment),
    ("harmonics", Diagnosis::Looseness),
    ("half orders", Diagnosis::Looseness),
];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rotor {
    pub speed: Speed,
    pub bearing: Option<Bearing>,
    /// Of the first record.
    pub seconds: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "revolutions a minute, or the channel that gives them")]
pub enum Speed {
    Rpm(f64),
    Channel(String),
}

impl FromStr for Speed {
    type Err = std::convert::Infallible;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Ok(text.parse().map_or_else(|_| Self::Channel(text.into()), Self::Rpm))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Bearing {
    count: f64,
    ball: f64,
    pitch: f64,
    degrees: f64,
}

impl FromStr for Bearing {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers: Vec<f64> =
            text.split(',').map(|it| it.trim().parse().unwrap_or(f64::NAN)).collect();
        let bearing = match numbers[..] {
            [count, ball, pitch] => Some(Self { count, ball, pitch, degrees: 0.0 }),
            [count, ball, pitch, degrees] => Some(Self { count, ball, pitch, degrees }),
            _ => None,
        };
        let fits = |it: &Self| {
            (3.0..=200.0).contains(&it.count)
                && it.count.fract() == 0.0
                && (0.005..0.9).contains(&(it.ball / it.pitch))
                && (0.0..=90.0).contains(&it.degrees)
        };
        bearing.filter(fits).ok_or(
            "a bearing is its count of rolling elements, their diameter, the larger pitch diameter, \
             and perhaps the contact angle, as in 9,7.94,39.04",
        )
    }
}

impl TryFrom<String> for Bearing {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl fmt::Display for Bearing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{},{},{},{}", self.count, self.ball, self.pitch, self.degrees)
    }
}

impl From<Bearing> for String {
    fn from(bearing: Bearing) -> Self {
        bearing.to_string()
    }
}

impl Bearing {
    /// Each defect's impacts for one turn of the inner race. A rolling element's strikes both races.
    pub fn orders(self) -> [(Diagnosis, f64); 4] {
        let ratio = self.ball / self.pitch * self.degrees.to_radians().cos();
        [
            (Diagnosis::OuterRace, self.count / 2.0 * (1.0 - ratio)),
            (Diagnosis::InnerRace, self.count / 2.0 * (1.0 + ratio)),
            (Diagnosis::RollingElement, self.pitch / self.ball * (1.0 - ratio * ratio)),
            (Diagnosis::Cage, (1.0 - ratio) / 2.0),
        ]
    }
}

impl Rotor {
    pub fn channel(&self) -> Option<&str> {
        match &self.speed {
            Speed::Channel(name) => Some(name),
            Speed::Rpm(_) => None,
        }
    }

    pub(super) fn channels(&self, source: &str) -> Vec<Channel> {
        let orders = ORDERS.map(|(name, fault)| (name.to_string(), fault));
        let defects = self.bearing.into_iter().flat_map(Bearing::orders);
        let signs = orders
            .into_iter()
            .chain(defects.map(|(it, _)| (format!("{} envelope", it.name()), it)));
        signs.map(|(name, fault)| Channel::of(source, name, ChannelKind::Sign(fault))).collect()
    }

    /// Writes one value for each of its channels. `rpm` is the last reading of the speed's channel.
    pub(super) fn features(
        &self,
        record: &Record,
        rpm: f64,
        envelope: &mut Envelope,
        out: &mut [f64],
    ) {
        let hz = if let Speed::Rpm(fixed) = self.speed { fixed } else { rpm }.abs() / 60.0;
        if !hz.is_finite() {
            return out.fill(f64::NAN);
        }
        let level = |order: f64| {
            let bins =
                record.around(order * hz, LOBE.max(SPEED_ERROR * order * hz / record.bin_hz));
            decibels(bins.map(|bin| record.power(bin)).sum())
        };
        // One order alone, such as that of a pump's vanes, does not move a median.
        let (harmonics, halves) = ((3..10).map(f64::from), [0.5, 1.5, 2.5].into_iter());
        let (orders, defects) = out.split_at_mut(ORDERS.len());
        orders.copy_from_slice(&[
            level(1.0),
            level(2.0),
            median(harmonics.map(level)),
            median(halves.map(level)),
        ]);
        if let Some(bearing) = self.bearing {
            let rates = bearing.orders().map(|(_, order)| order * hz);
            defects.copy_from_slice(&envelope.prominences(record, rates).map(decibels));
        }
    }
}

pub(super) struct Envelope {
    planners: (FftPlanner<f32>, RealFftPlanner<f32>),
    band: Vec<Complex32>,
    squares: Vec<f32>,
    lines: Vec<Complex32>,
    scratch: Vec<Complex32>,
}

impl Default for Envelope {
    fn default() -> Self {
        let (band, squares, lines, scratch) = Default::default();
        Self { planners: (FftPlanner::new(), RealFftPlanner::new()), band, squares, lines, scratch }
    }
}

impl Envelope {
    /// How far each rate and its double stand out of the squared envelope's noise, in the band where
    /// they do so most. The lowest band is left out, as the shaft's own tones beat in it.
    fn prominences(&mut self, record: &Record, rates: [f64; 4]) -> [f32; 4] {
        let (width, mut most) = ((record.bins.len() - 1) / BAND_PART, [1f32; 4]);
        for half in 1..2 * BAND_PART - 1 {
            self.transform(&record.bins[half * width / 2..][..width]);
            for (most, rate) in most.iter_mut().zip(rates) {
                *most = most.max(self.prominence(2.0 * rate / record.bin_hz));
            }
        }
        most
    }

    /// Its lines are half a bin apart, so that none falls between two.
    fn transform(&mut self, bins: &[Complex32]) {
        let inverse = self.planners.0.plan_fft_inverse(bins.len());
        let forward = self.planners.1.plan_fft_forward(2 * bins.len());
        self.scratch.resize(
            inverse.get_inplace_scratch_len().max(forward.get_scratch_len()),
            Complex32::ZERO,
        );
        let largest = bins.iter().fold(f32::MIN_POSITIVE, |most, bin| most.max(bin.l1_norm()));
        self.band.clear();
        self.band.extend(bins.iter().map(|bin| bin * largest.recip()));
        inverse.process_with_scratch(&mut self.band, &mut self.scratch);
        let mean = self.band.iter().map(Complex32::norm_sqr).sum::<f32>() / bins.len() as f32;
        self.squares.clear();
        self.squares.extend(self.band.iter().map(|point| point.norm_sqr() - mean));
        self.squares.resize(2 * bins.len(), 0.0);
        self.lines.resize(forward.complex_len(), Complex32::ZERO);
        forward
            .process_with_scratch(&mut self.squares, &mut self.lines, &mut self.scratch)
            .expect("the buffers were sized for this plan");
    }

    /// For a rate that is so many lines from 0.
    fn prominence(&self, line: f64) -> f32 {
        let power = |line: usize| self.lines.get(line).map_or(0.0, Complex32::norm_sqr);
        let line = line.min(self.lines.len() as f64);
        let noise = |line: f64| {
            let near = (line as usize).saturating_sub(2 * NOISE_BINS).max(1)
                ..line as usize + 2 * NOISE_BINS;
            let near = near.step_by(2).filter(|it| *it < self.lines.len());
            Some(median(near.map(|it| power(it).into())) as f32)
                .filter(|it| *it > 0.0)
                .unwrap_or(f32::MAX)
        };
        let noises = [noise(line), noise(2.0 * line)];
        let doubles = [1.0 - SLIP, 1.0 + SPEED_ERROR].map(|it| (2.0 * line * it).round() as usize);
        // The double alone may be another defect's triple.
        let both = |double: usize| {
            let single = power(double.div_ceil(2)) / noises[0];
            single + single.min(power(double) / noises[1])
        };
        (doubles[0]..=doubles[1]).map(both).fold(0.0, f32::max) / 2.0
    }
}
