//! Makes the charts quiet on the present state, once its levels are expected.

use super::present::Present;
use crate::{
    chart::{Chart, Evidence, limit::Tail},
    constants::NORMAL_RATIO,
    detect::Settings,
    expect::row::Source,
    maths::{
        lanes::{LANES, Lanes, add_scaled, groups, vectorised},
        quantile::quantile,
    },
    model::{Model, chance},
};

/// A chart of single rows is judged by what this share of them stays under, as spikes are no state.
const ROW_SHARE: f64 = 0.9;
/// A moved level is known to this many times the deviation of its mean.
const MEAN_DEVIATIONS: f32 = 3.0;

/// What a chart makes of the rows: for each channel, and last for all together.
fn reached(chart: Chart, model: &Model, present: &Present) -> Vec<f32> {
    let (width, traits) = (model.channels().len(), chart.traits());
    let mut state: Vec<Lanes> = vec![[0.0; LANES]; traits.state_rows * groups(width)];
    let (mut statistics, mut all) =
        (vec![[0.0; LANES]; groups(width)], vec![Vec::new(); width + 1]);
    chart.start(&vec![[1.0; LANES]; groups(width)], &mut state);
    present.follow(&model.expectation, |_, row| {
        let joint = vectorised!(simd => chart.update(simd, row, &mut state, &mut statistics));
        let values = statistics.as_flattened()[..width].iter().chain([&joint]);
        all.iter_mut().zip(values).for_each(|(own, value)| own.push(f64::from(*value)));
    });
    let share = if traits.window == 0 { ROW_SHARE } else { 1.0 };
    all.iter_mut().map(|own| quantile(own, share) as f32).collect()
}

/// Raises the limits that the rows come close to, and gives whose they were.
fn make_room(
    model: &mut Model,
    present: &Present,
    shifted: &[usize],
    settings: &Settings,
) -> Vec<(Chart, usize)> {
    let chance = chance(settings.false_alarms_per_month, model.period_seconds());
    let (width, mut raised) = (model.channels().len(), Vec::new());
    let doubt = MEAN_DEVIATIONS / (present.len() as f32).sqrt();
    for index in 0..model.limits.charts.len() {
        let chart = model.limits.charts[index].chart;
        let siblings = model.limits.charts[index].channels.iter().flatten().count();
        let [steps, joint_steps] = [siblings, 1].map(|it| model.limits.steps(chance, it));
        let reached = reached(chart, model, present);
        let calibrated = &mut model.limits.charts[index];
        let each = calibrated.channels.iter_mut().enumerate().map(|(at, it)| (at, it, steps));
        for (at, tail, steps) in each.chain([(width, &mut calibrated.joint, joint_steps)]) {
            let Some(tail) = tail else { continue };
            let needed = tail.typical + (reached[at] - tail.typical) / NORMAL_RATIO;
            if needed > tail.limit(steps, chart.traits()) {
                tail.floor = needed;
                raised.push((chart, at));
            }
            let is_moved = shifted.contains(&at) || (at == width && !shifted.is_empty());
            if is_moved && matches!(chart, Chart::Shift(_)) {
                let by_chance = Tail { floor: 0.0, ..*tail }.limit(steps, chart.traits());
                tail.floor = tail.floor.max(by_chance.hypot(doubt)).max(by_chance / 2.0 + doubt);
            }
        }
    }
    raised
}

/// Gives the channels whose limits had to be raised. The one after the last stands for all together.
pub(super) fn amend(
    model: &mut Model,
    present: &Present,
    (shifted, is_new_state): (&[usize], bool),
    settings: &Settings,
) -> Vec<usize> {
    let sees_pca = |(chart, _): &(Chart, usize)| match chart {
        Chart::Shift(shift) => shift.source == Source::Innovation,
        chart => matches!(chart, Chart::Distance(_)),
    };
    if is_new_state
        && make_room(&mut model.clone(), present, shifted, settings).iter().any(sees_pca)
    {
        let mut mean = vec![0.0; model.expectation.projection.columns()];
        let mut rows = 0.0;
        present.follow(&model.expectation, |_, row| {
            add_scaled(&mut mean, 1.0, &row.lagged);
            rows += 1.0;
        });
        mean.iter_mut().for_each(|sum| *sum /= rows);
        model.expectation.projection.allow(&mean);
    }
    make_room(model, present, shifted, settings).into_iter().map(|(_, at)| at).collect()
}
