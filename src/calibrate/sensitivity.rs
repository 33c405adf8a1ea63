//! How small a step in one channel would be noticed. Steps are injected into the real charts, and
//! halved or doubled until they only just cross a limit. Each channel has a lane of its own, so
//! all are tried at once.

use crate::chart::board::{Board, Ratios, State, spike_delay};
use crate::chart::distance::Space;
use crate::chart::limit::Limits;
use crate::chart::{Chart, Severity};
use crate::constants::GROSS;
use crate::expect::Expectation;
use crate::expect::projection::Projected;
use crate::expect::row::Row;
use crate::maths::lanes::{LANES, lanes, larger, vectorised};

/// Steps are sought from 2^-this to 2^this times a channel's deviation,
const OCTAVES: f32 = 12.0;
/// and found to within 3%.
const HALVINGS: i32 = 9;

/// The injected rows have no noise, so a step must clear a limit by enough to do so in spite of it.
const CLEAR_RATIO: f32 = 1.2;

/// In the channel's own units. A step is a rise in this channel alone.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sensitivity {
    pub mean: f64,
    pub deviation: f64,
    /// The smallest step that raises an alarm within about ten samples.
    pub sudden: Option<f64>,
    /// The smallest change that raises a warning or an alarm if it lasts, even without a jump.
    pub sustained: Option<f64>,
    /// That is more than the channel's whole range in training.
    pub blind: bool,
}

struct Trial {
    least: Severity,
    rows: u32,
    /// Deviations taken off each score.
    margin: f32,
}

pub(crate) fn of(expectation: &Expectation, limits: &Limits, board: &Board) -> Vec<Sensitivity> {
    let (channels, delay) = (&expectation.channels, spike_delay(expectation.projection.lags()));
    let sudden = Trial { least: Severity::Alarm, rows: delay + 3, margin: 2.5 };
    let lasting = delay + 3 * board.longest_window() / 2;
    let lasting = Trial { least: Severity::Warning, rows: lasting, margin: 0.0 };
    let (sudden, lasting) = rayon::join(
        || sudden.smallest(expectation, board),
        || lasting.smallest(expectation, board),
    );
    let sensitivity = |at: usize| {
        let channel = &channels[at];
        let matters = limits.gauges.tolerance(at).map_or(0.0, |it| it + channel.deviation);
        let sudden = sudden[at].min(by_distance(expectation, board, at)).max(matters);
        let sustained = lasting[at].max(matters);
        let sustained = if channel.slew.is_some() { sustained } else { sustained.min(sudden) };
        let mean = channel.scale.reading(channel.mean);
        let rise = |levels: f32| channel.scale.reading(channel.mean + levels) - mean;
        let known = |levels: f32| levels.is_finite().then(|| rise(levels));
        Sensitivity {
            mean,
            deviation: rise(channel.deviation),
            sudden: known(sudden),
            sustained: known(sustained),
            blind: channel.role.is_predicted() && sustained > channel.range[1] - channel.range[0],
        }
    };
    (0..channels.len()).map(sensitivity).collect()
}

impl Trial {
    /// For each channel, in levels; infinite if none is noticed.
    fn smallest(&self, expectation: &Expectation, board: &Board) -> Vec<f32> {
        let (channels, board) = (&expectation.channels, board.of_single_channels(self.least));
        let step = |at: usize, octave: f32| {
            octave.exp2() * channels[at].deviation.max(channels[at].leeway / 100.0)
        };
        let steps =
            |octaves: &[f32]| Vec::from_iter((0..octaves.len()).map(|at| step(at, octaves[at])));
        let mut healthy = board.start();
        self.inject(expectation, &board, &mut healthy, &vec![0.0; channels.len()]);
        let mut noticed = vec![OCTAVES; channels.len()];
        for halving in 0..HALVINGS {
            let tried: Vec<f32> =
                noticed.iter().map(|it| it - OCTAVES * 0.5f32.powi(halving)).collect();
            let ratios = self.inject(expectation, &board, &mut healthy.clone(), &steps(&tried));
            for at in (0..channels.len()).filter(|&at| ratios[at] > CLEAR_RATIO) {
                noticed[at] = tried[at];
            }
        }
        noticed.iter_mut().filter(|it| **it == OCTAVES).for_each(|it| *it = f32::INFINITY);
        steps(&noticed)
    }

