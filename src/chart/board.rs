//! A model's charts with their limits worked out, and one device's state of them.
//! A ratio is 0 at a statistic's typical value and 1 at its limit.

use fearless_simd::prelude::*;
use serde::{Deserialize, Serialize};

use super::limit::{Calibrated, Limits, Tail};
use super::line::{Cap, Line, Mark};
use super::size::Sizes;
use super::spectrum::Gauges;
use super::{Evidence, Severity};
use crate::constants::{HIGHEST_RATIO, NORMAL_RATIO};
use crate::expect::Expectation;
use crate::expect::row::{Row, Source};
use crate::maths::cache::prefetch;
use crate::maths::lanes::{LANES, Lanes, Vectors, groups, lanes, larger, padded, smaller};

/// What may be chosen without training again.
pub(crate) struct Choices {
    /// That a healthy row starts a false alarm.
    pub chance: f64,
    /// Charts of a lower severity are left out.
    pub least: Severity,
    pub on_delay: Option<u32>,
}

/// The rows for which a chart of single rows must stay over its limit. One bad sample disturbs
/// lags + 1 rows, and heavy tails bring them in pairs.
pub(crate) fn spike_delay(lags: usize) -> u32 {
    2 * (lags as u32 + 1) + 1
}

#[derive(Clone, Debug)]
pub(crate) struct Board {
    pub lines: Vec<Line>,
    marks: Vec<Vec<Mark>>,
    gauges: Gauges,
    /// The least lasting change of each channel that matters, in levels.
    smallest: Vec<Lanes>,
    /// Infinite for a channel whose change counts even if no spectrum's does.
    exempt: Vec<Lanes>,
    has_context: bool,
    /// The state of a healthy machine.
    start: Vec<Lanes>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct State {
    pub values: Vec<Lanes>,
    pub sizes: Vec<Sizes>,
    /// The smoothed errors that the gauges read.
    moves: Vec<f32>,
    /// For how many rows each chart has been over its limit. It is empty while all are normal.
    runs: Vec<u32>,
}

impl State {
    #[inline(always)]
    pub fn prefetch(&self) {
        prefetch(&self.values);
        prefetch(&self.sizes);
        prefetch(&self.moves);
    }
}

/// What the charts say of a row.
#[derive(Default)]
pub(crate) struct Ratios {
    /// Each channel's highest.
    pub channels: Vec<Lanes>,
    /// The same without the innovation's charts, into which a fault leaks from other channels.
    pub levels: Vec<Lanes>,
    pub highest: f32,
    /// Whether every chart is back to normal.
    pub is_calm: bool,
    /// Of the charts that have been over their limits for long enough.
    pub severity: Option<Severity>,
    /// Line by line: a padded row of statistics, and the joint ratio.
    statistics: Vec<Lanes>,
    joints: Vec<f32>,
    /// For each group of lanes, by [`Cap`].
    caps: Vec<[Lanes; 3]>,
    shares: Vec<Lanes>,
}

impl Ratios {
    fn resize(&mut self, groups: usize, lines: usize) {
        self.channels.resize(groups, [0.0; LANES]);
        self.levels.resize(groups, [0.0; LANES]);
        self.statistics.resize(lines * groups, [0.0; LANES]);
        self.joints.resize(lines, 0.0);
        self.caps.resize(groups, Default::default());
    }
}

impl Board {
    pub fn new(expectation: &Expectation, limits: &Limits, choices: &Choices) -> Self {
        let (channels, mut start) = (&expectation.channels, Vec::new());
        let line = |Calibrated { chart, channels: tails, joint }: &Calibrated| {
            let scaled = |tail: Option<Tail>, siblings: usize| {
                let steps = limits.steps(choices.chance, siblings);
                tail.map_or((0.0, 0.0), |it| {
                    (it.typical, (it.limit(steps, chart.traits()) - it.typical).recip())
                })
            };
            let (traits, siblings) = (chart.traits(), tails.iter().flatten().count());
            let each = tails.iter().map(|&tail| scaled(tail, siblings));
            let typical = padded(each.clone().map(|it| it.0), 0.0);
            let state = start.len()..start.len() + traits.state_rows * groups(channels.len());
            start.resize(state.end, [0.0; LANES]);
            chart.start(&typical, &mut start[state.clone()]);
            let usual =
                if traits.is_delayed { spike_delay(expectation.projection.lags()) } else { 1 };
            let (delay, gain) =
                (choices.on_delay.unwrap_or(usual), padded(each.map(|it| it.1), 0.0));
            Line {
                chart: *chart,
                traits,
                state,
                delay,
                typical,
                gain,
                joint: scaled(*joint, 1),
                mark: None,
            }
        };
        let mut lines: Vec<Line> = limits.charts.iter().map(line).collect();
        lines.retain(|line| line.traits.severity >= choices.least);
        let exempt = |channel| limits.gauges.tolerance(channel).map_or(f32::INFINITY, |_| 0.0);
        Self {
            marks: Mark::all(&mut lines, groups(channels.len())),
            lines,
            gauges: limits.gauges.clone(),
            smallest: padded(channels.iter().map(|it| it.smallest.max(1e-20)), 1.0),
            exempt: padded((0..channels.len()).map(exempt), 0.0),
            has_context: expectation.by_context.is_some(),
            start,
        }
    }

