//! The features of one cycle's curve of force, torque or pressure, of any length.

use crate::rows::channel::{Channel, ChannelKind};

/// The curve is cut into this many equal parts, and each gives its mean.
const PARTS: usize = 32;
const FIGURES: [&str; 4] = ["length", "highest", "lowest", "end"];

pub(super) fn channels(source: &str) -> Vec<Channel> {
    let parts = (0..PARTS).map(|part| format!("at {}%", (100 * part + 50) / PARTS));
    let names = parts.chain(FIGURES.map(String::from));
    names.map(|name| Channel::of(source, name, ChannelKind::Curve)).collect()
}

/// Points that are missing are passed over, unless they are more than a tenth.
pub(super) fn features(all: &[f32], out: &mut [f64]) {
    let points: Vec<f32> = all.iter().copied().filter(|point| point.is_finite()).collect();
    if 10 * points.len() <= 9 * all.len() {
        return out.fill(f64::NAN);
    }
    let (parts, figures) = out.split_at_mut(PARTS);
    let length = points.len() as f64 / PARTS as f64;
    for (part, mean) in parts.iter_mut().enumerate() {
        let (from, to) = (part as f64 * length, (part + 1) as f64 * length);
        // A point counts by how much of it lies in the part.
        let share =
            |at: usize| f64::from(points[at]) * (to.min(at as f64 + 1.0) - from.max(at as f64));
        *mean = (from as usize..(to.ceil() as usize).min(points.len())).map(share).sum::<f64>()
            / length;
    }
    let [highest, lowest] =
        [f32::max, f32::min].map(|pick| points.iter().copied().fold(points[0], pick));
    figures.copy_from_slice(
        &[all.len() as f32, highest, lowest, points[points.len() - 1]].map(f64::from),
    );
}
