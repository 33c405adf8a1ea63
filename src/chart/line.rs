//! One chart's limits, worked out for some settings.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::{Chart, Traits};
use crate::expect::row::Source;
use crate::maths::lanes::{Lanes, Vector, Vectors};

/// One chart on the board. A statistic that is not watched has no gain.
#[derive(Clone, Debug)]
pub(crate) struct Line {
    pub chart: Chart,
    pub traits: Traits,
    pub state: Range<usize>,
    pub(super) delay: u32,
    /// For each channel, or empty.
    pub(super) typical: Vec<Lanes>,
    pub(super) gain: Vec<Lanes>,
    pub(super) joint: (f32, f32),
    /// Its place among the marks, if it watches channels.
    pub(super) mark: Option<usize>,
}

impl Line {
    pub fn limit(&self, channel: usize) -> Option<f32> {
        let gain = self.gain.as_flattened().get(channel).filter(|gain| **gain > 0.0)?;
        Some(self.typical(channel) + gain.recip())
    }

    pub fn typical(&self, channel: usize) -> f32 {
        self.typical.as_flattened()[channel]
    }

    /// A joint statistic's typical value and limit.
    pub fn joint(&self) -> Option<(f32, f32)> {
        let (typical, gain) = self.joint;
        (gain > 0.0).then(|| (typical, typical + gain.recip()))
    }
}

/// Which bound there is on what a chart's ratio counts for.
#[derive(Clone, Copy, Debug)]
pub(super) enum Cap {
    Any,
    Sized,
    OfContext,
}

/// One line's limits for one group of lanes, laid out for the pass that every row makes.
#[derive(Clone, Debug)]
pub(super) struct Mark {
    typical: Lanes,
    gain: Lanes,
    /// The place of its statistics.
    statistics: u32,
    cap: Cap,
    pub sees_level: bool,
}

impl Mark {
    /// For each group of lanes, one for each line that watches channels. Tells each its place.
    pub fn all(lines: &mut [Line], groups: usize) -> Vec<Vec<Self>> {
        let mut marks = vec![Vec::new(); groups];
        for (index, line) in lines.iter_mut().enumerate().filter(|it| !it.1.gain.is_empty()) {
            line.mark = Some(marks[0].len());
            let cap = match line.traits {
                Traits { source: Some(Source::ContextResidual), .. } => Cap::OfContext,
                Traits { is_sized: true, .. } => Cap::Sized,
                _ => Cap::Any,
            };
            for (group, marks) in marks.iter_mut().enumerate() {
                marks.push(Self {
                    typical: line.typical[group],
                    gain: line.gain[group],
                    statistics: (index * groups + group) as u32,
                    cap,
                    sees_level: line.traits.source != Some(Source::Innovation),
                });
            }
        }
        marks
    }

    /// The ratios, and what they count for.
    #[inline(always)]
    pub fn ratios<S: Simd>(
        &self,
        simd: S,
        statistics: &[Lanes],
        caps: &[Lanes; 3],
    ) -> (Vector<S>, Vector<S>) {
        let over = simd.vector(statistics[self.statistics as usize]) - simd.vector(self.typical);
        let ratio = over * simd.vector(self.gain);
        (ratio, ratio.min(caps[self.cap as usize]))
    }
}
