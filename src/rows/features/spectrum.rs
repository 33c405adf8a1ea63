//! The features of one piece of waveform: band levels and a few summaries.

use std::f64::consts::TAU;
use std::ops::Range;
use std::sync::Arc;

use realfft::num_complex::Complex32;
use realfft::{RealFftPlanner, RealToComplex};
use serde::{Deserialize, Serialize};

use crate::rows::channel::{Channel, ChannelKind};

const SUMMARIES: [&str; 4] = ["rms", "peak", "crest factor", "kurtosis"];
const WINDOWS: Range<usize> = 16..(1 << 20) + 1;
/// Silence reads -200 dB.
const LEAST_POWER: f32 = 1e-20;
/// Sums are kept in this many lanes, so that they vectorise.
const LANES: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SpectrumSettings {
    /// Points in each transform.
    pub window: usize,
    /// Points from one window to the next.
    pub step: usize,
    /// Equal bands from zero to half the sample rate.
    pub bands: usize,
}

impl Default for SpectrumSettings {
    fn default() -> Self {
        Self { window: 1024, step: 512, bands: 128 }
    }
}

/// Turns waveform into features. A band's level is 10 log₁₀ of its mean square, so a tone of
/// amplitude A reads 20 log₁₀(A/√2).
#[derive(Clone)]
pub struct Spectrum {
    settings: SpectrumSettings,
    sample_rate: f64,
    transform: Arc<dyn RealToComplex<f32>>,
    /// A Hann window, scaled so that the bins' powers add up to the mean square.
    taper: Vec<f32>,
    band_bins: Vec<Range<usize>>,
    input: Vec<f32>,
    output: Vec<Complex32>,
    scratch: Vec<Complex32>,
    power: Vec<f32>,
}

impl Spectrum {
    pub fn new(settings: SpectrumSettings, sample_rate: f64) -> Result<Self, String> {
        let SpectrumSettings { window, step, bands } = settings;
        if !(1e-3..=1e9).contains(&sample_rate) {
            return Err(format!("the sample rate must be 0.001 Hz to 1 GHz, not {sample_rate}"));
        }
        if !WINDOWS.contains(&window) {
            let (least, most) = (WINDOWS.start, WINDOWS.end - 1);
            return Err(format!("the window must be {least} to {most} points, not {window}"));
        }
        if step == 0 {
            return Err("the step must be at least 1 point".into());
        }
        if bands == 0 || bands > window / 2 {
            let most = window / 2;
            return Err(format!(
                "a window of {window} points gives 1 to {most} bands, not {bands}"
            ));
        }

        let hann = |point: usize| 0.5 - 0.5 * (TAU * point as f64 / window as f64).cos();
        let energy: f64 = (0..window).map(|point| hann(point).powi(2)).sum();
        let gain = (2.0 / (energy * window as f64)).sqrt();
        let bins = window / 2 + 1;
        let first_bin =
            |band: usize| if band == bands { bins } else { (band * window).div_ceil(2 * bands) };
        let transform = RealFftPlanner::new().plan_fft_forward(window);
        Ok(Self {
            settings,
            sample_rate,
            taper: (0..window).map(|point| (gain * hann(point)) as f32).collect(),
            band_bins: (0..bands).map(|band| first_bin(band)..first_bin(band + 1)).collect(),
            input: transform.make_input_vec(),
            output: transform.make_output_vec(),
            scratch: transform.make_scratch_vec(),
            power: vec![0.0; bins],
            transform,
        })
    }

    /// How many values [`Self::features`] writes.
    pub fn width(&self) -> usize {
        self.settings.bands + SUMMARIES.len()
    }

    /// The names and kinds of the features, in order.
    pub fn channels(&self, source: &str) -> Vec<Channel> {
        let band_hz = self.sample_rate / 2.0 / self.settings.bands as f64;
        let bands = (0..self.settings.bands).map(|band| {
            let (unit, width) = if band as f64 * band_hz < 1000.0 {
                ("Hz", band_hz)
            } else {
                ("kHz", band_hz / 1000.0)
            };
            // Just enough decimals to tell neighbouring edges apart.
            let decimals = (-width.log10() - 1e-9).ceil().max(0.0) as usize;
            let (low, high) = (band as f64 * width, (band + 1) as f64 * width);
            let name = format!("{source} {low:.decimals$}-{high:.decimals$} {unit}");
            Channel { name, kind: ChannelKind::Band }
        });
        let summaries = SUMMARIES.map(|name| Channel {
            name: format!("{source} {name}"),
            kind: if name == "rms" { ChannelKind::Overall } else { ChannelKind::Summary },
        });
        bands.chain(summaries).collect()
    }

