//! Names a rotating machine's fault, where only one name fits.

use crate::chart::board::State;
use crate::chart::size::WINDOWS;
use crate::constants::{CLEAR_DECIBELS, CLEAR_LEAD, SMALLEST_BURST};
use crate::maths::lanes::{LANES, Lanes};
use crate::maths::quantile::median;
use crate::rows::channel::{Channel, ChannelKind, Diagnosis};

pub(crate) fn diagnose(
    channels: &[Channel],
    charts: &State,
    deviations: &[Lanes],
) -> Option<Diagnosis> {
    let rise = |at: usize| charts.sizes[at / LANES].means[0][at % LANES];
    let sign = |(at, channel): (usize, &Channel)| match channel.kind {
        ChannelKind::Sign(fault) => Some((at, fault)),
        _ => None,
    };
    let signs: Vec<(usize, Diagnosis)> = channels.iter().enumerate().filter_map(sign).collect();
    let bands = (0..channels.len())
        .filter(|&at| !signs.is_empty() && channels[at].kind == ChannelKind::Band);
    // More noise, or another gain, lifts every order too. An envelope's lines are measured against theirs.
    let everywhere = (median(bands.map(|at| rise(at).into())) as f32).max(0.0);
    let own = |&(at, fault): &(usize, Diagnosis)| {
        rise(at) - if fault.is_of_bearing() { 0.0 } else { everywhere }
    };
    let is_clear = |sign: &&(usize, Diagnosis)| {
        let unsure = deviations.as_flattened()[sign.0] / (2.0 * WINDOWS[0] - 1.0).sqrt();
        let allows = |rival: &(usize, Diagnosis)| match rival.1 {
            other if other == sign.1 => true,
            other if other < sign.1 || other.is_of_bearing() => {
                own(rival) < (own(sign) / CLEAR_LEAD).max(own(sign) - CLEAR_LEAD * CLEAR_DECIBELS)
            }
            _ => sign.1.is_of_bearing() || own(rival) < own(sign) * CLEAR_LEAD / 2.0,
        };
        // A bearing that is breaking up shakes everything.
        (sign.1.is_of_bearing() || everywhere < CLEAR_DECIBELS)
            && own(sign) > CLEAR_DECIBELS.max(SMALLEST_BURST * unsure)
            && signs.iter().all(allows)
    };
    signs.iter().filter(is_clear).map(|(_, fault)| *fault).min()
}
