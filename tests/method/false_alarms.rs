//! The rate asked for is a bound on the rate seen.

use offkilter::detect::{Detector, Settings};

use crate::rig::*;

/// A ninth of a month at one sample a second.
const WATCHED: usize = 288_000;

fn asking(false_alarms_per_month: f64) -> Settings {
    Settings { false_alarms_per_month, ..Settings::default() }
}

/// The false alarms of one machine and one model, at each of these rates a month.
fn false_alarms(kind: &str, seed: u64, [width, training]: [usize; 2], rates: &[f64]) -> Vec<usize> {
    let rows = machine(kind, seed, width, training + WATCHED);
    let model = train(&rows[..training]);
    let count = |&rate| {
        let changes = Device::with(&model, &asking(rate)).changes(&rows[training..]);
        assert!(changes.last().is_none_or(|it| it.1.is_none() || it.0 > WATCHED - 2000));
        changes.iter().filter(|(_, severity)| severity.is_none()).count()
    };
    rates.iter().map(count).collect()
}

/// Three machines make a third of a month.
fn assert_rate_holds(kind: &str) {
    let machines = [1, 2, 3].map(|seed| false_alarms(kind, seed, [6, 30_000], &[36.0, 360.0]));
    let seen = [0, 1].map(|rate| machines.iter().map(|counts| counts[rate]).sum::<usize>());
    assert!(seen[0] <= 12 && seen[1] <= 120, "{seen:?}");
    assert!(seen[0] < seen[1], "the rate asked for has no effect: {seen:?}");
}

#[test]
fn on_white_noise() {
    assert_rate_holds("white");
}

#[test]
fn on_autocorrelated_noise() {
    assert_rate_holds("autocorrelated");
}

#[test]
fn on_heavy_tailed_noise() {
    assert_rate_holds("student");
}

#[test]
fn on_overlapping_windows() {
    assert_rate_holds("overlapping");
}

/// A ninth of an alarm is allowed, so one may come by chance.
#[test]
fn the_default_rate_holds_on_many_hard_channels() {
    let hard = [("log-normal", 20_000), ("spiky", 20_000), ("loud-spells", 3000), ("drifts", 3000)];
    let seen = hard.map(|(kind, training)| false_alarms(kind, 1, [24, training], &[1.0])[0]);
    assert!(seen.iter().all(|&count| count <= 1), "{seen:?}");
}

#[test]
fn a_record_with_few_swings_of_its_load_is_pointed_out() {
    let is_pointed_out = |rows| {
        let device = Device::new(&train(&machine("slow-load", 1, 6, rows)));
        device.cautions().iter().any(|it| it.contains("a few swings of a slow load"))
    };
    assert_eq!([1000, 100_000].map(is_pointed_out), [true, false]);
}

#[test]
fn a_record_too_short_to_vouch_for_the_rate_is_pointed_out() {
    let model = train(&pump(1, 10_000));
    let cautions = |rate| Device::with(&model, &asking(rate)).cautions();
    assert!(cautions(1.0)[0].contains("one false alarm in 30 days: it covers 3 hours"));
    assert_eq!(cautions(300.0), [""; 0]);
    assert!(Detector::new(model.clone(), &asking(0.0)).is_err());
    assert!(Detector::new(model, &asking(f64::NAN)).is_err());
}
