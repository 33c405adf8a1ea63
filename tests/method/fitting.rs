//! What training chooses, reports and refuses.

use std::sync::Arc;

use offkilter::detect::{Detector, Settings};
use offkilter::fit::{Components, FitError, FitOptions, Lags, MAX_CHANNELS};
use offkilter::model::Model;
use offkilter::simulate::Noise;
use serde_json::Value;

use crate::rig::*;

fn keeping(components: Components) -> FitOptions {
    FitOptions { components, ..FitOptions::default() }
}

#[test]
fn the_same_data_gives_the_same_file_which_scores_the_same() {
    let rows = normal_plant(1, 11, 3000);
    let model = train(&rows);
    let file = serde_json::to_string(&model).unwrap();
    assert!(file == serde_json::to_string(&train(&rows)).unwrap());
    let loaded: Arc<Model> = serde_json::from_str(&file).unwrap();
    let (mut first, mut second) = (Device::new(&model), Device::new(&loaded));
    for row in normal_plant(2, 11, 50) {
        assert_eq!(first.step(&row), second.step(&row));
    }
}

#[test]
fn components_are_chosen_by_chance_count_or_share() {
    let rows = pump(1, 5000);
    let kept = |rule| try_fit(&rows, &keeping(rule)).map(|model| model.components());
    // One load at three lags, each with just under a third of the variance.
    assert_eq!(kept(Components::Parallel), Ok(3));
    assert_eq!(kept(Components::Share(0.6)), Ok(2));
    assert_eq!(kept(Components::Count(1)), Ok(1));
    assert_eq!(kept(Components::Count(19)), Err(FitError::ComponentCount { asked: 19, most: 18 }));
    assert_eq!(kept(Components::Share(95.0)), Err(FitError::Share(95.0)));
}

#[test]
fn a_component_is_explained_by_its_channels_with_their_signs() {
    let (mut cause, mut noise) = (wander(1, 0.9), Noise::new(2));
    let row = |_| {
        let cause = cause();
        [cause, 0.0, -cause, 0.0].map(|shared| shared + 0.1 * noise.normal()).to_vec()
    };
    let model = train(&(0..3000).map(row).collect::<Rows>());
    let mut leading = model.leading_channels(0);
    leading.sort_by_key(|(channel, _)| *channel);
    let [(0, first), (2, second)] = leading[..] else { panic!("{leading:?}") };
    assert_near(first * second, -0.5, 0.02);
}

#[test]
fn automatic_lags_find_the_delay_between_channels() {
    for delay in 0..=1 {
        let (mut noise, mut causes) = (Noise::new(1), Noise::new(2));
        let causes: Vec<f64> = (0..4001).map(|_| causes.normal()).collect();
        let row = |row: usize| {
            let value = |channel| causes[if channel < 3 { row } else { row - delay }];
            (0..6).map(|channel| value(channel) + 0.1 * noise.normal()).collect()
        };
        let options = FitOptions { lags: Lags::Auto, ..FitOptions::default() };
        let model = try_fit(&(1..4001).map(row).collect::<Rows>(), &options).unwrap();
        assert_eq!(model.lags(), delay);
    }
}

#[test]
fn useless_channels_are_set_aside_and_duplicates_named() {
    let rows = changed(pump(1, 2000), |index, row| {
        let sparse = if index % 3 == 0 { row[1] } else { f64::NAN };
        row.extend([sparse, index as f64, 7.5, 1e9 - 2.0 * row[0]]);
    });
    let model = train(&rows);
    let diagnostics = model.diagnostics();
    let aside: Vec<_> = diagnostics.set_aside.iter().map(|note| &note.channel).collect();
    assert_eq!(aside, ["c6", "c7"]);
    assert_eq!(diagnostics.treated[0].channel, "c8");
    assert_near(model.loading(0, 0, 6), 0.0, 1e-12);
    let [(first, second, correlation)] = &diagnostics.duplicates[..] else { panic!() };
    assert_eq!([first, second], ["c0", "c9"]);
    assert_near(*correlation, -1.0, 1e-5);
    let live = changed(pump(2, 3000), |_, row| row.extend([7.5, 1e9 - 2.0 * row[0]]));
    Device::new(&model).stays_as_it_is(&live);
}

#[test]
fn outlying_rows_are_reported_and_dropped_only_on_request() {
    let upset = 1000..1030;
    let rows =
        changed(pump(1, 4000), |it, row| row[2] += if upset.contains(&it) { 2.0 } else { 0.0 });
    let model = train(&rows);
    assert_eq!(model.diagnostics().rows, 3998);
    assert!(model.diagnostics().outlying.iter().any(|it| it.start <= 1000 && it.end >= 1030));
    for textbook in [false, true] {
        let options = FitOptions { drop_outliers: true, textbook, ..FitOptions::default() };
        let rows = try_fit(&rows, &options).unwrap().diagnostics().rows;
        assert!((3900..=3968).contains(&rows), "{rows}");
    }
}

