//! What users may choose about how rows are made for a new model.

use super::{align::Timing, spectrum::SpectrumSettings, stream::Waveform};
use crate::time::{Length, Micros};

#[derive(Clone, Debug, Default)]
pub struct RowChoices {
    /// The channel whose text names modes.
    pub mode_channel: Option<String>,
    pub period: Option<Micros>,
    pub by_exception: bool,
    pub spectrum: SpectrumSettings,
    pub continuous: bool,
    /// For arrays whose source does not state one.
    pub sample_rate: Option<f64>,
}

impl RowChoices {
    pub fn waveform(&self, source: &str, sample_rate: f64, continuous: bool) -> Waveform {
        let continuous = continuous || self.continuous;
        Waveform { source: source.into(), sample_rate, continuous, spectrum: self.spectrum }
    }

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
            None => own,
        };
        let (measured, period) =
            (self.period.is_some() || is_timed, Length(timing.period.0.max(1)));
        Ok(Timing { by_exception, measured, period, ..timing })
    }
}
