//! Reasons to distrust a model, in plain words.

use super::Sensitivity;
use crate::model::Model;
use crate::names::list;

/// Below this, the small components are mostly noise.
const ROWS_A_COLUMN: usize = 3;
/// A load that puts more of its variance between the folds swung fewer than about ten times.
const SLOW_LOAD_SHARE: f64 = 0.5;

/// `chance` is that of a healthy row starting a false alarm.
pub(super) fn of(model: &Model, chance: f64, sensitivity: &[Sensitivity]) -> Vec<String> {
    let (rows, columns) = (model.diagnostics().rows, model.expectation.projection.columns());
    let mut cautions = Vec::new();

    let channels = model.channels().iter().zip(sensitivity);
    let blind: Vec<_> = channels.filter(|(_, it)| it.blind).map(|(it, _)| &*it.name).collect();
    if !blind.is_empty() {
        cautions.push(format!(
            "The model is blind to any lasting change in {} that is smaller than its whole range \
             in training. Train on a longer or steadier stretch, without running in or faults, or \
             name what drives it with --context.",
            list(&blind)
        ));
    }

    if model.is_textbook() {
        cautions.push(
            "Textbook limits assume independent, normal samples and ignore the false-alarm rate \
             asked for. Use them to compare with other tools, not to watch a machine."
                .into(),
        );
    } else if rows as f64 * chance < 1.0 {
        let seen = in_words(rows as f64 * model.period_seconds());
        let needed = in_words(model.period_seconds() / chance);
        cautions.push(format!(
            "The data is too short to vouch for one false alarm in {needed}: it covers {seen}, \
             and the limits are extrapolated from that. Replay more healthy history to check \
             them, or train on every load and season that the machine meets."
        ));
    }

    if model.diagnostics().drift_share > SLOW_LOAD_SHARE {
        cautions.push(
            "The data holds only a few swings of a slow load, so false alarms may be many times \
             as frequent as asked. Train on twenty times the length of a swing or more."
                .into(),
        );
    }

    if rows < ROWS_A_COLUMN * columns {
        cautions.push(format!(
            "{rows} rows are few for {columns} columns, so small faults will be missed. Train on \
             {} rows or more, or use fewer lags or channels.",
            ROWS_A_COLUMN * columns
        ));
    }
    cautions
}

fn in_words(seconds: f64) -> String {
    let units = [(86_400.0, "days"), (3600.0, "hours"), (60.0, "minutes")];
    let (size, name) =
        units.into_iter().find(|(size, _)| seconds >= 2.0 * size).unwrap_or((1.0, "seconds"));
    format!("{:.0} {name}", seconds / size)
}
