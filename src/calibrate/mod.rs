//! Sets the charts' limits by running them over rows that the model has not seen.

mod gauges;
pub(crate) mod sensitivity;
mod tail;

use fearless_simd::prelude::*;

use crate::chart::board::spike_delay;
use crate::chart::limit::Limits;
use crate::chart::{Chart, Evidence, Plan};
use crate::constants::{SMALLEST_DRIFTS, SPIKE_ROWS};
use crate::expect::row::Row;
use crate::expect::{Expectation, review::Review};
use crate::maths::lanes::{LANES, Lanes, Vectors, groups, vectorised};
use crate::maths::quantile::quantile;
use crate::maths::runs::{Runs, count, split};
use crate::maths::table::Table;
use crate::model::MONTH_SECONDS;
use crate::rows::channel::Channel;
use tail::{Block, Habits};

/// The training rows are cut into this many consecutive parts, and each is scored by the others.
pub(crate) const FOLDS: usize = 5;
const BLOCKS_A_FOLD: usize = 4;

/// For each row in turn.
#[derive(Default)]
pub(crate) struct Distances {
    pub t2: Vec<f32>,
    pub spe: Vec<f32>,
    /// The squared length of the innovation.
    pub innovation: Vec<f32>,
}

/// What one fold showed.
#[derive(Default)]
struct HeldOut {
    distances: Distances,
    /// For each chart, its blocks.
    blocks: Vec<Vec<Block>>,
    /// For each block.
    residuals: Vec<Vec<Sums>>,
}

/// Of one group of lanes in one block.
#[derive(Clone, Copy, Default)]
struct Sums {
    scores: Lanes,
    squares: Lanes,
    errors: Lanes,
    deviations: Lanes,
    /// The largest innovation and residual.
    peaks: [Lanes; 2],
}

/// `folds` has each fold's rows, and what the other folds expect of them. `whole` learns how far
/// its channels' residuals stray.
pub(crate) fn limits(
    levels: &Table,
    folds: &[(&Runs, &Expectation)],
    channels: &[Channel],
    whole: &mut Expectation,
    period_seconds: f64,
) -> (Limits, Distances) {
    let rows: usize = folds.iter().map(|(runs, _)| count(runs)).sum();
    let block_rows = rows as f64 / (folds.len() * BLOCKS_A_FOLD) as f64;
    let plan = Plan {
        longest_window: block_rows as u32,
        has_context: whole.by_context.is_some(),
        is_by_cycle: channels.iter().any(|it| it.kind.is_of_cycle()),
    };
    let charts = Chart::planned(&plan);
    let score = |(runs, expectation): &(&Runs, &Expectation)| {
        HeldOut::score(levels, runs, expectation, &charts)
    };
    // With a thread each, no core is idle during the last of an odd number of folds.
    let held_out: Vec<HeldOut> = std::thread::scope(|scope| {
        let threads = Vec::from_iter(folds.iter().map(|fold| scope.spawn(move || score(fold))));
        threads.into_iter().map(|thread| thread.join().expect("scoring does not panic")).collect()
    });

    let short_by = (MONTH_SECONDS / (rows as f64 * period_seconds)).log10().max(0.0) as f32;
    let mut habits = Vec::new();
    for (at, channel) in whole.channels.iter_mut().enumerate() {
        let blocks =
            held_out.iter().flat_map(|fold| &fold.residuals).map(|block| &block[at / LANES]);
        let mean = |of: fn(&Sums) -> Lanes, power: i32| {
            let means = blocks.clone().map(|sums| of(sums)[at % LANES] / block_rows as f32);
            means.map(|mean| mean.powi(power)).sum::<f32>() / (folds.len() * BLOCKS_A_FOLD) as f32
        };
        channel.noise = mean(|it| it.deviations, 1);
        channel.smallest = channel.smallest.max(SMALLEST_DRIFTS * mean(|it| it.errors, 2).sqrt());
        let spike = |source: usize| {
            let peaks = blocks.clone().map(|sums| f64::from(sums.peaks[source][at % LANES]));
            quantile(&mut Vec::from_iter(peaks), (-block_rows / SPIKE_ROWS).exp()) as f32
        };
        let wandering = mean(|it| it.scores, 2) / mean(|it| it.squares, 1).max(1e-9);
        habits.push(Habits { role: channel.role, wandering, spikes: [0, 1].map(spike) });
    }
    let calibrated = |(at, chart): (usize, &Chart)| {
        let blocks: Vec<&Block> = held_out.iter().flat_map(|fold| &fold.blocks[at]).collect();
        tail::fit(*chart, &blocks, &habits, short_by)
    };
    let runs: Vec<&Runs> = folds.iter().map(|(runs, _)| *runs).collect();
    let limits = Limits {
        charts: charts.iter().enumerate().map(calibrated).collect(),
        block_rows,
        gauges: gauges::learn(levels, &runs, channels, whole),
    };
    let mut all = Distances::default();
    for HeldOut { distances, .. } in held_out {
        all.t2.extend(distances.t2);
        all.spe.extend(distances.spe);
        all.innovation.extend(distances.innovation);
    }
    (limits, all)
}

