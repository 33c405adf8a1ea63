//! What a report shows of the training data.

use faer::Mat;

use super::components::parallel_line;
use super::pca::Pca;
use crate::calibrate::Distances;
use crate::chart::press::{PressRule, ScoreHistory};
use crate::constants::OFF_DELAY;
use crate::expect::projection::{Projected, Projection};
use crate::maths::lanes::dot;
use crate::maths::runs::{Runs, count, thinned};
use crate::maths::table::Table;
use crate::model::{Diagnostics, UnseenPoint};

const EIGENVALUES: usize = 60;
const SCATTER_POINTS: usize = 1000;
const UNSEEN_POINTS: usize = 500;
const PRESS_ROWS: usize = 5000;
const DUPLICATES: usize = 50;
const DUPLICATE_CORRELATION: f64 = 0.995;

pub(super) fn components(signals: &Table, runs: &Runs, pca: &Pca, diagnostics: &mut Diagnostics) {
    let leading = |values: &[f64]| values.iter().copied().take(EIGENVALUES).collect();
    diagnostics.rows = count(runs);
    diagnostics.notes.insert(0, pca.note.clone());
    diagnostics.eigenvalues = leading(&pca.eigenvalues);
    diagnostics.total_variance = pca.eigenvalues.iter().sum();
    diagnostics.parallel_line = leading(&parallel_line(count(runs) as f64, pca.eigenvalues.len()));
    let projection = &pca.projections[0];
    project_rows(signals, projection, thinned(runs, SCATTER_POINTS), |projected| {
        let deviations = |component: usize| {
            let variance = projection.eigenvalues.get(component);
            variance.map_or(0.0, |variance| projected.scores[component] / variance.sqrt())
        };
        diagnostics.scatter.push([deviations(0), deviations(1)]);
    });
    diagnostics.press_warnings = press_warnings(signals, runs, projection);
}

/// For each row. A warning stands until the rule has not held for a while.
fn press_warnings(signals: &Table, runs: &Runs, projection: &Projection) -> Option<f64> {
    let rule =
        Some(PressRule::default()).filter(|rule| rule.component <= projection.components())?;
    let (loadings, rule) =
        (projection.loadings.column(rule.component - 1), PressRule { component: 1, ..rule });
    let (mut history, mut lagged) = (ScoreHistory::new(1, Some(rule)), Vec::new());
    let (mut warnings, mut calm) = (0, OFF_DELAY);
    for row in runs.iter().cloned().flatten().take(PRESS_ROWS) {
        signals.stack(row, projection.lags(), &mut lagged);
        projection.standardise(&mut lagged);
        history.push(&[dot(loadings, &lagged)]);
        let holds = history.meets(&rule) == Some(true);
        warnings += u32::from(holds && calm >= OFF_DELAY);
        calm = if holds { 0 } else { calm + 1 };
    }
    Some(f64::from(warnings) / count(runs).min(PRESS_ROWS) as f64)
}

pub(super) fn project_rows(
    signals: &Table,
    projection: &Projection,
    rows: impl Iterator<Item = usize>,
    mut take: impl FnMut(&Projected),
) {
    let (mut lagged, mut projected) = (Vec::new(), Projected::default());
    for row in rows {
        signals.stack(row, projection.lags(), &mut lagged);
        projection.standardise(&mut lagged);
        projection.project(&lagged, &mut projected);
        take(&projected);
    }
}

pub(super) fn duplicates(names: &[&str], correlation: &Mat<f64>) -> Vec<(String, String, f64)> {
    let pairs = (0..names.len()).flat_map(|i| (i + 1..names.len()).map(move |j| (i, j)));
    let mut pairs: Vec<_> =
        pairs.filter(|&pair| correlation[pair].abs() >= DUPLICATE_CORRELATION).collect();
    pairs.sort_by(|&a, &b| correlation[b].abs().total_cmp(&correlation[a].abs()));
    let named = |(i, j): (usize, usize)| {
        (names[i].to_owned(), names[j].to_owned(), correlation[(i, j)].clamp(-1.0, 1.0))
    };
    pairs.into_iter().take(DUPLICATES).map(named).collect()
}

pub(super) fn unseen(runs: &Runs, Distances { t2, spe, .. }: &Distances) -> Vec<UnseenPoint> {
    let stride = t2.len().div_ceil(UNSEEN_POINTS);
    let peak = |values: &[f32]| values.iter().copied().fold(0.0, f32::max);
    thinned(runs, UNSEEN_POINTS)
        .zip(t2.chunks(stride).zip(spe.chunks(stride)))
        .map(|(row, (t2, spe))| UnseenPoint { row, t2: peak(t2), spe: peak(spe) })
        .collect()
}