    /// The charts of at least this severity, with each channel judged on its own.
    pub fn of_single_channels(&self, least: Severity) -> Self {
        let mut lines = self.lines.clone();
        lines.retain(|line| line.traits.severity >= least);
        lines.iter_mut().for_each(|line| line.joint = (0.0, 0.0));
        let marks = Mark::all(&mut lines, self.smallest.len());
        Self { lines, marks, gauges: Gauges::default(), ..self.clone() }
    }

    /// The rows after which every average has met the present state of the machine.
    pub fn longest_window(&self) -> u32 {
        self.lines.iter().map(|line| line.traits.window).max().unwrap_or(0)
    }

    pub fn start(&self) -> State {
        let groups = self.smallest.len();
        State {
            values: self.start.clone(),
            sizes: vec![Sizes::default(); groups],
            moves: vec![0.0; if self.gauges.0.is_empty() { 0 } else { groups * LANES }],
            runs: Vec::new(),
        }
    }

    /// A saved state, if it could be one of this board's.
    pub fn recall(&self, saved: &State) -> Option<State> {
        let shape = |state: &State| (state.values.len(), state.sizes.len(), state.moves.len());
        let (fresh, numbers) = (self.start(), saved.values.as_flattened());
        let is_sound = numbers.iter().chain(&saved.moves).all(|value| value.is_finite())
            && saved.sizes.iter().all(Sizes::is_sound);
        let fits = is_sound && shape(saved) == shape(&fresh);
        fits.then(|| State { runs: fresh.runs, ..saved.clone() })
    }

    /// Starts these channels' residual charts afresh, as their residuals have changed meaning.
    pub fn restart(&self, state: &mut State, restarts: impl Fn(usize) -> bool) {
        for line in self.lines.iter().filter(|line| line.traits.source == Some(Source::Residual)) {
            for (row, at) in line.state.clone().enumerate() {
                let first = row / line.traits.state_rows * LANES;
                for lane in (0..LANES).filter(|lane| restarts(first + lane)) {
                    state.values[at][lane] = self.start[at][lane];
                }
            }
        }
    }

    #[inline(always)]
    pub fn update(&self, simd: impl Simd, row: &Row, state: &mut State, ratios: &mut Ratios) {
        let joint_cap = self.cap(simd, row, state, ratios);
        // Compiled apart for one group of lanes, the charts' loops cost nothing.
        let highest_joint = match self.smallest.len() {
            1 => self.update_charts(simd, (row, 1), state, ratios),
            groups => self.update_charts(simd, (row, groups), state, ratios),
        };
        let (mut uncapped, mut capped) = (simd.all(highest_joint), simd.all(0.0));
        for (group, marks) in self.marks.iter().enumerate() {
            let (caps, mut levels, mut others) =
                (&ratios.caps[group], simd.all(0.0), simd.all(0.0));
            for mark in marks {
                let (ratio, counted) = mark.ratios(simd, &ratios.statistics, caps);
                uncapped = uncapped.max(ratio);
                if mark.sees_level {
                    levels = levels.max(counted);
                } else {
                    others = others.max(counted);
                }
            }
            let both = levels.max(others);
            (ratios.levels[group], ratios.channels[group]) = (levels.into(), both.into());
            capped = capped.max(both);
        }
        ratios.highest = larger(smaller(highest_joint, joint_cap), capped.reduce_max());
        (ratios.is_calm, ratios.severity) = (true, None);
        if uncapped.simd_gt(NORMAL_RATIO).any_true() {
            self.review(simd, row, joint_cap, state, ratios);
        } else {
            state.runs.clear();
        }
    }

