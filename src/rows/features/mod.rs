//! From a piece of waveform to its features.

mod curve;
mod record;
pub mod rotor;
pub mod spectrum;
pub(super) mod stroke;

use serde::{Deserialize, Serialize};

use record::Record;
use rotor::{Envelope, Rotor};
use spectrum::{Spectrum, SpectrumSettings};

use super::{
    channel::{Channel, ChannelKind},
    operation::RunCondition,
};
use crate::time::Micros;

/// How a waveform's features are made. A model needs them made the same way every time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Waveform {
    pub source: String,
    pub sample_rate: f64,
    pub continuous: bool,
    pub spectrum: SpectrumSettings,
    #[serde(default)]
    pub velocity: Velocity,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rotor: Option<Rotor>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cycle: Option<Cycle>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Velocity {
    /// From the windows' coarse bins, as models of version 1 learned it.
    #[default]
    ByWindow,
    ByRecord,
    Absent,
}

/// What a waveform is to a machine that works in cycles.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cycle {
    /// Each block is one cycle.
    Curve,
    /// It hears the strokes, and its loudest impacts mark them.
    Impacts,
    /// It hears the strokes that another waveform marks, from this degree on.
    Follows(i16),
    /// It marks 0° by meeting this condition.
    Trigger(RunCondition),
    CrankAngle,
}

impl Cycle {
    /// Strokes that are marked by an impact have that in their middle.
    pub const BEFORE_IMPACT: i16 = -180;

    pub fn marks_strokes(&self) -> bool {
        matches!(self, Self::Impacts | Self::Trigger(_) | Self::CrankAngle)
    }

    /// Where its strokes begin, if it hears any.
    pub(super) fn first_degree(&self) -> Option<i16> {
        match self {
            Self::Impacts => Some(Self::BEFORE_IMPACT),
            Self::Follows(degree) => Some(*degree),
            Self::Curve | Self::Trigger(_) | Self::CrankAngle => None,
        }
    }
}

impl Velocity {
    /// For records of so many points.
    pub(super) fn of(points: usize, sample_rate: f64) -> Self {
        if record::gives_velocity(points, sample_rate) { Self::ByRecord } else { Self::Absent }
    }
}

impl Waveform {
    pub fn check_rate(&self, sample_rate: f64) -> Result<(), String> {
        // Sensors report their crystal's true rate, a little off the nominal one.
        if (sample_rate / self.sample_rate - 1.0).abs() <= 0.002 || self.cycle == Some(Cycle::Curve)
        {
            return Ok(());
        }
        Err(format!(
            "the sample rate of {} is {sample_rate} Hz, but the model needs {} Hz",
            self.source, self.sample_rate
        ))
    }

    /// What is made of it, in words.
    pub fn sentence(&self) -> String {
        let Self { source, sample_rate: rate, .. } = self;
        let SpectrumSettings { window, step, bands } = self.spectrum;
        let strokes = |zero: &str| {
            format!(
                "{source} is watched by the stroke at {rate} Hz, with 0° {zero}, and {bands} bands of its main impact."
            )
        };
        match &self.cycle {
            Some(Cycle::Curve) => format!("{source} comes as one curve for each cycle."),
            Some(Cycle::Impacts) => strokes("at its loudest impact"),
            Some(Cycle::Follows(_)) => strokes("where the waveform that marks strokes has it"),
            Some(Cycle::Trigger(condition)) => format!("Strokes begin where {condition}."),
            Some(Cycle::CrankAngle) => format!("Strokes follow the crank angle {source}."),
            None => format!(
                "{source} comes as {} at {rate} Hz: windows of {window}, step {step}, {bands} bands.",
                if self.continuous { "a continuous stream" } else { "snapshots" }
            ),
        }
    }

    pub fn duration(&self, samples: usize) -> Micros {
        (samples as f64 / self.sample_rate * 1e6).round() as Micros
    }

    pub fn speed_channel(&self) -> Option<&str> {
        self.rotor.as_ref()?.channel()
    }

