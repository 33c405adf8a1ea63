//! What users may choose about how rows are made for a new model.

use serde::{Deserialize, Serialize};

use super::{
    features::{
        Cycle, Velocity, Waveform,
        rotor::{Bearing, Rotor, Speed},
        spectrum::SpectrumSettings,
    },
    frame::Timing,
    operation::RunCondition,
};
use crate::time::{Length, Micros};

/// A stroke's main impact gets windows of about this many seconds, and this many bands.
const IMPACT_WINDOW: f64 = 0.016;
const IMPACT_BANDS: usize = 8;

#[derive(Clone, Debug, Default)]
pub struct RowChoices {
    /// The channel whose text names modes.
    pub mode_channel: Option<String>,
    pub period: Option<Micros>,
    pub by_exception: bool,
    pub irregular: bool,
    pub waves: WaveChoices,
}

#[derive(Clone, Debug, Default, PartialEq, clap::Args, Serialize, Deserialize)]
#[command(next_help_heading = "Waveforms")]
#[serde(default, deny_unknown_fields)]
pub struct WaveChoices {
    /// The files or blocks are one stream, and each window is a sample
    #[arg(long)]
    pub continuous: bool,
    /// Points in a window [default: 1024; with --rpm, a second of a stream]
    #[arg(long, value_name = "N")]
    window: Option<usize>,
    /// Points from one window to the next [default: half a window]
    #[arg(long, value_name = "N")]
    step: Option<usize>,
    /// Equal bands up to half the sample rate [default: 128; 8 of a stroke's impact]
    #[arg(long, value_name = "N")]
    bands: Option<usize>,
    /// Of raw vibration in CSV or text, or of arrays whose source does not state it
    #[arg(long, value_name = "HZ")]
    pub sample_rate: Option<f64>,
    /// The machine strikes: one sample for each stroke, found from the signal itself
    #[arg(long)]
    strokes: bool,
    /// Strokes begin where this waveform meets this condition, as in "cam > 2.5"
    #[arg(long, value_name = "CONDITION")]
    trigger: Option<RunCondition>,
    /// Strokes follow this waveform, in degrees
    #[arg(long, value_name = "CHANNEL")]
    crank_angle: Option<String>,
    /// Each message holds one cycle of these channels, as arrays of any length
    #[arg(long, value_delimiter = ',', value_name = "CHANNEL")]
    curve: Vec<String>,
    /// The shaft's speed, or the channel that gives it
    #[arg(long, value_name = "CHANNEL|NUMBER")]
    rpm: Option<Speed>,
    /// The bearing's geometry
    #[arg(long, value_name = "COUNT,BALL_MM,PITCH_MM[,DEGREES]")]
    bearing: Option<Bearing>,
}

/// A waveform as it first comes.
#[derive(Clone, Copy)]
pub struct Heard<'a> {
    pub source: &'a str,
    pub sample_rate: f64,
    pub continuous: bool,
    pub points: usize,
    /// Whether it is the device's first.
    pub is_first: bool,
}

impl WaveChoices {
    pub fn is_by_stroke(&self) -> bool {
        self.strokes || self.trigger.is_some() || self.crank_angle.is_some()
    }

    /// Whether each row stands on its own, and does not follow from the one before.
    pub fn makes_lone_rows(&self) -> bool {
        self.is_by_stroke() || !self.curve.is_empty() || self.rpm.is_some()
    }

    pub fn is_curve(&self, name: &str) -> bool {
        self.curve.iter().any(|curve| curve.eq_ignore_ascii_case(name))
    }

    pub fn speed_channel(&self) -> Option<&str> {
        if let Some(Speed::Channel(name)) = &self.rpm { Some(name) } else { None }
    }

    /// Whether any is about waveforms that have a sample rate.
    pub fn is_about_sampling(&self) -> bool {
        *self != Self { curve: self.curve.clone(), ..Self::default() }
    }

