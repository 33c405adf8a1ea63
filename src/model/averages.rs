//! Moving averages of the surprise, which gather evidence that no single row holds.
//! Calibration and the tracker both run this code.

use serde::{Deserialize, Serialize};

use super::matrix::{LANES, Lanes, across, lanes, larger, smaller};

/// In rows. A model uses those that its training data could calibrate.
pub(crate) const WINDOWS: [usize; 5] = [4, 16, 64, 256, 1024];
/// A row's surprise is scaled down until no entry is larger, and so are the rows that its
/// sample goes on to disturb. One wild value then counts once, and in one channel.
pub(crate) const GROSS: f32 = 10.0;
/// The most that one row brings to an average, so that heavy tails do not carry it away.
pub(crate) const CLIP: f32 = 4.0;
/// Rows in a burst.
pub(crate) const BURST: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// The square of the least of the last three surprises, if they have one sign.
    Burst,
    /// The square of the mean surprise over one of the windows.
    Shift(usize),
    /// The mean square about the shortest window's mean, over one of the windows.
    Spread(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Statistic {
    pub kind: Kind,
    /// `None` is the sum over all columns.
    pub column: Option<usize>,
}

/// The order of the statistics: a padded row of columns for the burst, then one for the shift
/// and one for the spread of each window, then the sums of the shifts and those of the spreads.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Layout {
    pub width: usize,
    pub windows: usize,
}

impl Layout {
    /// Groups of lanes in a padded row.
    pub fn groups(self) -> usize {
        self.width.div_ceil(LANES)
    }

    /// Groups of lanes in all the statistics.
    pub fn size(self) -> usize {
        (1 + 2 * self.windows) * self.groups() + 2
    }

