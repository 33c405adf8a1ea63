//! The state of one device, and the step that scores its next sample.

use fearless_simd::Simd;

use super::context::Excursion;
use super::memory::{Memory, Version};
use super::{Blame, ComponentTrace, Contribution, Detector, Severity};
use crate::chart::board::{Ratios, State};
use crate::chart::press::ScoreHistory;
use crate::episode::diagnosis::diagnose;
use crate::episode::explain::Scene;
use crate::episode::recent::Recent;
use crate::episode::{Episode, Moment, Outcome};
use crate::expect::channel::Role;
use crate::expect::row::Row;
use crate::expect::sensor::Sensors;
use crate::expect::{Buffers, Follower};
use crate::maths::cache::prefetch;
use crate::maths::lanes::{LANES, Lanes, groups, vectorised};
use crate::model::Model;
use crate::rows::channel::Diagnosis;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Score {
    pub t2: f64,
    pub spe: f64,
    /// The highest of the charts' ratios, each from 0 at its typical value to 1 at its limit, or
    /// the size of a standing fault on the same scale.
    pub ratio: f64,
    /// Whether this row asks for attention: it began the episode, or brought news of it.
    pub is_call: bool,
    /// How many channels are frozen.
    pub frozen: usize,
    /// Whether the context has been far outside its trained range for a while.
    pub is_outside_context: bool,
}

/// Buffers that all devices share, so that a step allocates nothing.
#[derive(Default)]
pub struct Scratch {
    buffers: Buffers,
    row: Row,
    ratios: Ratios,
}

impl Scratch {
    /// The channels that are known in the row just scored, each with its value, the expected one, and
    /// three of its deviations. Nothing is expected of context.
    pub fn readings(&self, detector: &Detector) -> impl Iterator<Item = (usize, [f64; 3])> {
        let (row, channels) = (&self.row, detector.model.expectation.channels.iter().enumerate());
        channels.filter(|(at, _)| row.known.as_flattened()[*at] > 0.0).map(|(at, channel)| {
            let [level, expected, deviation] =
                [&row.levels, &row.residuals.expected, &row.residuals.deviations]
                    .map(|it| it.as_flattened()[at]);
            let expected = if channel.role == Role::Context { f32::NAN } else { expected };
            let [value, expected, high] =
                [level, expected, expected + 3.0 * deviation].map(|it| channel.scale.reading(it));
            (at, [value, expected, high - expected])
        })
    }
}

/// One for each device. It must always be used with the detector that it was made for.
pub struct Tracker {
    sensors: Sensors,
    follower: Follower,
    charts: State,
    episode: Option<Box<Episode>>,
    excursion: Excursion,
    scores: ScoreHistory,
    /// Rows running for which the press rule has held.
    press_run: u32,
    recent: Recent,
    /// Of each group of lanes: the ratio, deviation and expected level at the latest row.
    latest: Box<[[Lanes; 3]]>,
}

impl Tracker {
    pub fn new(detector: &Detector) -> Self {
        let (model, width) = (&detector.model, detector.model.channels().len());
        Self {
            sensors: Sensors::new(width),
            follower: Follower::new(&model.expectation),
            charts: detector.board.start(),
            episode: None,
            excursion: Excursion::default(),
            scores: ScoreHistory::new(model.components(), detector.press.map(|(rule, _)| rule)),
            press_run: 0,
            recent: Recent::new(width),
            latest: vec![[0.0, 1.0, 0.0].map(|value| [value; LANES]); groups(width)].into(),
        }
    }

    /// Scores a sample that holds the model's channels in order, NaN where one is missing.
    /// Gives `None` while the lag window fills, or when most channels are missing.
    pub fn step(
        &mut self,
        detector: &Detector,
        scratch: &mut Scratch,
        sample: &[f64],
    ) -> Option<Score> {
        assert_eq!(sample.len(), self.sensors.width(), "a sample holds the model's channels");
        vectorised!(simd => self.step_with(simd, detector, scratch, sample))
    }

