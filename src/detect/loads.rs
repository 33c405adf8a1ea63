//! The statistics of the averages against their limits. A load is 0 at a statistic's typical
//! value and 1 at its limit.

use crate::model::Model;
use crate::model::averages::{Averages, Kind, Layout, Statistic};
use crate::model::limits::Threshold;
use crate::model::matrix::{LANES, Lanes, across, lanes, larger, smaller};

/// An average is held back at this load, so that it clears soon after a long fault is mended.
const HIGHEST_LOAD: f32 = 2.25;

#[derive(Clone, Debug)]
pub(super) struct Loads {
    pub layout: Layout,
    scales: Vec<Scales>,
}

/// For one group of lanes. A lane that is not watched has no gain.
#[derive(Clone, Debug, Default)]
struct Scales {
    typical: Lanes,
    gain: Lanes,
    /// Infinite where a change counts even if no spectrum's does.
    exempt: Lanes,
}

impl Loads {
    pub fn new(model: &Model, chance: f64) -> Self {
        let layout = model.limits.layout(model.projection.width());
        let mut scales = vec![Scales::default(); layout.size()];
        let thresholds = model.limits.averages(layout.width, chance);
        for (index, pair) in layout.statistics().zip(thresholds).enumerate() {
            let (Some(statistic), Some(Threshold { typical, limit })) = pair else { continue };
            let (group, lane) = (&mut scales[index / LANES], index % LANES);
            group.typical[lane] = typical as f32;
            group.gain[lane] = (limit - typical).recip() as f32;
            if statistic.column.is_some_and(|it| model.materiality.tolerance(it).is_none()) {
                group.exempt[lane] = f32::INFINITY;
            }
        }
        Self { layout, scales }
    }

    /// Each watched statistic with its threshold, and its place among the lanes.
    pub fn watched(&self) -> impl Iterator<Item = (usize, Statistic, Threshold)> {
        self.layout.statistics().enumerate().filter_map(|(index, statistic)| {
            let (group, lane) = (&self.scales[index / LANES], index % LANES);
            let (typical, gain) = (f64::from(group.typical[lane]), f64::from(group.gain[lane]));
            let threshold = Threshold { typical, limit: typical + gain.recip() };
            (gain > 0.0).then_some((index, statistic?, threshold))
        })
    }

    /// The highest load of a burst and of an average. Waveform features count up to `material`.
    #[inline(always)]
    pub fn judge(
        &self,
        statistics: &[Lanes],
        material: f32,
        averages: &mut Averages,
    ) -> (f32, f32) {
        let groups = self.layout.groups();
        let (burst, _) = highest(&statistics[..groups], &self.scales[..groups], material);
        let (average, uncut) = highest(&statistics[groups..], &self.scales[groups..], material);
        if uncut > HIGHEST_LOAD {
            self.hold_back(statistics, averages);
        }
        (burst, average)
    }

    /// Moves each overloaded row of averages towards its typical values, keeping its direction.
    fn hold_back(&self, statistics: &[Lanes], averages: &mut Averages) {
        let (groups, sums) = (self.layout.groups(), self.layout.size() - 2);
        for row in 0..2 * self.layout.windows {
            let (window, is_spread) = (row / 2, row % 2 == 1);
            let span = (1 + row) * groups..(2 + row) * groups;
            let scales = &self.scales[span.clone()];
            let (sum, of_sum) = (statistics[sums + row % 2], &self.scales[sums + row % 2]);
            let sum_load = (sum[window] - of_sum.typical[window]) * of_sum.gain[window];
            let load = larger(highest(&statistics[span], scales, 0.0).1, sum_load);
            if load <= HIGHEST_LOAD {
                continue;
            }
            let share = HIGHEST_LOAD / load;
            if is_spread {
                let typical = scales.iter().flat_map(|group| group.typical);
                let spreads = averages.row_mut(self.layout, Kind::Spread(window));
                spreads.iter_mut().zip(typical).for_each(|(it, to)| *it = to + share * (*it - to));
            } else {
                let means = averages.row_mut(self.layout, Kind::Shift(window));
                means.iter_mut().for_each(|mean| *mean *= share.sqrt());
            }
        }
    }
}

/// The highest load with and without the cut at `material`.
#[inline(always)]
fn highest(statistics: &[Lanes], scales: &[Scales], material: f32) -> (f32, f32) {
    let (mut cut, mut uncut) = ([0.0; LANES], [0.0; LANES]);
    for (values, Scales { typical, gain, exempt }) in statistics.iter().zip(scales) {
        let loads = lanes(|i| (values[i] - typical[i]) * gain[i]);
        cut = lanes(|i| larger(smaller(loads[i], larger(exempt[i], material)), cut[i]));
        uncut = lanes(|i| larger(loads[i], uncut[i]));
    }
    (across(cut, larger), across(uncut, larger))
}