    /// Every lane in order; `None` is padding.
    pub fn statistics(self) -> impl Iterator<Item = Option<Statistic>> {
        let averaged = (0..self.windows).flat_map(|it| [Kind::Shift(it), Kind::Spread(it)]);
        let columns = std::iter::once(Kind::Burst).chain(averaged).flat_map(move |kind| {
            (0..self.groups() * LANES)
                .map(move |it| (it < self.width).then_some(Statistic { kind, column: Some(it) }))
        });
        let sums = [Kind::Shift, Kind::Spread].into_iter().flat_map(move |kind| {
            (0..LANES).map(move |it| {
                (it < self.windows).then_some(Statistic { kind: kind(it), column: None })
            })
        });
        columns.chain(sums)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Averages {
    /// Padded rows: the last three surprises, newest first, then each window's mean and spread.
    state: Vec<Lanes>,
    /// The largest entry of a recent gross row, and for how many more rows it counts.
    echo: (f32, u32),
    /// Rows taken in.
    pub rows: u32,
}

impl Averages {
    pub fn new(layout: Layout) -> Self {
        let state = vec![[0.0; LANES]; (BURST + 2 * layout.windows) * layout.groups()];
        let mut averages = Self { state, echo: (0.0, 0), rows: 0 };
        for window in 0..layout.windows {
            averages.row_mut(layout, Kind::Spread(window)).fill(1.0);
        }
        averages
    }

    /// Whether it could be a state of these averages.
    pub fn fits(&self, layout: Layout) -> bool {
        self.state.len() == Self::new(layout).state.len()
            && self.state.as_flattened().iter().all(|value| value.abs() <= CLIP * CLIP + 1.0)
            && self.echo.0.is_finite()
    }

    fn start(layout: Layout, kind: Kind) -> usize {
        let row = match kind {
            Kind::Burst => 0,
            Kind::Shift(window) => BURST + 2 * window,
            Kind::Spread(window) => BURST + 2 * window + 1,
        };
        row * layout.groups() * LANES
    }

    /// The means or spreads of a window, or for a burst the newest surprise.
    pub fn row(&self, layout: Layout, kind: Kind) -> &[f32] {
        &self.state.as_flattened()[Self::start(layout, kind)..][..layout.width]
    }

    pub fn row_mut(&mut self, layout: Layout, kind: Kind) -> &mut [f32] {
        &mut self.state.as_flattened_mut()[Self::start(layout, kind)..][..layout.width]
    }

    /// No burst spans a gap.
    pub fn gap(&mut self, layout: Layout) {
        self.state[..BURST * layout.groups()].fill([0.0; LANES]);
    }

    /// Takes in a row of a model with `lags` lags, and writes the statistics. `known` is 1 for
    /// each column that was measured; with 0, a column's averages stand still.
    #[inline(always)]
    pub fn update(
        &mut self,
        (layout, lags): (Layout, usize),
        surprise: &[f32],
        known: &[Lanes],
        statistics: &mut [Lanes],
    ) {
        let groups = layout.groups();
        self.rows = self.rows.saturating_add(1);
        self.state.copy_within(..(BURST - 1) * groups, groups);
        self.state.as_flattened_mut()[..layout.width].copy_from_slice(surprise);
        self.tame(groups, lags);

        let (recent, averaged) = self.state.split_at_mut(BURST * groups);
        let (bursts, statistics) = statistics.split_at_mut(groups);
        for (group, burst) in bursts.iter_mut().enumerate() {
            let [a, b, c] = [recent[group], recent[groups + group], recent[2 * groups + group]];
            *burst = lanes(|i| {
                let (least, most) =
                    (smaller(smaller(a[i], b[i]), c[i]), larger(larger(a[i], b[i]), c[i]));
                let size = larger(larger(least, -most), 0.0);
                size * size
            });
        }

        let (by_column, sums) = statistics.split_at_mut(averaged.len());
        let mut totals = [[[0.0; LANES]; 2]; WINDOWS.len()];
        for group in 0..if layout.windows > 0 { groups } else { 0 } {
            let value = lanes(|i| larger(smaller(recent[group][i], CLIP), -CLIP));
            let off_centre = lanes(|i| recent[group][i] - averaged[group][i]);
            let square = lanes(|i| smaller(off_centre[i] * off_centre[i], CLIP * CLIP));
            for (window, total) in totals.iter_mut().enumerate().take(layout.windows) {
                let rate = lanes(|i| known[group][i] * RATES[window]);
                let at = 2 * window * groups + group;
                let (mean, spread) = (averaged[at], averaged[at + groups]);
                let mean = lanes(|i| mean[i] + rate[i] * (value[i] - mean[i]));
                let spread = lanes(|i| spread[i] + rate[i] * (square[i] - spread[i]));
                let shift = lanes(|i| mean[i] * mean[i]);
                (averaged[at], averaged[at + groups]) = (mean, spread);
                (by_column[at], by_column[at + groups]) = (shift, spread);
                *total = [lanes(|i| total[0][i] + shift[i]), lanes(|i| total[1][i] + spread[i])];
            }
        }
        for (window, total) in totals.iter().enumerate().take(layout.windows) {
            sums[0][window] = across(total[0], |a, b| a + b);
            sums[1][window] = across(total[1], |a, b| a + b);
        }
    }

    #[inline(always)]
    fn tame(&mut self, groups: usize, lags: usize) {
        let newest = &mut self.state[..groups];
        let mut sizes = [0.0; LANES];
        for group in &*newest {
            sizes = lanes(|i| larger(group[i].abs(), sizes[i]));
        }
        let size = across(sizes, larger);
        self.echo = match self.echo {
            (peak, left) if left > 0 && peak > size => (peak, left - 1),
            // A change is disturbed for one row more than a level.
            _ => (size, if size > GROSS { lags as u32 + 1 } else { 0 }),
        };
        if self.echo.0 > GROSS {
            newest.as_flattened_mut().iter_mut().for_each(|value| *value *= GROSS / self.echo.0);
        }
    }
}

const RATES: [f32; WINDOWS.len()] = {
    let mut rates = [0.0; WINDOWS.len()];
    let mut window = 0;
    while window < rates.len() {
        rates[window] = 1.0 / WINDOWS[window] as f32;
        window += 1;
    }
    rates
};