    pub fn is_by_stroke(&self) -> bool {
        self.cycle.as_ref().is_some_and(|cycle| *cycle != Cycle::Curve)
    }
}

/// A waveform's transforms and their buffers, shared by all devices.
pub struct Analyser {
    pub waveform: Waveform,
    /// One for each feature.
    pub channels: Vec<Channel>,
    spectrum: Spectrum,
    record: Record,
    envelope: Envelope,
    features: Vec<f64>,
}

impl Analyser {
    pub fn new(waveform: Waveform) -> Result<Self, String> {
        let (source, spectrum) =
            (&waveform.source, Spectrum::new(waveform.spectrum, waveform.sample_rate)?);
        let channels: Vec<Channel> = match &waveform.cycle {
            Some(Cycle::Curve) => curve::channels(source),
            Some(cycle) => {
                let heard =
                    cycle.first_degree().map(|first| stroke::channels(source, first, &spectrum));
                let rate =
                    Channel { name: "strokes a minute".into(), kind: ChannelKind::StrokeRate };
                heard.into_iter().flatten().chain(cycle.marks_strokes().then_some(rate)).collect()
            }
            None => {
                let signs = waveform.rotor.iter().flat_map(|rotor| rotor.channels(source));
                let velocity = Channel::of(source, "velocity rms", ChannelKind::Summary);
                let velocity = (waveform.velocity != Velocity::Absent).then_some(velocity);
                signs.chain(spectrum.channels(source)).chain(velocity).collect()
            }
        };
        let (record, envelope) = Default::default();
        Ok(Self {
            features: vec![0.0; channels.len()],
            waveform,
            channels,
            spectrum,
            record,
            envelope,
        })
    }

    /// Of a snapshot, a window or a curve. `rpm` is the last reading of the speed's channel, if any.
    pub fn analyse(&mut self, samples: &[f32], rpm: f64) -> &[f64] {
        let Self { waveform, spectrum, record, envelope, features, .. } = self;
        if waveform.cycle.is_some() {
            curve::features(samples, features);
            return features;
        } else if !is_sound(samples) {
            features.fill(f64::NAN);
            return features;
        }
        let end = features.len() - usize::from(waveform.velocity != Velocity::Absent);
        let (rest, velocity) = features.split_at_mut(end);
        let (signs, bands) = rest.split_at_mut(end - spectrum.width());
        spectrum.features(samples, bands);
        if waveform.rotor.is_some() || waveform.velocity == Velocity::ByRecord {
            record.transform(samples, waveform.sample_rate);
        }
        waveform.rotor.iter().for_each(|rotor| rotor.features(record, rpm, envelope, signs));
        let (bin_hz, powers) = spectrum.powers();
        velocity.fill_with(|| match waveform.velocity {
            Velocity::ByWindow => {
                record::velocity(bin_hz, 0.0, |bin| powers.get(bin).copied().unwrap_or(0.0))
            }
            Velocity::ByRecord | Velocity::Absent => record.velocity(),
        });
        features
    }

    /// Of a stroke at this rate, whose degrees begin at these samples.
    pub(super) fn analyse_stroke(&mut self, samples: &[f32], edges: &[usize], rate: f64) -> &[f64] {
        let marks = self.waveform.cycle.as_ref().is_some_and(Cycle::marks_strokes);
        let end = self.features.len() - usize::from(marks);
        let (heard, pace) = self.features.split_at_mut(end);
        if end > 0 && is_sound(&samples[edges[0]..edges[stroke::DEGREES]]) {
            stroke::features(
                samples,
                edges,
                (&mut self.spectrum, self.waveform.spectrum.window),
                heard,
            );
        } else {
            heard.fill(f64::NAN);
        }
        pace.fill(rate);
        &self.features
    }
}

fn is_sound(samples: &[f32]) -> bool {
    samples.iter().fold(!samples.is_empty(), |finite, sample| finite & sample.is_finite())
}