    /// Writes one value for each of [`Self::channels`]. Power is averaged over the windows that
    /// fit; less than one window is padded with zeros. A waveform that is not finite gives NaN.
    pub fn features(&mut self, samples: &[f32], out: &mut [f64]) {
        let shape = Shape::of(samples);
        if !shape.rms.is_finite() {
            return out.fill(f64::NAN);
        }
        self.average_power(samples, shape.mean as f32);
        let (levels, summaries) = out.split_at_mut(self.settings.bands);
        for (level, bins) in levels.iter_mut().zip(&self.band_bins) {
            *level = decibels(self.power[bins.clone()].iter().sum());
        }
        let crest = if shape.rms > 0.0 { shape.peak / shape.rms } else { 0.0 };
        summaries.copy_from_slice(&[shape.rms, shape.peak, crest, shape.kurtosis]);
    }

    /// The Hz from bin to bin, and each bin's power, of the last waveform.
    pub(super) fn powers(&self) -> (f64, &[f32]) {
        (self.sample_rate / self.settings.window as f64, &self.power)
    }

    fn average_power(&mut self, samples: &[f32], mean: f32) {
        let SpectrumSettings { window, step, .. } = self.settings;
        let count = samples.len().saturating_sub(window) / step + 1;
        let weight = 1.0 / count as f32;
        self.power.fill(0.0);
        for piece in (0..count).map(|index| &samples[index * step..]) {
            for ((input, sample), taper) in self.input.iter_mut().zip(piece).zip(&self.taper) {
                *input = (sample - mean) * taper;
            }
            self.input[piece.len().min(window)..].fill(0.0);
            self.transform
                .process_with_scratch(&mut self.input, &mut self.output, &mut self.scratch)
                .expect("the transform made these buffers");
            for (power, bin) in self.power.iter_mut().zip(&self.output) {
                *power += weight * bin.norm_sqr();
            }
        }
        // These bins have no mirror image to fold in.
        self.power[0] /= 2.0;
        if window.is_multiple_of(2) {
            self.power[window / 2] /= 2.0;
        }
    }
}

pub(super) fn decibels(power: f32) -> f64 {
    f64::from(power.clamp(LEAST_POWER, f32::MAX).ln()) * 10.0 / std::f64::consts::LN_10
}

/// A waveform's moments about its mean.
struct Shape {
    mean: f64,
    rms: f64,
    peak: f64,
    kurtosis: f64,
}

impl Shape {
    fn of(samples: &[f32]) -> Self {
        let count = samples.len().max(1) as f64;
        let mut sums = [0.0; LANES];
        in_lanes(samples, |lane, sample| sums[lane] += sample);
        let mean = sums.iter().sum::<f64>() / count;

        let [mut squares, mut fourths, mut peaks] = [[0.0; LANES]; 3];
        in_lanes(samples, |lane, sample| {
            let square = (sample - mean) * (sample - mean);
            squares[lane] += square;
            fourths[lane] += square * square;
            peaks[lane] = if square > peaks[lane] { square } else { peaks[lane] };
        });
        let variance = squares.iter().sum::<f64>() / count;
        let fourth = fourths.iter().sum::<f64>() / count;
        Self {
            mean,
            rms: variance.sqrt(),
            peak: peaks.into_iter().fold(0.0, f64::max).sqrt(),
            kurtosis: if variance > 0.0 { fourth / (variance * variance) } else { 0.0 },
        }
    }
}

#[inline(always)]
fn in_lanes(samples: &[f32], mut add: impl FnMut(usize, f64)) {
    let (groups, rest) = samples.as_chunks::<LANES>();
    for group in groups {
        group.iter().enumerate().for_each(|(lane, &sample)| add(lane, sample.into()));
    }
    rest.iter().enumerate().for_each(|(lane, &sample)| add(lane, sample.into()));
}
