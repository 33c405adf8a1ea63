//! A model with its limits worked out for some settings.

use std::sync::Arc;

use super::latch::Delays;
use super::loads::Loads;
use super::{PressRule, Sensitivity, Settings, Trend, cautions, sensitivity};
use crate::model::Model;
use crate::model::limits::Threshold;

const MONTH_SECONDS: f64 = 30.0 * 86_400.0;
const OFF_DELAY: u32 = 16;

/// Immutable, and shared by all the devices of a model.
#[derive(Clone, Debug)]
pub struct Detector {
    pub(super) model: Arc<Model>,
    pub(super) trend: Trend,
    pub(super) delays: Delays,
    /// That a healthy row starts a false alarm.
    pub(super) chance: f64,
    /// For T² and SPE.
    pub(super) distances: [Threshold; 2],
    pub(super) loads: Loads,
    /// The channel in each column of a sample's signals.
    pub(super) modelled: Vec<usize>,
}

impl Detector {
    pub fn new(model: Arc<Model>, settings: &Settings) -> Result<Self, String> {
        model.validate()?;
        settings.check(model.components())?;
        let chance = settings.false_alarms_per_month * model.period_seconds() / MONTH_SECONDS;
        let chance = chance.clamp(1e-18, 0.1);
        let delays = Delays {
            // One bad sample disturbs lags + 1 rows, and heavy tails bring them in pairs.
            instant: settings.on_delay.unwrap_or(2 * (model.lags() as u32 + 1) + 1),
            gathered: settings.on_delay.unwrap_or(1),
            off: settings.off_delay.unwrap_or(OFF_DELAY),
        };
        Ok(Self {
            trend: settings.trend,
            delays,
            chance,
            distances: model.limits.distances(model.projection.width(), chance),
            loads: Loads::new(&model, chance),
            modelled: model.modelled().collect(),
            model,
        })
    }

    pub fn model(&self) -> &Arc<Model> {
        &self.model
    }

    pub fn t2_limit(&self) -> f64 {
        self.distances[0].limit
    }

    pub fn spe_limit(&self) -> f64 {
        self.distances[1].limit
    }

    /// One for each of the model's channels.
    pub fn sensitivity(&self) -> Vec<Sensitivity> {
        sensitivity::of(self)
    }

    /// Reasons to distrust the model, each with its cure.
    pub fn cautions(&self) -> Vec<String> {
        cautions::of(self)
    }

    pub(super) fn press_rule(&self) -> Option<PressRule> {
        match self.trend {
            Trend::Press(rule) => Some(rule),
            Trend::Default | Trend::Off => None,
        }
    }
}
