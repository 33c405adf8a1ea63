//! A model with its limits worked out for some settings.

use std::sync::Arc;

use super::latch::Delays;
use super::{PressRule, Sensitivity, Settings, Trend, sensitivity};
use crate::model::Model;

const MONTH_SECONDS: f64 = 30.0 * 86_400.0;

/// Immutable, and shared by all the devices of a model.
#[derive(Clone, Debug)]
pub struct Detector {
    pub(super) model: Arc<Model>,
    pub(super) trend: Trend,
    pub(super) delays: Delays,
    pub(super) limits: Vec<f64>,
    /// The channel of each column of a sample's signals.
    pub(super) modelled: Vec<usize>,
}

impl Detector {
    pub fn new(model: Arc<Model>, settings: &Settings) -> Result<Self, String> {
        model.validate()?;
        settings.check(model.components())?;
        let chance = settings.false_alarms_per_month * model.period_seconds() / MONTH_SECONDS;
        // One bad sample stays in the window for lags + 1 rows.
        let on = settings.on_delay.unwrap_or(3 + model.lags() as u32);
        let warning = if matches!(settings.trend, Trend::Press(_)) { 1 } else { on };
        Ok(Self {
            trend: settings.trend,
            delays: Delays { warning, alarm: on, off: settings.off_delay.unwrap_or(10) },
            limits: model.limits.at(chance),
            modelled: model.modelled().collect(),
            model,
        })
    }

    pub fn model(&self) -> &Arc<Model> {
        &self.model
    }

    pub fn t2_limit(&self) -> f64 {
        self.limits[0]
    }

    pub fn spe_limit(&self) -> f64 {
        self.limits[1]
    }

    /// One for each of the model's channels.
    pub fn sensitivity(&self) -> Vec<Sensitivity> {
        sensitivity::of(self)
    }

    /// Reasons to distrust the model, each with its cure.
    pub fn cautions(&self) -> Vec<String> {
        let mut cautions = Vec::new();
        if self.model.is_textbook() {
            cautions.push(
                "Textbook limits assume independent, normal samples and ignore the false-alarm \
                 rate asked for. Use them to compare with other tools, not to watch a machine."
                    .into(),
            );
        }
        cautions
    }

    pub(super) fn press_rule(&self) -> Option<PressRule> {
        match self.trend {
            Trend::Press(rule) => Some(rule),
            Trend::Default | Trend::Off => None,
        }
    }
}
