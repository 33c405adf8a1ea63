//! Which channels are to blame, and what they should have read.

use super::missing::Estimator;
use super::{Detector, Tracker};
use crate::model::ChannelKind;
use crate::model::averages::{CLIP, Kind};
use crate::model::matrix::dot;
use crate::model::profile::Treatment;

/// Keeps a channel whose twin is missing from being charged without bound.
const LEAST_LEFT: f32 = 0.1;

/// A channel's part in what is wrong, in its own units.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Contribution {
    pub channel: usize,
    pub share: f64,
    /// NaN if it is missing.
    pub value: f64,
    pub expected: f64,
}

impl Tracker {
    /// Every channel, largest share first; the shares add up to 1.
    pub fn explain(&self, detector: &Detector) -> Vec<Contribution> {
        // Squaring keeps the noise of many sound channels from outweighing one faulty one.
        let weights: Vec<f64> = (self.channel_loads(detector).into_iter())
            .map(|load| f64::from(load).powi(2).max(f64::MIN_POSITIVE))
            .collect();
        let total: f64 = weights.iter().sum();
        let mut order: Vec<usize> = (0..weights.len()).collect();
        order.sort_by(|&a, &b| weights[b].total_cmp(&weights[a]));
        let expected = self.expected_levels(detector, &order);
        let contribution = |channel: usize| Contribution {
            channel,
            share: weights[channel] / total,
            value: self.channels[channel].reading,
            expected: detector.model.profiles[channel].scale.reading(expected[channel]),
        };
        order.into_iter().map(contribution).collect()
    }

    /// The highest load that each channel bears in any statistic. A fault in one channel shows
    /// in the surprise of those related to it too, so a channel is charged with as much of the
    /// surprise as a step in it alone would explain.
    fn channel_loads(&self, detector: &Detector) -> Vec<f32> {
        let (projection, layout) = (&detector.model.projection, detector.loads.layout);
        let mut estimator = Estimator::default();
        for (column, &channel) in detector.modelled.iter().enumerate() {
            estimator.unknown.extend(self.channels[channel].estimated_cells(column, layout.width));
        }
        // A sudden step and a lasting one, each with the squared length that is left of it after
        // the estimates of missing channels have absorbed what they can.
        let mut row = vec![0.0; projection.columns()];
        let mut step = |column: usize, lags: usize| {
            let direction = projection.step_signature(column, 0..=lags);
            let mut left = direction.clone();
            estimator.fill(&detector.model, &mut row, &mut left);
            let length = dot(&direction, &left).max(LEAST_LEFT * dot(&direction, &direction));
            (direction, length)
        };
        let steps: Vec<_> =
            (0..layout.width).map(|it| [step(it, 0), step(it, projection.lags())]).collect();
        let explained = |column: usize, kind: Kind| {
            let along = |(direction, length): &(Vec<f32>, f32)| {
                dot(direction, self.averages.row(layout, kind)).powi(2) / length
            };
            steps[column].iter().map(along).fold(0.0, f32::max)
        };

        let mut loads = vec![0f32; layout.width];
        for (_, statistic, threshold) in detector.loads.watched() {
            let Some(column) = statistic.column else { continue };
            let load = match statistic.kind {
                // One row is noisier than the three of a burst.
                Kind::Burst => explained(column, Kind::Burst) / (2.0 * threshold.limit as f32),
                // A limit that no average can reach must not excuse its channel.
                kind @ Kind::Shift(_) => {
                    explained(column, kind) / (threshold.limit as f32).min(CLIP * CLIP)
                }
                kind @ Kind::Spread(_) => threshold.load(self.averages.row(layout, kind)[column]),
            };
            loads[column] = loads[column].max(load);
        }
        let mut by_channel: Vec<f32> = self.channels.iter().map(|it| it.range_load).collect();
        for (column, &channel) in detector.modelled.iter().enumerate() {
            let load =
                if layout.windows > 0 { loads[column] } else { explained(column, Kind::Burst) };
            let measured = self.channels[channel].estimated & 1 == 0;
            by_channel[channel] = by_channel[channel].max(if measured { load } else { 0.0 });
        }
        by_channel
    }

    /// A process channel is expected where the others put it. They are taken in order of blame
    /// and put right in turn, so that a faulty one does not mislead the rest. A waveform feature
    /// is expected at its healthy mean, since wear moves many at once.
    fn expected_levels(&self, detector: &Detector, order: &[usize]) -> Vec<f32> {
        let (model, projection) = (&detector.model, &detector.model.projection);
        let z_score = |(column, &channel): (usize, &usize)| {
            let state = &self.channels[channel];
            let signal = model.profiles[channel].signal(state.level, state.baseline);
            let z = (signal - projection.mean(column)) * projection.scale(column);
            if z.is_nan() { 0.0 } else { z }
        };
        let mut sample: Vec<f32> = detector.modelled.iter().enumerate().map(z_score).collect();
        let mut expected: Vec<f32> = model.profiles.iter().map(|profile| profile.mean).collect();
        let estimated = order.iter().filter(|&&it| self.channels[it].estimated & 1 == 1);
        for &channel in estimated.chain(order) {
            let Ok(column) = detector.modelled.binary_search(&channel) else { continue };
            let weights = model.relations.column(column);
            sample[column] = 0.0;
            sample[column] = -dot(weights, &sample) / weights[column].max(f32::MIN_POSITIVE);
            let state = &self.channels[channel];
            let signal = projection.mean(column) + sample[column] / projection.scale(column);
            let level = match model.profiles[channel].treatment {
                Treatment::Change if state.range_load > 1.0 => continue,
                Treatment::Change => state.baseline + signal,
                Treatment::Level | Treatment::Steady => signal,
            };
            if level.is_finite() && model.channels()[channel].kind == ChannelKind::Process {
                expected[channel] = level;
            }
        }
        expected
    }
}