    /// Gives the highest of their joint ratios.
    #[inline(always)]
    fn update_charts(
        &self,
        simd: impl Simd,
        (row, groups): (&Row, usize),
        state: &mut State,
        ratios: &mut Ratios,
    ) -> f32 {
        let mut highest_joint = 0.0;
        let outputs = ratios.statistics.chunks_exact_mut(groups).zip(&mut ratios.joints);
        for (line, (statistics, joint)) in self.lines.iter().zip(outputs) {
            let values = &mut state.values[line.state.clone()];
            *joint =
                (line.chart.update(simd, row, values, statistics) - line.joint.0) * line.joint.1;
            highest_joint = larger(*joint, highest_joint);
        }
        highest_joint
    }

    /// Goes through the charts one by one, when any is not normal.
    #[inline(always)]
    fn review(
        &self,
        simd: impl Simd,
        row: &Row,
        joint_cap: f32,
        state: &mut State,
        ratios: &mut Ratios,
    ) {
        let Ratios { statistics, joints, caps, shares, is_calm, severity, .. } = ratios;
        state.runs.resize(self.lines.len(), 0);
        for ((line, run), &joint) in self.lines.iter().zip(&mut state.runs).zip(&*joints) {
            let (traits, mut uncapped, mut capped) = (line.traits, simd.all(joint), simd.all(0.0));
            shares.clear();
            for (marks, caps) in self.marks.iter().zip(&*caps) {
                let Some(place) = line.mark else { break };
                let (ratio, counted) = marks[place].ratios(simd, statistics, caps);
                (uncapped, capped) = (uncapped.max(ratio), capped.max(counted));
                shares.push(ratio.into());
            }
            if !uncapped.simd_gt(NORMAL_RATIO).any_true() {
                *run = 0;
                continue;
            }
            if traits.window > 0 && uncapped.reduce_max() > HIGHEST_RATIO {
                for ratio in shares.iter_mut() {
                    *ratio =
                        lanes(|i| HIGHEST_RATIO / larger(larger(ratio[i], joint), HIGHEST_RATIO));
                }
                line.chart.hold_back(shares, &line.typical, &mut state.values[line.state.clone()]);
            }
            let (of_channels, joint) = (capped.reduce_max(), smaller(joint, joint_cap));
            // Single rows are too noisy to stay well under their limit.
            *is_calm &= of_channels < NORMAL_RATIO
                && joint < if traits.is_delayed { 1.0 } else { NORMAL_RATIO };
            if larger(of_channels, joint) <= 1.0 {
                *run = 0;
            } else if !line.chart.abstains(row) {
                *run = run.saturating_add(1);
                *severity = (*severity).max((*run >= line.delay).then_some(traits.severity));
            }
        }
    }

    /// Sizes the buffers and sets the ratios' caps. Gives the cap of the joint ones.
    #[inline(always)]
    fn cap(&self, simd: impl Simd, row: &Row, state: &mut State, ratios: &mut Ratios) -> f32 {
        let groups = self.smallest.len();
        if (ratios.channels.len(), ratios.joints.len()) != (groups, self.lines.len()) {
            ratios.resize(groups, self.lines.len());
        }
        let spectra = self.gauges.update(&mut state.moves, row.residuals.errors.as_flattened());
        for (group, (sizes, caps)) in state.sizes.iter_mut().zip(&mut ratios.caps).enumerate() {
            let (smallest, cap) =
                (simd.vector(self.smallest[group]), simd.vector(self.exempt[group]).max(spectra));
            caps[Cap::Any as usize] = cap.into();
            let size = sizes.update(simd, row, group, smallest);
            caps[Cap::Sized as usize] = (size / smallest).min(cap).into();
            if self.has_context {
                let error = sizes.update_by_context(simd, row, group).abs();
                caps[Cap::OfContext as usize] = (error / smallest).min(cap).into();
            }
        }
        spectra
    }
}