    #[inline(always)]
    fn step_with(
        &mut self,
        simd: impl Simd,
        detector: &Detector,
        Scratch { buffers, row, ratios }: &mut Scratch,
        sample: &[f64],
    ) -> Option<Score> {
        let (expectation, panel) = (&detector.model.expectation, &detector.panel);
        let any_rests = self.sensors.read(simd, panel, sample);
        row.resize(sample.len());
        let readings = self.sensors.readings().as_flattened();
        panel.scales.levels(simd, readings, row.levels.as_flattened_mut());
        let (frozen, stuck) = match any_rests {
            true => self.doubt(&detector.model, row.levels.as_flattened_mut()),
            false => (0, Vec::new()),
        };
        let isolated = self.episode.as_ref().map_or(&[][..], |episode| &episode.isolated);
        if !self.follower.step(simd, (expectation, panel), isolated, buffers, row) {
            return None;
        }
        self.scores.push(&row.projected.scores);
        // With most channels stuck, the averages would gather one row's noise over and over.
        stuck.into_iter().for_each(|at| row.hide(at));
        let (ratio, is_call) = self.judge(simd, detector, row, ratios);
        let size = self.episode.as_ref().map_or(0.0, |episode| episode.size());
        Some(Score {
            t2: row.projected.t2.into(),
            spe: row.projected.spe.into(),
            ratio: ratio.max(size).into(),
            is_call,
            frozen,
            is_outside_context: self.excursion.stands,
        })
    }

    /// Makes the levels of stuck sensors missing. Gives how many sensors are frozen, and the stuck
    /// ones if they are too many to estimate from the rest.
    fn doubt(&self, model: &Model, levels: &mut [f32]) -> (usize, Vec<usize>) {
        let channels = &model.expectation.channels;
        let each = 0..channels.len();
        let frozen = each.clone().filter(|&at| self.sensors.is_frozen(at, &channels[at])).count();
        let is_doubtful =
            |at: usize, level: f32| self.sensors.is_doubtful(at, &channels[at], level);
        if model.is_textbook() {
            return (frozen, Vec::new());
        }
        if model.expectation.lacks_most(|at| levels[at].is_nan() || is_doubtful(at, levels[at])) {
            return (frozen, each.filter(|&at| is_doubtful(at, levels[at])).collect());
        }
        for (at, level) in each.zip(levels) {
            *level = if is_doubtful(at, *level) { f32::NAN } else { *level };
        }
        (frozen, Vec::new())
    }

    /// Has all that the next step needs brought into the cache.
    #[inline(always)]
    pub fn prefetch(&mut self) {
        self.sensors.prefetch();
        self.follower.prefetch();
        self.charts.prefetch();
        self.scores.prefetch();
        self.recent.prefetch();
        prefetch(&self.latest);
    }

    /// Gives the highest ratio, and whether the row is a call.
    #[inline(always)]
    fn judge(
        &mut self,
        simd: impl Simd,
        detector: &Detector,
        row: &mut Row,
        ratios: &mut Ratios,
    ) -> (f32, bool) {
        let Detector { model, board, rules, .. } = detector;
        let expectation = &model.expectation;
        self.excursion.update(row.beyond_context);
        self.recent.push(simd, row, &detector.wanders);
        if let Some(episode) = &mut self.episode {
            episode.look(expectation, rules, row);
        }
        board.update(simd, row, &mut self.charts, ratios);
        if let Some((rule, delay)) = &detector.press {
            let holds = self.scores.meets(rule);
            self.press_run = if holds == Some(true) { self.press_run.saturating_add(1) } else { 0 };
            let warns = self.press_run >= (*delay).max(1);
            ratios.severity = ratios.severity.max(warns.then_some(Severity::Warning));
            ratios.is_calm &= holds == Some(false);
        }
        for (group, latest) in self.latest.iter_mut().enumerate() {
            *latest = [
                ratios.channels[group],
                row.residuals.deviations[group],
                row.residuals.expected[group],
            ];
        }

        let now = Moment { expectation, board, rules, row, ratios, recent: &self.recent };
        let outcome = match (&mut self.episode, ratios.severity) {
            (Some(episode), _) => episode.update(&now, &mut self.charts),
            (None, Some(severity)) => {
                self.episode = Some(Box::new(Episode::open(severity, &now, &mut self.charts)));
                Outcome::Calls
            }
            (None, None) => Outcome::Stands,
        };
        self.episode.take_if(|_| outcome == Outcome::Clears);
        (ratios.highest, outcome == Outcome::Calls)
    }

    /// Marks a break of unknown length in the samples. The charts and the episode stay.
    pub fn gap(&mut self) {
        self.follower.gap();
        self.scores.clear();
    }