#[test]
fn what_cannot_be_fitted_is_refused() {
    let refusal = |rows: &[Vec<f64>], lags| {
        try_fit(rows, &FitOptions { lags: Lags::Count(lags), ..FitOptions::default() }).unwrap_err()
    };
    assert!(matches!(refusal(&pump(1, 20), 2), FitError::TooFewRows { rows: 20, .. }));
    assert_eq!(refusal(&vec![vec![1.0, f64::NAN]; 100], 2), FitError::NoUsableChannel);
    assert_eq!(refusal(&pump(1, 100), 1000), FitError::TooManyLags(1000));
    assert!(matches!(refusal(&[vec![0.0; MAX_CHANNELS + 1]], 0), FitError::TooManyChannels(_)));
    assert!(matches!(refusal(&[vec![0.0; 2000]], 2), FitError::TooWide { .. }));
    let starts: Vec<_> = (2..100).step_by(2).collect();
    let gappy = fit_channels(&process_channels(6), &pump(1, 100), &starts, &FitOptions::default());
    assert!(matches!(gappy, Err(FitError::TooFewRows { rows: 0, .. })));
}

#[test]
fn odd_shapes_and_sizes_fit_and_still_see_a_gross_fault() {
    for (width, rows, lags, unit) in
        [(1, 500, 0, 1.0), (1, 500, 2, 1e-30), (2, 40, 1, 1e30), (70, 60, 2, 1.0), (9, 900, 5, 1.0)]
    {
        let scaled = |rows| changed(rows, |_, row| row.iter_mut().for_each(|it| *it *= unit));
        for textbook in [false, true] {
            let options = FitOptions { lags: Lags::Count(lags), textbook, ..FitOptions::default() };
            let model = try_fit(&scaled(normal_plant(1, width, rows)), &options).unwrap();
            let fault = scaled(stepped(normal_plant(2, width, 30), 0, 100.0));
            assert_eq!(Device::new(&Arc::new(model)).blames(&fault), Some(0), "{width} x {rows}");
        }
    }
}

/// Every way of damaging one part of a value: a list cut short, or a number replaced.
fn damaged(value: &Value) -> Vec<Value> {
    let with = |key: &dyn Fn(&mut Value) -> &mut Value, part: &Value| {
        let replace = |damage| {
            let mut whole = value.clone();
            *key(&mut whole) = damage;
            whole
        };
        damaged(part).into_iter().map(replace).collect::<Vec<_>>()
    };
    match value {
        Value::Number(_) => vec![0.into(), (-1).into(), 1e38.into(), u64::MAX.into()],
        Value::Array(items) if !items.is_empty() => {
            [with(&|it| &mut it[0], &items[0]), vec![items[1..].into()]].concat()
        }
        Value::Object(fields) => {
            fields.iter().flat_map(|(name, part)| with(&|it| &mut it[name], part)).collect()
        }
        _ => Vec::new(),
    }
}

#[test]
fn a_damaged_file_is_refused_or_harmless() {
    let file = serde_json::to_value(train(&pump(1, 100))).unwrap();
    let mut refused = 0;
    for model in damaged(&file).into_iter().filter_map(|it| serde_json::from_value(it).ok()) {
        if Detector::new(Arc::clone(&model), &Settings::default()).is_err() {
            refused += 1;
            continue;
        }
        let mut device = Device::new(&model);
        device.changes(&changed(pump(2, 10), |it, row| row[it % 6] = f64::NAN));
        assert_eq!(device.tracker.explain(&device.detector).len(), 6);
        assert_eq!(device.detector.sensitivity().len(), 6);
        assert!(!model.leading_channels(0).is_empty() && device.cautions().len() < 5);
    }
    assert!(refused > 20, "{refused}");
}

#[test]
fn copies_of_a_wandering_channel_are_reported() {
    let mut temperature = wander(1, 0.9995);
    let model = train(&changed(pump(1, 5000), |_, row| row.extend([temperature(); 2])));
    let pairs: Vec<_> = model.diagnostics().duplicates.iter().map(|it| (&*it.0, &*it.1)).collect();
    assert_eq!(pairs, [("c6", "c7")]);
}

#[test]
fn a_component_moves_the_way_that_its_description_says() {
    // Each channel follows one slow cause, some of them late, so that its lags weigh differently.
    let (mut cause, mut noise) = (wander(1, 0.9), offkilter::simulate::Noise::new(2));
    let causes: Vec<f64> = (0..5003).map(|_| cause()).collect();
    let row = |late: &[f64]| (0..6).map(|at| late[at % 3] + 0.7 * noise.normal()).collect();
    let model = train(&causes.windows(3).map(row).collect::<Rows>());
    let scores = |channel: usize, step: f64, rows: usize| {
        let (mut device, mut moved) = (Device::new(&model), vec![0.0; 6]);
        moved[channel] = step;
        device.until(
            offkilter::detect::Severity::Alarm,
            &[vec![vec![0.0; 6]; 10], vec![moved; rows]].concat(),
        );
        device.tracker.components().map(|trace| trace.score).collect::<Vec<_>>()
    };
    for component in 0..model.components() {
        let rows = if model.effects(component).1 { 3 } else { 1 };
        for (channel, effect) in model.leading_channels(component) {
            let moved =
                scores(channel, 0.5, rows)[component] - scores(channel, 0.0, rows)[component];
            assert!(moved * effect > 0.0, "PC{component}, channel {channel}: {moved} and {effect}");
        }
    }
}
