//! A model with its limits worked out for some settings.

use std::sync::Arc;

use super::{PressRule, Sensitivity, Settings, Severity, Trend, cautions};
use crate::calibrate::sensitivity;
use crate::chart::Chart;
use crate::chart::board::{Board, Choices};
use crate::chart::distance::Space;
use crate::constants::OFF_DELAY;
use crate::episode::Rules;
use crate::expect::panel::Panel;
use crate::maths::lanes::{Lanes, padded};
use crate::model::{Model, chance};
use crate::rows::channel::ChannelKind;

/// Immutable, and shared by all the devices of a model.
#[derive(Clone, Debug)]
pub struct Detector {
    pub(super) model: Arc<Model>,
    pub(super) panel: Panel,
    pub(super) board: Board,
    pub(super) rules: Rules,
    /// With the rows for which it must hold.
    pub(super) press: Option<(PressRule, u32)>,
    /// That a healthy row starts a false alarm.
    chance: f64,
    /// 1 for each channel that wanders.
    pub(super) wanders: Vec<Lanes>,
    /// Whether a row is judged by the ones before it, so that the time between them matters.
    pub(super) is_paced: bool,
    /// Whether any channel is the sign of a fault that has a name.
    pub(super) has_signs: bool,
}

impl Detector {
    pub fn new(model: Arc<Model>, settings: &Settings) -> Result<Self, String> {
        model.validate()?;
        settings.check(model.components())?;
        let chance = chance(settings.false_alarms_per_month, model.period_seconds());
        let (least, press) = match settings.trend {
            Trend::Default => (Severity::Warning, None),
            Trend::Press(rule) => (Severity::Alarm, Some((rule, settings.on_delay.unwrap_or(1)))),
            Trend::Off => (Severity::Alarm, None),
        };
        let choices = Choices { chance, least, on_delay: settings.on_delay };
        let board = Board::new(&model.expectation, &model.limits, &choices);
        let channels = &model.expectation.channels;
        let rules = Rules::new(&board, channels.len(), settings.off_delay.unwrap_or(OFF_DELAY));
        let wanders = padded(channels.iter().map(|it| f32::from(it.slew.is_some())), 0.0);
        let is_paced = !model.is_textbook()
            && (model.lags() > 0 || channels.iter().any(|it| it.slew.is_some()));
        let has_signs = model.channels().iter().any(|it| matches!(it.kind, ChannelKind::Sign(_)));
        let panel = Panel::new(channels);
        Ok(Self { model, panel, board, rules, press, chance, wanders, is_paced, has_signs })
    }

    pub fn model(&self) -> &Arc<Model> {
        &self.model
    }

    pub fn t2_limit(&self) -> f64 {
        self.distance_limit(Space::T2)
    }

    pub fn spe_limit(&self) -> f64 {
        self.distance_limit(Space::Spe)
    }

    fn distance_limit(&self, space: Space) -> f64 {
        let mut lines = self.board.lines.iter();
        let line = lines.find(|it| matches!(it.chart, Chart::Distance(it) if it.space == space));
        line.and_then(|line| line.joint()).map_or(f64::NAN, |(_, limit)| f64::from(limit).powi(2))
    }

    /// One for each of the model's channels.
    pub fn sensitivity(&self) -> Vec<Sensitivity> {
        sensitivity::of(&self.model.expectation, &self.model.limits, &self.board)
    }

    /// Reasons to distrust the model, each with its cure.
    pub fn cautions(&self, sensitivity: &[Sensitivity]) -> Vec<String> {
        cautions::of(&self.model, self.chance, sensitivity)
    }
}
