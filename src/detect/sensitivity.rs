//! How small a change in one channel would be noticed.

use super::Detector;
use crate::model::matrix::dot;

/// In the channel's own units.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sensitivity {
    pub mean: f64,
    pub deviation: f64,
    /// The smallest step that raises an alarm within a few samples.
    pub sudden: Option<f64>,
    /// The smallest step that raises anything if it lasts.
    pub sustained: Option<f64>,
    /// Even a gross change would pass unnoticed.
    pub blind: bool,
}

pub(super) fn of(detector: &Detector) -> Vec<Sensitivity> {
    let model = &detector.model;
    let mut all: Vec<_> = (model.profiles.iter())
        .map(|p| Sensitivity {
            mean: p.mean,
            deviation: p.deviation,
            sudden: None,
            sustained: None,
            blind: true,
        })
        .collect();
    for (column, &channel) in detector.modelled.iter().enumerate() {
        let signature = model.projection.signature(column);
        let reach = f64::from(dot(signature, signature)).sqrt();
        let it = &mut all[channel];
        let step = |limit: f64| limit.sqrt() / reach * it.deviation;
        (it.sudden, it.sustained) =
            (Some(step(detector.spe_limit())), detector.limits.last().map(|&limit| step(limit)));
        it.blind = false;
    }
    all
}