    pub fn check(&self) -> Result<(), &'static str> {
        let faults = [
            (self.bearing.is_some() && self.rpm.is_none(), "--bearing needs --rpm"),
            (
                matches!(self.rpm, Some(Speed::Rpm(rpm)) if !(rpm.is_finite() && rpm > 0.0)),
                "--rpm must be above 0",
            ),
            (self.is_by_stroke() && self.rpm.is_some(), "--rpm cannot be used with --strokes"),
            (
                self.is_by_stroke() && !self.curve.is_empty(),
                "--curve cannot be used with --strokes",
            ),
            (
                self.trigger.is_some() && self.crank_angle.is_some(),
                "give either --trigger or --crank-angle",
            ),
        ];
        faults.into_iter().find(|fault| fault.0).map_or(Ok(()), |fault| Err(fault.1))
    }

    /// Fails if the data, which gave these waveforms, leaves any of them unused.
    pub fn check_used(&self, waveforms: &[Waveform]) -> Result<(), String> {
        let has = |name: &&String| waveforms.iter().any(|it| it.source.eq_ignore_ascii_case(name));
        let trigger = self.trigger.as_ref().map(|trigger| &trigger.channel);
        let named =
            self.curve.iter().chain(trigger).chain(&self.crank_angle).find(|name| !has(name));
        let sampled = waveforms.iter().any(|waveform| waveform.cycle != Some(Cycle::Curve));
        match named {
            Some(name) => Err(format!("the data has no array or waveform `{name}`")),
            None if self.is_about_sampling() && !sampled => Err(
                "the options for waveforms are of no use, as the data has none; for raw vibration in CSV or text, \
                 or in a message's array, give --sample-rate"
                    .into(),
            ),
            None => Ok(()),
        }
    }

    pub fn waveform(
        &self,
        Heard { source, sample_rate, continuous, points, is_first }: Heard<'_>,
    ) -> Waveform {
        let is_own = |name: &String| name.eq_ignore_ascii_case(source);
        let cycle = match (&self.trigger, &self.crank_angle) {
            _ if self.is_curve(source) => Some(Cycle::Curve),
            (Some(trigger), _) if is_own(&trigger.channel) => Some(Cycle::Trigger(trigger.clone())),
            (_, Some(angle)) if is_own(angle) => Some(Cycle::CrankAngle),
            (Some(_), _) | (_, Some(_)) => Some(Cycle::Follows(0)),
            _ => self.strokes.then_some(if is_first {
                Cycle::Impacts
            } else {
                Cycle::Follows(Cycle::BEFORE_IMPACT)
            }),
        };
        let (usual, strikes) = (SpectrumSettings::default(), self.is_by_stroke());
        let continuous = (continuous || self.continuous || strikes) && !self.is_curve(source);
        let lasting = |seconds: f64| {
            ((seconds * sample_rate) as usize).clamp(16, 1 << 20).next_power_of_two()
        };
        let (window, bands) = match strikes {
            true => (lasting(IMPACT_WINDOW), IMPACT_BANDS),
            false if continuous && self.rpm.is_some() => {
                (lasting(1.0).max(usual.window), usual.bands)
            }
            false => (usual.window, usual.bands),
        };
        let (window, bands) = (self.window.unwrap_or(window), self.bands.unwrap_or(bands));
        let points = if continuous { window } else { points };
        let seconds = points as f64 / sample_rate;
        let rotor = self.rpm.clone().map(|speed| Rotor { speed, bearing: self.bearing, seconds });
        Waveform {
            source: source.into(),
            sample_rate,
            continuous,
            spectrum: SpectrumSettings { window, step: self.step.unwrap_or(window / 2), bands },
            velocity: Velocity::of(points, sample_rate),
            rotor: rotor.filter(|_| cycle.is_none()),
            cycle,
        }
    }
}

impl RowChoices {
    /// For data that shows the timing `own`, unless its times only count the rows.
    pub fn timing(&self, own: Timing, is_timed: bool) -> Result<Timing, String> {
        let by_exception = self.by_exception || own.by_exception;
        let timing = match self.period {
            Some(period) if 2 * period < own.period.0 && is_timed && !by_exception => {
                return Err(format!(
                    "--period is shorter than the data's, {}; if values are only stored on change, add --by-exception",
                    own.period
                ));
            }
            Some(period) => Timing { resampled: is_timed, ..Timing::every(period) },
            // Changes come when they will, and are put on a grid.
            None if by_exception && own.irregular => Timing::every(own.period.0),
            None => own,
        };
        // Each cycle counts, however soon it follows the last.
        let is_paced = is_timed && self.waves.curve.is_empty() && !timing.irregular;
        let (measured, period) =
            (self.period.is_some() || is_paced, Length(timing.period.0.max(1)));
        Ok(Timing { by_exception, measured, period, ..timing })
    }
}