    /// Says how many of the model's periods the next sample follows the last by, if not one.
    #[inline(always)]
    pub fn pass(&mut self, detector: &Detector, periods: f32, is_gap: bool) {
        if is_gap && periods > 0.0 {
            self.follower.skip(periods);
            self.scores.clear();
        } else if is_gap {
            self.gap();
        } else if detector.is_paced {
            self.follower.pass(periods);
        }
    }

    /// What stands, after the on- and off-delays.
    pub fn severity(&self) -> Option<Severity> {
        self.episode.as_ref().map(|episode| episode.severity)
    }

    pub fn blamed(&self) -> impl Iterator<Item = Blame> {
        self.episode.iter().flat_map(|episode| episode.blamed())
    }

    /// Makes the episode agree with an alarm from before a restart or a reload, or with there
    /// being none. Averages that were saved during an episode which has since cleared are dropped.
    pub fn adopt(&mut self, detector: &Detector, standing: Option<(Severity, &[Blame])>) {
        let saved = self.episode.take().map(|episode| *episode);
        if saved.is_some() && standing.is_none() {
            self.charts = detector.board.start();
        }
        self.episode = standing.map(|standing| {
            Box::new(Episode::adopt(saved, standing, &detector.model.expectation, &detector.rules))
        });
    }

    /// Takes up having been outside the trained context, so that only rows inside it end that.
    pub fn adopt_excursion(&mut self) {
        if !self.excursion.stands {
            self.excursion = Excursion::STANDING;
        }
    }

    fn readings(&self) -> &[f64] {
        &self.sensors.readings().as_flattened()[..self.sensors.width()]
    }

    fn latest(&self) -> [Vec<Lanes>; 3] {
        [0, 1, 2].map(|part| self.latest.iter().map(|group| group[part]).collect())
    }

    /// Every channel that can be blamed, largest share first; the shares add up to 1.
    pub fn explain(&self, detector: &Detector) -> Vec<Contribution> {
        let [ratios, deviations, expected] = self.latest();
        let scene = Scene {
            expectation: &detector.model.expectation,
            board: &detector.board,
            rules: &detector.rules,
            episode: self.episode.as_deref(),
            charts: &self.charts,
            ratios: &ratios,
            deviations: &deviations,
            expected: &expected,
            recent: &self.recent,
            readings: self.readings(),
        };
        scene.explain()
    }

    /// The name of the standing fault, if the evidence for it is clear.
    pub fn diagnose(&self, detector: &Detector) -> Option<Diagnosis> {
        self.episode.as_ref().filter(|_| detector.has_signs)?;
        diagnose(detector.model.channels(), &self.charts, &self.latest()[1])
    }

    /// Every kept component at the latest scored row.
    pub fn components(&self) -> impl Iterator<Item = ComponentTrace> {
        self.scores.traces()
    }

    /// The channels that have been stuck for longer than training makes plausible.
    pub fn frozen(&self, detector: &Detector) -> Vec<usize> {
        let channels = &detector.model.expectation.channels;
        (0..channels.len()).filter(|&at| self.sensors.is_frozen(at, &channels[at])).collect()
    }

    /// The context that is outside its trained range, each with its reading and that range.
    pub fn outside_context(&self, detector: &Detector) -> Vec<(usize, f64, [f64; 2])> {
        let readings = self.readings();
        let channels = detector.model.expectation.channels.iter().enumerate();
        let outside = channels.filter(|(at, it)| {
            it.role == Role::Context && it.beyond_range(it.scale.level(readings, *at)) > 0.0
        });
        outside
            .map(|(at, it)| (at, readings[at], it.range.map(|end| it.scale.reading(end))))
            .collect()
    }

    pub fn memory(&self) -> Memory {
        let (charts, episode) = (self.charts.clone(), self.episode.as_deref().cloned());
        Memory(Version::Second { charts, episode, excursion: self.excursion })
    }

    /// Takes up the averages and the episode again, unless they are of another shape.
    pub fn recall(&mut self, detector: &Detector, memory: &Memory) {
        match &memory.0 {
            Version::Second { charts, episode, excursion } => {
                let Some(charts) = detector.board.recall(charts) else { return };
                let episode = episode.clone().filter(|it| it.is_sound(self.sensors.width()));
                (self.charts, self.episode) = (charts, episode.map(Box::new));
                self.excursion = *excursion;
            }
            Version::First { averages } => {
                averages.restore(&detector.model, &detector.board, &mut self.charts);
            }
        }
        self.gap();
    }
}
