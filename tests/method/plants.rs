//! Machines that stop, follow curves and meet the seasons, and the dirt in their histories.

use std::f64::consts::TAU;
use std::sync::Arc;

use offkilter::detect::Severity;
use offkilter::fit::{FitOptions, TrainingData, fit};
use offkilter::model::Model;
use offkilter::simulate::Noise;

use crate::rig::*;

const DAY: usize = 144;
const SPEED: usize = 0;
const POWER: usize = 2;
const BEARING: usize = 3;
const WINDING: usize = 4;
const AMBIENT: usize = 5;

/// A fan on a drive, every ten minutes from midwinter on. It stands at weekends.
fn fan(seed: u64, days: usize) -> Rows {
    let (mut noise, mut demand, mut weather) =
        (Noise::new(seed), wander(seed + 1, 0.95), wander(seed + 2, 0.995));
    let mut heat = [15.0; 2];
    let row = |row: usize| {
        let day = row as f64 / DAY as f64;
        let ambient = 20.0 - 6.0 * (TAU * day / 365.0).cos() + 2.0 * (TAU * day).sin() + weather();
        let running = f64::from(row / DAY % 7 < 5);
        let speed = running * (0.75 + 0.1 * demand()).clamp(0.5, 1.0);
        for (heat, rise) in heat.iter_mut().zip([20.0 * speed, 50.0 * speed * speed]) {
            *heat += 0.3 * (ambient + rise - *heat);
        }
        let mut read = |value: f64| value * (1.0 + 0.004 * noise.normal());
        [1500.0 * speed, 900.0 * speed * speed, 30.0 * speed.powi(3), heat[0], heat[1], ambient]
            .map(&mut read)
            .to_vec()
    };
    (0..days * DAY).map(row).collect()
}

fn train_slowly(rows: &[Vec<f64>], context: &[usize]) -> Arc<Model> {
    let (channels, values) = (process_channels(rows[0].len()), rows.concat());
    let data = TrainingData {
        channels: &channels,
        values: values.into(),
        starts: &[],
        period_seconds: 600.0,
    };
    let context = context.iter().map(|&at| channels[at].name.clone()).collect();
    Arc::new(fit(data, &FitOptions { context, ..FitOptions::default() }).unwrap())
}

#[test]
fn a_fan_trained_in_winter_is_quiet_in_summer_and_still_sees_small_faults() {
    let mut false_calls = 0;
    for seed in [10, 20, 30] {
        let rows = fan(seed, 210);
        let model = train_slowly(&rows[..28 * DAY], &[]);
        false_calls += Device::new(&model).calls(&rows[28 * DAY..]).len();
        let may = rows[126 * DAY..140 * DAY].to_vec();
        let faults = [
            (POWER, changed(may.clone(), |_, row| row[POWER] *= 1.06)),
            (BEARING, changed(may, |it, row| row[BEARING] += it as f64 / 400.0)),
        ];
        for (channel, fault) in faults {
            assert!(
                Device::new(&model).calls(&fault).iter().any(|call| call.1 == channel),
                "{seed}"
            );
        }
    }
    assert!(false_calls <= 18, "{false_calls} in 18 months");
}

#[test]
fn an_alarm_stands_through_a_stop_that_hides_its_fault() {
    let rows = fan(10, 42);
    let mut device = Device::new(&train_slowly(&rows[..28 * DAY], &[]));
    let changes = device.changes(&changed(rows[28 * DAY..].to_vec(), |_, row| row[POWER] *= 1.1));
    assert!(!changes.is_empty() && changes.iter().all(|it| it.1.is_some()), "{changes:?}");
}

#[test]
fn context_is_never_blamed_and_shows_temperatures_that_rise_together() {
    let rows = fan(10, 35);
    let model = train_slowly(&rows[..28 * DAY], &[SPEED, AMBIENT]);
    let later = rows[28 * DAY..33 * DAY].to_vec();
    Device::new(&model).stays_as_it_is(&later);
    let hot = changed(later.clone(), |it, row| {
        [BEARING, WINDING].iter().for_each(|&at| row[at] += it as f64 / 100.0)
    });
    assert!(matches!(Device::new(&model).blames(&hot), Some(BEARING | WINDING)));

    let mut device = Device::new(&model);
    assert!(device.blames(&stepped(later, SPEED, 200.0)).is_some());
    let blamed = device.tracker.explain(&device.detector);
    assert!(blamed.iter().all(|it| ![SPEED, AMBIENT].contains(&it.channel)));
}

