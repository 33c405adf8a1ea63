//! The rate asked for is a bound on the rate seen.

use offkilter::detect::{Detector, Settings};
use offkilter::simulate::Noise;

use crate::rig::*;

const WIDTH: usize = 6;
const TRAINING: usize = 30_000;
/// A ninth of a month at one sample a second.
const WATCHED: usize = 288_000;

fn asking(false_alarms_per_month: f64) -> Settings {
    Settings { false_alarms_per_month, ..Settings::default() }
}

/// One model is watched at two rates, over three machines.
fn assert_rate_holds<N: FnMut(usize) -> f64>(own_noise: impl Fn(u64) -> N) {
    let mut seen = [0, 0];
    let asked = [4, 40];
    for seed in 1..=3 {
        let rows = plant(seed, WIDTH, TRAINING + WATCHED, own_noise(seed));
        let model = train(&rows[..TRAINING]);
        for (seen, asked) in seen.iter_mut().zip(asked) {
            let mut device = Device::with(&model, &asking(9.0 * f64::from(asked)));
            let changes = device.changes(&rows[TRAINING..]);
            *seen += changes.iter().filter(|(_, severity)| severity.is_none()).count() as u32;
            assert!(changes.last().is_none_or(|it| it.1.is_none() || it.0 > WATCHED - 2000));
        }
    }
    assert!(seen[0] <= 3 * asked[0] && seen[1] <= 3 * asked[1], "{seen:?}");
    assert!(seen[0] < seen[1], "the rate asked for has no effect: {seen:?}");
}

#[test]
fn on_white_noise() {
    assert_rate_holds(|seed| {
        let mut noise = Noise::new(seed);
        move |_| noise.normal()
    });
}

#[test]
fn on_autocorrelated_noise() {
    assert_rate_holds(|seed| {
        let mut noises: Vec<_> = (0..WIDTH as u64).map(|it| wander(10 * seed + it, 0.95)).collect();
        move |channel| noises[channel]()
    });
}

#[test]
fn on_heavy_tailed_noise() {
    assert_rate_holds(|seed| {
        let mut noise = Noise::new(seed);
        move |_| heavy_tailed(&mut noise)
    });
}

/// The level in dB of a power summed over windows that overlap by 90%.
#[test]
fn on_overlapping_windows() {
    assert_rate_holds(|seed| {
        let (mut noise, mut powers) = (Noise::new(seed), [[1.0; 10]; WIDTH]);
        move |channel| {
            powers[channel].rotate_left(1);
            powers[channel][9] = noise.normal().powi(2);
            10.0 * powers[channel].iter().sum::<f64>().log10()
        }
    });
}

#[test]
fn a_record_too_short_to_vouch_for_the_rate_is_pointed_out() {
    let model = train(&pump(1, 10_000));
    let cautions = |rate| Device::with(&model, &asking(rate)).detector.cautions();
    assert!(cautions(1.0)[0].contains("one false alarm in 30 days: it covers 3 hours"));
    assert_eq!(cautions(300.0), [""; 0]);
    assert!(Detector::new(model.clone(), &asking(0.0)).is_err());
    assert!(Detector::new(model, &asking(f64::NAN)).is_err());
}
