//! The rows of a machine's present state, and how they stand against a model.

use crate::{
    alarm::Blamed,
    expect::{Expectation, review::Review, row::Row},
    model::Model,
    train::rows::History,
};

/// Two stretches are different states if their means lie this many of their deviations apart.
const STEP_DEVIATIONS: f64 = 4.0;
/// Fewer rows are a spike.
const STEP_ROWS: usize = 4;

pub(super) struct Present {
    /// The readings of the model's channels, and whether a gap comes before them.
    samples: Vec<(Vec<f64>, bool)>,
    /// With the state of the machine in which each one's fault showed.
    pub blamed: Vec<(usize, Option<u8>)>,
}

/// One channel in one row, in levels.
#[derive(Clone, Copy)]
pub(super) struct Residual {
    pub sample: usize,
    pub error: f32,
    pub deviation: f32,
    pub state: Option<u8>,
}

impl Present {
    pub fn new(history: &History<'_>, rows: &[usize], model: &Model, blamed: &[&Blamed]) -> Self {
        let (series, starts, channels) = (history.series, history.starts(rows), model.channels());
        let columns: Vec<usize> = channels.iter().flat_map(|it| series.column(&it.name)).collect();
        let sample = |(index, &row): (usize, &usize)| {
            let readings = columns.iter().map(|&column| series.row(row)[column]).collect();
            (readings, starts.binary_search(&index).is_ok())
        };
        let place = |blamed: &&Blamed| {
            let state = blamed.state.filter(|&it| model.expectation.regimes.has_state(it));
            Some((channels.iter().position(|it| it.name == blamed.channel)?, state))
        };
        Self {
            samples: rows.iter().enumerate().map(sample).collect(),
            blamed: blamed.iter().filter_map(place).collect(),
        }
    }

    pub fn len(&self) -> usize {
        self.samples.len()
    }

    /// Gives each row that would be scored, with the number of its sample.
    pub fn follow(&self, expectation: &Expectation, mut take: impl FnMut(usize, &Row)) {
        let mut review = Review::new(expectation);
        for (sample, (readings, after_gap)) in self.samples.iter().enumerate() {
            if *after_gap {
                review.gap();
            }
            let channels = expectation.channels.iter().enumerate();
            let levels: Vec<f32> = channels.map(|(at, it)| it.scale.level(readings, at)).collect();
            if let Some(row) = review.step(&levels) {
                take(sample, row);
            }
        }
    }

    /// For each channel, those of the rows in which it is known.
    pub fn residuals(&self, expectation: &Expectation) -> Vec<Vec<Residual>> {
        let mut all = vec![Vec::new(); expectation.channels.len()];
        self.follow(expectation, |sample, Row { residuals, known, .. }| {
            for (at, own) in
                all.iter_mut().enumerate().filter(|it| known.as_flattened()[it.0] > 0.0)
            {
                own.push(Residual {
                    sample,
                    error: residuals.errors.as_flattened()[at],
                    deviation: residuals.deviations.as_flattened()[at],
                    state: expectation.regimes.state(residuals.regimes.as_flattened()[at]),
                });
            }
        });
        all
    }

    /// Each blamed channel's residuals in the state in which its fault showed.
    fn blamed_residuals(&self, expectation: &Expectation) -> Vec<Vec<Residual>> {
        let all = self.residuals(expectation);
        let own = |&(channel, state): &(usize, Option<u8>)| {
            all[channel].iter().copied().filter(|it| state.is_none() || it.state == state).collect()
        };
        // A sensor that is gone says nothing, and holds up nothing.
        self.blamed.iter().filter(|it| !all[it.0].is_empty()).map(own).collect()
    }

    /// The rows that say how the blamed channels stand now.
    pub fn telling_rows(&self, expectation: &Expectation) -> usize {
        let each = self.blamed_residuals(expectation);
        let lags = expectation.projection.lags();
        each.iter().map(|own| own.len() + lags).max().unwrap_or(usize::MAX).min(self.len())
    }

    /// A repair under a standing alarm is no news, so the state may have changed since the last call.
    pub fn begin_after_last_step(&mut self, expectation: &Expectation) {
        let first = |mut own: &[Residual]| {
            let mut first = 0;
            while let Some(step) = step(own) {
                (first, own) = (own[step].sample, &own[step..]);
            }
            first
        };
        let first = self.blamed_residuals(expectation).iter().map(|own| first(own)).max();
        self.samples.drain(..first.unwrap_or(0));
    }
}

/// The split that leaves least variance within the two parts, if they are plainly apart.
fn step(residuals: &[Residual]) -> Option<usize> {
    let (rows, errors) = (residuals.len(), residuals.iter().map(|it| f64::from(it.error)));
    let (total, squares): (f64, f64) =
        (errors.clone().sum(), errors.clone().map(|it| it * it).sum());
    let sums = errors.scan(0.0, |sum, error| {
        *sum += error;
        Some(*sum)
    });
    let splits = (1..).zip(sums).filter(|(at, _)| *at >= STEP_ROWS && at + STEP_ROWS <= rows);
    let judged = splits.map(|(at, sum)| {
        let (before, after) = (sum / at as f64, (total - sum) / (rows - at) as f64);
        (squares - sum * before - (total - sum) * after, at, after - before)
    });
    let (left, at, height) = judged.min_by(|a, b| a.0.total_cmp(&b.0))?;
    let usual = f64::from(residuals[at].deviation).powi(2);
    (height.abs() > STEP_DEVIATIONS * (left / rows as f64).max(usual).sqrt()).then_some(at)
}