#[test]
fn a_set_point_that_seldom_moves_explains_what_follows_it() {
    let mut noise = Noise::new(1);
    let mut oven = |rows, follows: f64| {
        changed(rows, |it, row| {
            let set = [100.0, 120.0, 110.0][it / 300 % 3];
            row.extend([set, 110.0 + follows * (set - 110.0) + 0.2 * noise.normal()]);
        })
    };
    let mut device = Device::new(&train(&oven(pump(1, 9000), 1.0)));
    device.stays_as_it_is(&oven(pump(2, 3600), 1.0));
    assert_eq!(device.blames(&oven(pump(3, 200), 0.7)), Some(7));
}

#[test]
fn the_level_of_a_lone_wandering_temperature_is_watched() {
    let mut oil = wander(1, 0.99);
    let rows = changed(vec![vec![0.0]; 60 * DAY], |_, row| row[0] = 50.0 + 4.0 * oil());
    let model = train_slowly(&rows[..50 * DAY], &[]);
    Device::new(&model).stays_as_it_is(&rows[50 * DAY..]);
    let creep = changed(rows[50 * DAY..].to_vec(), |it, row| row[0] += 30.0 * it as f64 / 1440.0);
    assert_eq!(Device::new(&model).blames(&creep), Some(0));
}

#[test]
fn angles_wrap_without_a_call_and_a_misalignment_is_seen() {
    let (mut noise, mut wind) = (Noise::new(1), 0.0);
    let mut turning = |rows, error: f64| {
        changed(rows, |_, row| {
            wind += 5.0 * noise.normal();
            row.extend(
                [wind, wind + error + 3.0 * noise.normal()].map(|it: f64| it.rem_euclid(360.0)),
            );
        })
    };
    let mut device = Device::new(&train(&turning(pump(1, 20_000), 0.0)));
    device.stays_as_it_is(&turning(pump(2, 20_000), 0.0));
    assert_eq!(device.blames(&turning(pump(3, 200), 8.0)), Some(7));
    let blamed = device.tracker.explain(&device.detector)[0];
    assert_near(blamed.value - blamed.expected, 8.0, 4.0);
}

#[test]
fn a_declared_angle_may_cross_a_seam_that_training_never_met() {
    let mut noise = Noise::new(1);
    let mut facing = |rows, spread: f64| {
        changed(rows, |_, row| {
            row.push((357.0 + (spread * noise.normal()).min(2.9 * spread)) % 360.0)
        })
    };
    let (training, later) = (facing(pump(1, 5000), 1.0), facing(pump(2, 3000), 1.0));
    let later = changed(later, |it, row| row[6] = if it % 500 < 3 { 0.05 } else { row[6] });
    let declared = FitOptions { angles: vec!["c6".into()], ..FitOptions::default() };
    Device::new(&Arc::new(try_fit(&training, &declared).unwrap())).stays_as_it_is(&later);
    assert_eq!(Device::new(&train(&training)).blames(&later), Some(6));
}

#[test]
fn no_model_calls_at_the_start_of_its_own_training_data() {
    for seed in 1..=8 {
        let (mut steps, mut temperature) = (wander(seed, 0.95), 60.0);
        let rows = changed(pump(seed, 12_000), |_, row| {
            temperature += 0.002 * steps();
            row[5] = temperature;
        });
        let model = train(&rows);
        [0, 4000, 8000]
            .iter()
            .for_each(|&at| Device::new(&model).stays_as_it_is(&rows[at..at + 300]));
    }
}

#[test]
fn error_codes_and_outages_in_training_blind_no_channel() {
    type Dirt = (fn(usize) -> bool, f64);
    let dirt: [Dirt; 5] = [
        (|it| it % 50 == 0, -9999.0),
        (|it| it % 3000 == 7, 6553.5),
        (|it| (4000..4400).contains(&it), 6553.5),
        (|it| (1000..3000).contains(&it), 850.0),
        (|it| (3000..6000).contains(&it), f64::NAN),
    ];
    for (is_dirty, code) in dirt {
        let rows =
            changed(pump(1, 10_000), |it, row| row[2] = if is_dirty(it) { code } else { row[2] });
        let model = train(&rows);
        let found: Vec<f64> = model.diagnostics().error_codes.iter().map(|it| it.value).collect();
        assert_eq!(found, Vec::from_iter(Some(code).filter(|code| !code.is_nan())));
        assert_eq!(Device::new(&model).blames(&stepped(pump(2, 60), 2, 0.5)), Some(2), "{code}");
    }
}

#[test]
fn one_fault_that_keeps_growing_is_no_flood() {
    let mut device = Device::new(&train(&pump(1, 10_000)));
    let growing = changed(pump(2, 50_000), |it, row| row[1] += it as f64 / 1000.0);
    let calls = device.calls(&growing);
    assert!((3..=8).contains(&calls.len()) && calls.iter().all(|call| call.1 == 1), "{calls:?}");
    assert_eq!(device.tracker.severity(), Some(Severity::Alarm));
}
