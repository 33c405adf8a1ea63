//! How small a step in one channel would be noticed. The model is linear, so a step's effect on
//! each statistic can be worked out and set against that statistic's limit.

use super::tracker::RANGE_ALARM;
use super::{Detector, Trend};
use crate::model::averages::{BURST, CLIP, GROSS, Kind, Statistic};
use crate::model::limits::Threshold;
use crate::model::matrix::dot;
use crate::model::profile::{Profile, Treatment};
use crate::model::projection::Projected;

/// A channel is blind if only a lasting step of more deviations than this is noticed.
const BLIND_DEVIATIONS: f32 = 20.0;
/// Deviations of noise by which a step must clear a limit, to be noticed nearly always.
const NOISE_MARGIN: f32 = 3.0;
/// And for a step that lasts, which has many tries.
const LASTING_MARGIN: f32 = 1.0;

/// In the channel's own units. A step is a rise from the mean in this channel alone.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sensitivity {
    pub mean: f64,
    pub deviation: f64,
    /// The smallest step that raises an alarm within about ten samples.
    pub sudden: Option<f64>,
    /// The smallest step that raises a warning or an alarm, and keeps it, if the step lasts.
    pub sustained: Option<f64>,
    /// Even a gross lasting change would pass unnoticed.
    pub blind: bool,
}

pub(super) fn of(detector: &Detector) -> Vec<Sensitivity> {
    let model = &detector.model;
    let watched: Vec<_> = detector.loads.watched().map(|(_, it, limit)| (it, limit)).collect();
    let sensitivity = |(channel, profile): (usize, &Profile)| {
        let (mut sudden, mut sustained) = by_range(detector, profile);
        if let Ok(column) = detector.modelled.binary_search(&channel) {
            let step = Step { detector, watched: &watched, column };
            let material = model
                .materiality
                .tolerance(column)
                .map_or(0.0, |tolerance| tolerance + profile.deviation);
            if profile.treatment == Treatment::Level {
                let first_rows: Vec<_> = (0..BURST).map(|rows| step.surprise(rows)).collect();
                let first_burst = step.by_burst(&first_rows, NOISE_MARGIN);
                let settled = [step.surprise(usize::MAX)];
                let later_burst = step.by_burst(&settled, LASTING_MARGIN);
                sudden = first_burst.min(step.by_distance()).max(material);
                sustained = step.by_shift(&settled[0]).min(later_burst).max(material).min(sudden);
            }
        }
        let mean = profile.scale.reading(profile.mean);
        let rise = |levels: f32| profile.scale.reading(profile.mean + levels) - mean;
        let known = |levels: f32| levels.is_finite().then(|| rise(levels));
        Sensitivity {
            mean,
            deviation: rise(profile.deviation),
            sudden: known(sudden),
            sustained: known(sustained),
            blind: profile.is_modelled() && sustained > BLIND_DEVIATIONS * profile.deviation,
        }
    };
    model.profiles.iter().enumerate().map(sensitivity).collect()
}

/// The steps that take a channel from anywhere in its range to an alarm and to a warning.
fn by_range(detector: &Detector, profile: &Profile) -> (f32, f32) {
    const JUST_OVER: f32 = 1.01;
    let Some(leeway) = profile.leeway else { return (f32::INFINITY, f32::INFINITY) };
    let step = |load: f32| JUST_OVER * load.sqrt() * leeway + profile.middle() - profile.range[0];
    let alarm = if profile.deviation > 0.0 { step(RANGE_ALARM) } else { f32::INFINITY };
    (alarm, if detector.trend == Trend::Default { step(1.0) } else { alarm })
}

/// A step in one column. Each method gives its smallest size in levels, or infinity.
struct Step<'a> {
    detector: &'a Detector,
    watched: &'a [(Statistic, Threshold)],
    column: usize,
}

impl Step<'_> {
    /// The surprise that a step of one gives, so many rows after it.
    fn surprise(&self, rows: usize) -> Vec<f32> {
        let projection = &self.detector.model.projection;
        projection.step_signature(self.column, 0..=rows.min(projection.lags()))
    }

    fn by_distance(&self) -> f32 {
        let projection = &self.detector.model.projection;
        let mut row = vec![0.0; projection.columns()];
        for column in (self.column..row.len()).step_by(projection.width()) {
            row[column] = projection.scale(column);
        }
        let mut projected = Projected::default();
        projection.project(&row, &mut projected);
        // T² has unit noise along the step; SPE has what the channel leaves in the residual.
        let noises = [1.0, (self.detector.distances[1].typical as f32 / row.len() as f32).sqrt()];
        let gains = [projected.t2[0], projected.spe[0]];
        let sizes =
            self.detector.distances.iter().zip(gains).zip(noises).map(|((it, gain), noise)| {
                (((it.limit - it.typical) as f32).sqrt() + NOISE_MARGIN * noise) / gain.sqrt()
            });
        sizes.fold(f32::INFINITY, f32::min)
    }

    /// `rows` are the surprises that are to make the burst.
    fn by_burst(&self, rows: &[Vec<f32>], margin: f32) -> f32 {
        let largest = rows.iter().flatten().fold(0f32, |most, value| most.max(value.abs()));
        let sizes = self.watched.iter().filter_map(|(statistic, threshold)| {
            let column = statistic.column.filter(|_| statistic.kind == Kind::Burst)?;
            let sign = rows[0][column].signum();
            let least = rows.iter().map(|row| sign * row[column]).fold(f32::INFINITY, f32::min);
            let size = (threshold.limit.sqrt() as f32 + margin) / least;
            (least > 0.0 && size * largest <= GROSS).then_some(size)
        });
        sizes.fold(f32::INFINITY, f32::min)
    }

    /// `surprise` is what the step gives once it has reached every lag.
    fn by_shift(&self, surprise: &[f32]) -> f32 {
        if self.detector.trend != Trend::Default {
            return f32::INFINITY;
        }
        let largest = surprise.iter().fold(0f32, |most, value| most.max(value.abs()));
        let length = dot(surprise, surprise).sqrt();
        let sizes = self.watched.iter().filter_map(|(statistic, threshold)| {
            let Kind::Shift(_) = statistic.kind else { return None };
            let (typical, limit) = (threshold.typical as f32, threshold.limit as f32);
            let size = match statistic.column {
                Some(column) => (limit.sqrt() + typical.sqrt()) / surprise[column].abs(),
                None => {
                    ((limit - typical).sqrt() + (typical / surprise.len() as f32).sqrt()) / length
                }
            };
            // Near the clip, a larger step no longer moves the average.
            (size * largest < CLIP - 0.5).then_some(size)
        });
        sizes.fold(f32::INFINITY, f32::min)
    }
}
