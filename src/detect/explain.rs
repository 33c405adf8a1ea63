//! Which channels are to blame, and what they should have read.

use super::{Detector, Tracker};
use crate::model::matrix::dot;

/// A channel's part in what is wrong, in its own units.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Contribution {
    pub channel: usize,
    pub share: f64,
    pub value: f64,
    pub expected: f64,
}

impl Tracker {
    /// Every channel, largest share first; the shares add up to 1.
    pub fn explain(&self, detector: &Detector) -> Vec<Contribution> {
        let (model, projection) = (&detector.model, &detector.model.projection);
        let surprise = self.averages.means.get(..projection.width()).unwrap_or(&self.surprise);
        let mut all: Vec<_> = (self.channels.iter().enumerate())
            .map(|(channel, state)| Contribution {
                channel,
                share: 1e-12,
                value: state.value,
                expected: model.profiles[channel].mean,
            })
            .collect();
        for (column, &channel) in detector.modelled.iter().enumerate() {
            let signature = projection.signature(column);
            let reach = dot(signature, signature);
            let excess = dot(signature, &self.surprise) / reach / projection.scale(column);
            let it = &mut all[channel];
            it.share += f64::from(dot(signature, surprise).powi(2) / reach);
            it.expected = it.value - f64::from(excess) * model.profiles[channel].deviation;
        }
        let total: f64 = all.iter().map(|it| it.share).sum();
        all.iter_mut().for_each(|it| it.share /= total);
        all.sort_by(|a, b| b.share.total_cmp(&a.share));
        all
    }
}
