//! Finds what would blind a model if it were learned: a rare shutdown, and lone wild values.
//! A plant's ordinary upsets are left in, or it would alarm at each of them.

use super::matrix::vectorised;
use super::profile::Scale;
use super::quantile::quantile;
use super::runs::{Runs, batches, count, joined, without};
use super::signals::Signals;
use super::{Channel, ChannelKind, TrainingData, parallel};

/// Rows that the medians are taken from.
const SAMPLED_ROWS: usize = 1000;
/// In robust deviations: half the channels this far out at once are another state of the machine.
const STOP_DISTANCE: f64 = 6.0;
const SHORTEST_STOP: usize = 10;
/// A state that comes more often is part of normal running.
const MOST_STOPS: usize = 3;
/// In 99th percentiles of the distance from the median, so that a heavy tail is left whole.
const SPIKE_DISTANCE: f64 = 5.0;
const LONGEST_SPIKE: usize = 2;

/// The levels beyond which a channel looks stopped, and wild. Infinite if it mostly rests.
#[derive(Clone, Copy)]
pub(super) struct Fences {
    stop: f32,
    spike: f32,
}

/// Each channel's scale and fences.
pub(super) fn scales(data: &TrainingData, textbook: bool) -> (Vec<Scale>, Vec<Fences>) {
    let (rows, width) = (data.rows(), data.channels.len());
    // One row at random from each stride, so as not to fall in step with a machine's cycle.
    let mut random = fastrand::Rng::with_seed(0);
    let stride = rows.div_ceil(SAMPLED_ROWS);
    let sampled: Vec<_> =
        (0..rows / stride).map(|n| n * stride + random.u32(..stride as u32) as usize).collect();
    let scales = parallel::map(0..width, |channel| {
        let kind = data.channels[channel].kind;
        let decibels = !textbook && matches!(kind, ChannelKind::Overall | ChannelKind::Summary);
        let mut scale = Scale { decibels, centre: 0.0, gain: 1.0 };
        let readings = sampled.iter().map(|&row| data.row(row)[channel]);
        let mut values: Vec<_> =
            readings.filter(|it| it.is_finite()).map(|it| scale.linear(it)).collect();
        scale.centre = quantile(&mut values, 0.5);
        values.iter_mut().for_each(|value| *value = (*value - scale.centre).abs());
        let deviation = 1.4826 * quantile(&mut values, 0.5);
        let outer = quantile(&mut values, 0.99);
        values.retain(|&distance| distance > 0.0);
        if kind == ChannelKind::Process || (textbook && kind != ChannelKind::Band) {
            let units = [quantile(&mut values, 0.5), scale.centre.abs()];
            scale.gain = units.map(f64::recip).into_iter().find(|it| it.is_normal()).unwrap_or(1.0);
        }
        // A machine that stands for over half its time has no robust deviation, but can have a spike.
        let often_moves = 5 * values.len() > sampled.len();
        let fence = |at: f64| {
            if at > 0.0 && often_moves { (at * scale.gain) as f32 } else { f32::INFINITY }
        };
        (
            scale,
            Fences { stop: fence(STOP_DISTANCE * deviation), spike: fence(SPIKE_DISTANCE * outer) },
        )
    });
    scales.into_iter().unzip()
}

/// Takes stops out of the stretches and spikes out of the levels, and says so in `notes`.
pub(super) fn screen(
    channels: &[Channel],
    levels: &mut Signals,
    fences: &[Fences],
    stretches: &mut Runs,
    notes: &mut Vec<String>,
) {
    let unusual = parallel::map(batches(stretches, 4096), |rows| {
        vectorised(
            #[inline(always)]
            || {
                let mut unusual = Vec::new();
                for row in rows {
                    let (mut far, mut wild) = (0u32, false);
                    for (level, fences) in levels.sample(row).iter().zip(fences) {
                        far += u32::from(level.abs() > fences.stop);
                        wild |= level.abs() > fences.spike;
                    }
                    unusual.extend((far > 0 || wild).then_some((row, far as usize)));
                }
                unusual
            },
        )
    })
    .concat();

    let varying = fences.iter().filter(|fences| fences.stop.is_finite()).count();
    let stopped = unusual.iter().filter(|(_, far)| 2 * far >= varying.max(3));
    let mut stops = joined(stopped.map(|(row, _)| *row));
    stops.retain(|stop| stop.len() >= SHORTEST_STOP);
    if (1..=MOST_STOPS).contains(&stops.len()) {
        let before = count(stretches);
        for stop in &stops {
            // Running down and starting up go with it.
            let margin = stop.len() / 10 + 2;
            let widened = stop.start.saturating_sub(margin)..stop.end + margin;
            *stretches = without(stretches, &[widened]);
        }
        notes.push(format!(
            "{} rows were left out, the first near row {}: most channels are far from their usual \
             values there, as in a shutdown. Without a run condition, the next one raises an alarm.",
            before - count(stretches),
            stops[0].start + 1
        ));
    }

    let kept = |row: &usize| {
        let next = stretches.partition_point(|stretch| stretch.end <= *row);
        stretches.get(next).is_some_and(|stretch| stretch.contains(row))
    };
    let suspects: Vec<_> = unusual.iter().map(|(row, _)| *row).filter(kept).collect();
    let mut spiked = Vec::new();
    for (column, fences) in fences.iter().enumerate() {
        let is_wild = |row: &usize| levels.sample(*row)[column].abs() > fences.spike;
        let wild = joined(suspects.iter().copied().filter(is_wild));
        for row in wild.into_iter().filter(|run| run.len() <= LONGEST_SPIKE).flatten() {
            levels.forget(row, column);
            spiked.push(channels[column].name.as_str());
        }
    }
    let spikes = spiked.len();
    spiked.dedup();
    if spikes > 0 {
        let names = crate::names::list(&spiked);
        notes.push(format!("Lone wild values were taken as missing: {spikes}, in {names}."));
    }
}