/// Makes the rows of `runs` as the tracker would.
fn follow(levels: &Table, runs: &Runs, expectation: &Expectation, mut take: impl FnMut(&Row)) {
    let mut review = Review::new(expectation);
    for run in runs {
        review.gap();
        for sample in run.start - expectation.projection.lags()..run.end {
            review.step(levels.sample(sample)).into_iter().for_each(&mut take);
        }
    }
}

/// One chart on its way through a fold. Its statistics are the channels', and then the joint one.
struct Running {
    chart: Chart,
    state: Vec<Lanes>,
    statistics: Vec<Lanes>,
    /// A delayed chart counts by its least over this many rows. Every run that fills its delay
    /// holds a whole stretch of them.
    stretch: usize,
    least: Vec<Lanes>,
}

impl HeldOut {
    fn score(levels: &Table, runs: &Runs, expectation: &Expectation, charts: &[Chart]) -> Self {
        let (groups, delay) = (groups(levels.width), spike_delay(expectation.projection.lags()));
        let start = |&chart: &Chart| {
            let mut state = vec![[0.0; LANES]; chart.traits().state_rows * groups];
            chart.start(&vec![[1.0; LANES]; groups], &mut state);
            let stretch = if chart.traits().is_delayed { delay.div_ceil(2) as usize } else { 1 };
            let [statistics, least] = [0.0, f32::MAX].map(|it| vec![[it; LANES]; groups + 1]);
            Running { chart, state, statistics, stretch, least }
        };
        let mut running: Vec<Running> = charts.iter().map(start).collect();
        // Empty averages would flatter the first block, so a rehearsal fills them.
        let longest = charts.iter().map(|chart| chart.traits().window).max().unwrap_or(1);
        let rehearsal = split(runs, (count(runs) / (2 * longest as usize)).max(1)).swap_remove(0);
        let mut fold = Self::default();
        for (index, runs) in [rehearsal].into_iter().chain(split(runs, BLOCKS_A_FOLD)).enumerate() {
            if index <= 1 {
                fold = Self { blocks: vec![Vec::new(); charts.len()], ..Self::default() };
            }
            fold.residuals.push(vec![Sums::default(); groups]);
            let mut blocks = vec![Block::new(groups + 1); charts.len()];
            follow(levels, &runs, expectation, |row| {
                vectorised!(simd => {
                    fold.take(simd, row);
                    for (chart, block) in running.iter_mut().zip(&mut blocks) {
                        chart.take(simd, row, block);
                    }
                })
            });
            fold.blocks.iter_mut().zip(blocks).for_each(|(all, block)| all.push(block));
        }
        fold
    }

    #[inline(always)]
    fn take(&mut self, simd: impl Simd, Row { projected, residuals, innovation, .. }: &Row) {
        self.distances.t2.push(projected.t2);
        self.distances.spe.push(projected.spe);
        self.distances.innovation.push(simd.dot(&projected.innovation, &projected.innovation));
        for (group, sums) in self.residuals.last_mut().into_iter().flatten().enumerate() {
            let scores = simd.vector(residuals.scores[group]);
            let innovation = simd.vector(innovation[group]);
            *sums = Sums {
                scores: (simd.vector(sums.scores) + scores).into(),
                squares: scores.mul_add(scores, sums.squares).into(),
                errors: (simd.vector(sums.errors) + simd.vector(residuals.errors[group])).into(),
                deviations: (simd.vector(sums.deviations)
                    + simd.vector(residuals.deviations[group]))
                .into(),
                peaks: [
                    innovation.abs().max(sums.peaks[0]).into(),
                    scores.abs().max(sums.peaks[1]).into(),
                ],
            };
        }
    }
}

impl Running {
    #[inline(always)]
    fn take(&mut self, simd: impl Simd, row: &Row, block: &mut Block) {
        let groups = self.statistics.len() - 1;
        let joint = self.chart.update(simd, row, &mut self.state, &mut self.statistics[..groups]);
        self.statistics[groups] = [joint; LANES];
        block.rows += 1;
        let is_whole = self.stretch == 1 || block.rows.is_multiple_of(self.stretch);
        let seen = block.maxima.iter_mut().zip(&mut block.sums).zip(&mut self.least);
        for (((most, sum), least), value) in seen.zip(&self.statistics) {
            *sum = (simd.vector(*sum) + simd.vector(*value)).into();
            *least = simd.vector(*least).min(simd.vector(*value)).into();
            if is_whole {
                (*most, *least) =
                    (simd.vector(*most).max(simd.vector(*least)).into(), [f32::MAX; LANES]);
            }
        }
    }
}
