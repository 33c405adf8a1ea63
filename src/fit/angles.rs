//! Recognises angles that wrap at 360°, and finds where each is best measured from.

use super::{FitOptions, TrainingData};
use crate::expect::channel::{TURN, wrapped};
use crate::maths::quantile::median;
use crate::rows::channel::ChannelKind;

/// The mean of a direction's unit vectors is at least this long if it keeps to one side.
const ONE_SIDED: f64 = 0.7;

#[derive(Clone, Copy)]
pub(super) struct Angle {
    /// An earlier angle that it follows, as a nacelle follows the wind.
    pub from: Option<usize>,
    pub centre: f64,
    /// It goes all the way round, so none of its values is wrong.
    pub is_free: bool,
}

/// For each channel. `sampled` are some of the rows.
pub(super) fn find(
    data: &TrainingData,
    sampled: &[&[f64]],
    options: &FitOptions,
) -> Vec<Option<Angle>> {
    let mut angles: Vec<Option<Angle>> = Vec::new();
    for (channel, about) in data.channels.iter().enumerate() {
        let is_plain = options.textbook || about.kind != ChannelKind::Process;
        if !options.angles.contains(&about.name) && (is_plain || !wraps(data, sampled, channel)) {
            angles.push(None);
            continue;
        }
        let measured = |from: Option<usize>| {
            let (centre, length) = mean_direction(sampled, channel, from);
            (Angle { from, centre, is_free: length < ONE_SIDED }, length)
        };
        let own = measured(None);
        let free =
            (0..channel).filter(|&it| own.0.is_free && angles[it].is_some_and(|it| it.is_free));
        let best = free.map(Some).map(measured).max_by(|a, b| a.1.total_cmp(&b.1));
        angles.push(Some(best.map(|it| it.0).filter(|it| !it.is_free).unwrap_or(own.0)));
    }
    angles
}

/// Whether it stays within one turn, and steps across the seam about as it steps elsewhere.
fn wraps(data: &TrainingData, sampled: &[&[f64]], channel: usize) -> bool {
    let ends = sampled.iter().map(|row| row[channel]).filter(|value| value.is_finite());
    let (least, most) = ends.fold((TURN, -TURN), |(low, high), it| (it.min(low), it.max(high)));
    let is_within = |start: f64| least >= start && most <= start + TURN;
    if most - least < 0.9 * TURN || !(is_within(0.0) || is_within(-TURN / 2.0)) {
        return false;
    }
    let steps = (1..data.rows()).map(|row| data.row(row)[channel] - data.row(row - 1)[channel]);
    let steps = steps.map(f64::abs).filter(|step| *step > 0.0);
    let (across, plain): (Vec<f64>, Vec<f64>) = steps.partition(|step| *step > TURN / 2.0);
    let is_crossed = !across.is_empty();
    let (across, plain) =
        (median(across.into_iter().map(|it| wrapped(it).abs())), median(plain.into_iter()));
    // Steps at random would be a quarter of a turn.
    is_crossed && across < TURN / 8.0 && across < 10.0 * plain
}

/// The direction and length of the mean unit vector. A missing angle counts as a vector of none.
fn mean_direction(sampled: &[&[f64]], channel: usize, from: Option<usize>) -> (f64, f64) {
    let present = sampled.iter().filter(|row| row[channel].is_finite());
    let degrees = present.clone().map(|row| row[channel] - from.map_or(0.0, |from| row[from]));
    let vectors = degrees.filter(|it| it.is_finite()).map(|it| it.to_radians().sin_cos());
    let (y, x) = vectors.fold((0.0, 0.0), |(y, x), (sine, cosine)| (y + sine, x + cosine));
    (y.atan2(x).to_degrees(), y.hypot(x) / present.count().max(1) as f64)
}