    /// The highest ratio that each channel reaches after its step.
    fn inject(
        &self,
        expectation: &Expectation,
        board: &Board,
        state: &mut State,
        steps: &[f32],
    ) -> Vec<f32> {
        let Expectation { channels, projection, .. } = expectation;
        let (width, lags, mut row) = (channels.len(), projection.lags(), Row::default());
        row.resize(width);
        row.residuals.resize(row.known.len());
        row.context_residuals.resize(row.known.len());
        row.known.fill([1.0; LANES]);
        row.trust = 1.0;
        let less_margin = |score: f32| (score.abs() - self.margin).max(0.0).copysign(score);
        for (at, (channel, &step)) in channels.iter().zip(steps).enumerate() {
            row.residuals.errors.as_flattened_mut()[at] = step;
            row.residuals.deviations.as_flattened_mut()[at] = channel.noise;
            row.residuals.scores.as_flattened_mut()[at] =
                less_margin(step / channel.noise.max(1e-12));
            // From the far end of its range.
            row.reach.as_flattened_mut()[at] =
                (channel.range[0] + step - channel.middle()).abs() / channel.leeway;
        }

        // A wandering channel's baseline has kept up with a gradual change.
        let mut baselines =
            if self.least == Severity::Alarm { vec![0.0; width] } else { steps.to_vec() };
        let mut signals = vec![0.0; projection.columns()];
        let (mut ratios, mut highest, mut moves) =
            (Ratios::default(), vec![[0.0; LANES]; row.known.len()], true);
        for _ in 0..self.rows {
            if std::mem::take(&mut moves) {
                signals.copy_within(..lags * width, width);
                for (at, channel) in channels.iter().enumerate() {
                    signals[at] = channel.signal(steps[at], &mut baselines[at]);
                    let cells = (at..signals.len()).step_by(width);
                    let part = |cell: usize| {
                        signals[cell] * projection.scales[cell] * projection.signature(cell)[at]
                    };
                    row.innovation.as_flattened_mut()[at] =
                        less_margin(cells.clone().map(part).sum::<f32>().clamp(-GROSS, GROSS));
                    let settled = if channel.slew.is_some() { 0.0 } else { steps[at] };
                    moves |= cells.into_iter().any(|cell| signals[cell] != settled);
                }
            }
            vectorised!(simd => board.update(simd, &row, state, &mut ratios));
            for (most, ratio) in highest.iter_mut().zip(&ratios.channels) {
                *most = lanes(|i| larger(ratio[i], most[i]));
            }
        }
        highest.into_flattened()
    }
}

/// T² and SPE are of all channels together, so a step is put to them one channel at a time. Each
/// grows by its square, so one projection gives the step that crosses the limit.
fn by_distance(expectation: &Expectation, board: &Board, channel: usize) -> f32 {
    const MARGIN: f32 = 3.0;
    let (projection, model) = (&expectation.projection, &expectation.channels[channel]);
    if model.slew.is_some() || !model.role.is_predicted() {
        return f32::INFINITY;
    }
    let (mut row, mut projected) = (vec![0.0; projection.columns()], Projected::default());
    (channel..row.len()).step_by(projection.width()).for_each(|it| row[it] = projection.scales[it]);
    projection.project(&row, &mut projected);
    let steps = board.lines.iter().filter_map(|line| {
        let (Chart::Distance(distance), (typical, limit)) = (line.chart, line.joint()?) else {
            return None;
        };
        // T² has unit noise along the step; SPE has what the channel leaves over.
        let (gain, noise) = match distance.space {
            Space::T2 => (projected.t2, 1.0),
            Space::Spe => (projected.spe, typical / (row.len() as f32).sqrt()),
        };
        Some(((limit * limit - typical * typical).sqrt() + MARGIN * noise) / gain.sqrt())
    });
    steps.fold(f32::INFINITY, f32::min)
}
