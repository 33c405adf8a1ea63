//! Lets channels be as noisy as they are in the present state.

use super::present::Present;
use crate::{
    expect::{Expectation, regimes::Regimes, row::Source},
    fit::noisier_regime,
    maths::quantile::quantile,
};

/// Scores that spread by less than this are as they were.
const NOISIER: f32 = 1.25;
/// Each round takes the noisiest channel, as the others may only be following it.
const ROUNDS: usize = 4;

/// Each channel's deviation from one row's score to the next, which a drift or a spike does not widen.
fn spreads(expectation: &Expectation, present: &Present, source: Source) -> Vec<f32> {
    const MEDIAN_STEP: f64 = 0.954;
    let mut all = vec![Vec::new(); expectation.channels.len()];
    present.follow(expectation, |_, row| {
        let cells = row.scores(source).as_flattened().iter().zip(row.known.as_flattened());
        let known = all.iter_mut().zip(cells).filter(|(_, (_, known))| **known > 0.0);
        known.for_each(|(own, (score, _))| own.push(f64::from(*score)));
    });
    let spread = |(scores, channel): (&Vec<f64>, &crate::expect::channel::ChannelModel)| {
        let mut steps: Vec<f64> = scores.windows(2).map(|pair| (pair[1] - pair[0]).abs()).collect();
        let spread = (quantile(&mut steps, 0.5) / MEDIAN_STEP) as f32;
        // The median of few steps is unsure.
        let is_sure = spread > NOISIER + 3.0 / (steps.len() as f32).sqrt();
        if is_sure && channel.role.is_predicted() { spread } else { 1.0 }
    };
    all.iter().zip(&expectation.channels).map(spread).collect()
}

/// Gives the channels that have become noisier.
pub(super) fn amend(expectation: &mut Expectation, present: &Present) -> Vec<usize> {
    let mut noisier = Vec::new();
    for _ in 0..ROUNDS {
        let (spreads, channels) =
            (spreads(expectation, present, Source::Residual), &expectation.channels);
        let most = spreads.iter().copied().fold(1.0, f32::max);
        let is_taken = |at: &usize| {
            spreads[*at] > 1.0 && (spreads[*at] == most || channels[*at].role.is_feature())
        };
        let taken: Vec<usize> = (0..channels.len()).filter(is_taken).collect();
        let mut noise = vec![0.0; channels.len()];
        taken
            .iter()
            .for_each(|&at| noise[at] = (spreads[at].powi(2) - 1.0) * channels[at].noise.powi(2));
        let each =
            (0..expectation.regimes.count()).map(|it| noisier_regime(expectation, it, &noise));
        let Some(each) = (!taken.is_empty()).then(|| each.collect::<Option<Vec<_>>>()).flatten()
        else {
            break;
        };
        let (regimes, by_context): (Vec<_>, Vec<_>) = each.into_iter().unzip();
        expectation.regimes = Regimes::new(expectation.regimes.inputs().into(), &regimes);
        if let Some(old) = &mut expectation.by_context {
            *old = Regimes::new(
                old.inputs().into(),
                &Vec::from_iter(by_context.into_iter().flatten()),
            );
        }
        taken.iter().for_each(|&at| expectation.channels[at].noise *= spreads[at]);
        noisier.extend(taken);
    }
    let spreads = spreads(expectation, present, Source::Innovation);
    for column in expectation.projection.signatures_mut() {
        column.iter_mut().zip(&spreads).for_each(|(cell, spread)| *cell /= spread);
    }
    noisier.extend((0..spreads.len()).filter(|&at| spreads[at] > 1.0));
    noisier
}
