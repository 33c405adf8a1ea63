//! What can be changed without training again.

use crate::chart::press::PressRule;

#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    /// For each device, in 30 days of healthy running.
    pub false_alarms_per_month: f64,
    pub trend: Trend,
    /// Samples in a row over a limit before a severity is raised; `None` follows the model.
    pub on_delay: Option<u32>,
    /// Normal samples in a row before it clears; `None` follows the model.
    pub off_delay: Option<u32>,
}

impl Default for Settings {
    fn default() -> Self {
        Self { false_alarms_per_month: 1.0, trend: Trend::Default, on_delay: None, off_delay: None }
    }
}

/// What raises a warning.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Trend {
    /// Moving averages over several windows, with limits from unseen rows.
    #[default]
    Default,
    Press(PressRule),
    Off,
}

impl Settings {
    /// Checks them against a model that keeps this many components.
    pub(super) fn check(&self, components: usize) -> Result<(), String> {
        const LONGEST: usize = 1000;
        let rate = self.false_alarms_per_month;
        if !(rate.is_finite() && rate > 0.0) {
            return Err(format!("false alarms per month must be above 0, not {rate}"));
        }
        let Trend::Press(PressRule { component, window, run, .. }) = self.trend else {
            return Ok(());
        };
        if !(1..=components).contains(&component) {
            Err(format!(
                "the press rule watches component {component}, but the model has 1 to \
                 {components}; watch another, or train with more components"
            ))
        } else if !(2..=LONGEST).contains(&window) {
            Err(format!("the press rule's window must be 2 to {LONGEST} samples, not {window}"))
        } else if !(1..=LONGEST).contains(&run) {
            Err(format!("the press rule's run must be 1 to {LONGEST} samples, not {run}"))
        } else {
            Ok(())
        }
    }
}
