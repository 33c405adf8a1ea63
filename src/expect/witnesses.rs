//! Which channels may explain the others: none that is missing, and none that is blamed.

use fearless_simd::Simd;

use super::regimes::{Regimes, Residuals};
use super::row::Row;
use super::{Buffers, Expectation};
use crate::maths::lanes::{LANES, Lanes, lanes};

/// The rate at which two predictions are compared.
const RATE: f32 = 1.0 / 8.0;

#[derive(Default)]
pub(super) struct Witnesses {
    without_missing: Option<Box<Reduced>>,
    without_blamed: Option<Box<Reduced>>,
}

/// The regimes without some of their inputs.
struct Reduced {
    left_out: Vec<usize>,
    regimes: Regimes,
    by_context: Option<Regimes>,
    /// Above 0 for a channel that those inputs still explain twice as well as the rest do.
    loss: Vec<Lanes>,
}

impl Witnesses {
    /// Writes the row's residuals. The buffers list the missing channels.
    #[inline(always)]
    pub fn compare(
        &mut self,
        simd: impl Simd,
        expectation: &Expectation,
        isolated: &[usize],
        Buffers { left_out, regimes: buffers, unisolated, .. }: &mut Buffers,
        row: &mut Row,
    ) {
        let sample = (&row.levels[..], &row.known[..]);
        left_out.retain(|channel| expectation.regimes.inputs().binary_search(channel).is_ok());
        let (regimes, by_context) =
            match Reduced::of(&mut self.without_missing, expectation, left_out) {
                Some(reduced) => (&reduced.regimes, &reduced.by_context),
                None => (&expectation.regimes, &expectation.by_context),
            };
        let mut each = [Some((regimes, &mut row.residuals)), None, None];
        each[1] = by_context.as_ref().map(|regimes| (regimes, &mut row.context_residuals));
        left_out.extend(isolated);
        left_out.retain(|_| !isolated.is_empty());
        let reduced = Reduced::of(&mut self.without_blamed, expectation, left_out);
        let (regimes, loss) = reduced.map(|it| (&it.regimes, &mut it.loss)).unzip();
        each[2] = regimes.map(|regimes| (regimes, &mut *unisolated));
        for (regimes, residuals) in each.into_iter().flatten() {
            regimes.predict(simd, sample, buffers, residuals);
        }
        // Context alone has nothing to correct it beyond its trained range.
        for scores in row.context_residuals.scores.iter_mut().filter(|_| row.trust < 1.0) {
            *scores = lanes(|i| row.trust * scores[i]);
        }
        if let Some(loss) = loss {
            std::mem::swap(&mut row.residuals, unisolated);
            excuse(&mut row.residuals, unisolated, loss);
        }
    }
}

impl Reduced {
    #[inline(always)]
    fn of<'a>(
        kept: &'a mut Option<Box<Self>>,
        Expectation { regimes, by_context, channels, .. }: &Expectation,
        left_out: &[usize],
    ) -> Option<&'a mut Self> {
        kept.take_if(|reduced| reduced.left_out != left_out);
        if kept.is_none() && !left_out.is_empty() {
            *kept = Some(Box::new(Self {
                regimes: regimes.without(left_out),
                by_context: by_context.as_ref().map(|regimes| regimes.without(left_out)),
                left_out: left_out.into(),
                loss: vec![[0.0; LANES]; channels.len().div_ceil(LANES)],
            }));
        }
        kept.as_deref_mut()
    }
}

/// A blamed channel may have been right after all, and the only one to know the weather. A channel
/// that still agrees with it is not blamed in turn.
#[inline(always)]
fn excuse(isolated: &mut Residuals, unisolated: &Residuals, loss: &mut [Lanes]) {
    for (group, loss) in loss.iter_mut().enumerate() {
        let (own, other) = (isolated.errors[group], unisolated.errors[group]);
        let deviation = isolated.deviations[group];
        let lost =
            lanes(|i| ((own[i].abs() - 2.0 * other[i].abs()) / deviation[i]).clamp(-1.0, 1.0));
        *loss = lanes(|i| loss[i] + RATE * (lost[i] - loss[i]));
        let pick =
            |own: Lanes, other: Lanes| lanes(|i| if loss[i] > 0.0 { other[i] } else { own[i] });
        isolated.expected[group] = pick(isolated.expected[group], unisolated.expected[group]);
        isolated.errors[group] = pick(own, other);
        isolated.scores[group] = lanes(|i| isolated.errors[group][i] / deviation[i]);
    }
}
