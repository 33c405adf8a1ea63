//! Velocity, orders and envelopes.

use std::{collections::HashMap, f64::consts::TAU};

use offkilter::rows::{
    choices::{Heard, WaveChoices},
    features::Analyser,
};

use crate::rig::*;

/// The features of a snapshot, by their names without the waveform's.
fn features(
    choices: &str,
    (sample_rate, points): (f64, usize),
    mut wave: impl FnMut(f64) -> f64,
) -> HashMap<String, f64> {
    let choices: WaveChoices = toml::from_str(choices).unwrap();
    let heard = Heard { source: "x", sample_rate, continuous: false, points, is_first: true };
    let mut analyser = Analyser::new(choices.waveform(heard)).unwrap();
    let samples: Vec<f32> = (0..points).map(|it| wave(it as f64 / sample_rate) as f32).collect();
    let names: Vec<String> = analyser.channels.iter().map(|it| it.name[2..].into()).collect();
    names.into_iter().zip(analyser.analyse(&samples, f64::NAN).iter().copied()).collect()
}

/// Against SciPy 1.17: sums of a Hann `periodogram`, and the spectrum of the squared `hilbert` envelope.
#[test]
fn orders_velocity_and_envelope_match_scipy() {
    let (mut uniform, outer_race) = (uniform(), 25.0 * 4.5 * (1.0 - 7.94 / 39.04));
    let wave = |time: f64| {
        let tone = |hz: f64| (TAU * hz * time).sin();
        let ringing = (-6.0 * (time * outer_race).fract()).exp() * tone(2500.0);
        uniform() + 0.7 * tone(25.0) + 0.2 * tone(50.0) + 0.6 * ringing
    };
    let found = features("rpm = 1500\nbearing = '9,7.94,39.04'", (8192.0, 8192), wave);
    for (name, expected) in [
        ("1x", -6.1640),
        ("2x", -16.8587),
        ("harmonics", -39.8739),
        ("half orders", -39.6858),
        ("velocity rms", 31.1862),
    ] {
        assert_near(found[name], expected, 2e-3);
    }
    // Its envelope has fewer points than SciPy's, so a little more noise folds into it.
    assert_near(found["outer race envelope"], 22.2979, 1.0);
    assert!(found["inner race envelope"] < 8.0 && found["cage envelope"] < 8.0, "{found:?}");
}

#[test]
fn velocity_is_right_over_its_whole_range_or_absent() {
    for record in [(25_600.0, 25_600), (20_000.0, 20_480), (2560.0, 4096), (48_000.0, 100_000)] {
        for hz in [10.0, 10.6, 12.3, 24.7, 49.5, 333.3, 1000.0] {
            let g = 4.5 * 2f64.sqrt() * TAU * hz / 9806.65;
            let found = features("", record, |time| 1.0 + g * (TAU * hz * time + 1.0).sin());
            assert_near(found["velocity rms"], 4.5, 0.09);
        }
    }
    for record in [(25_600.0, 4096), (1000.0, 4096)] {
        assert!(!features("", record, f64::sin).contains_key("velocity rms"));
    }
}

#[test]
fn a_curve_gives_the_same_levels_whatever_its_length() {
    for points in [50, 333, 4000] {
        let step = 1.0 / points as f64;
        let found = features("curve = ['x']", (points as f64, points), |it| it + step / 2.0);
        assert_near(found["at 48%"], 15.5 / 32.0, 0.003);
        assert_eq!(found["length"], points as f64);
    }
}

#[test]
fn one_missing_point_does_not_cost_a_curve() {
    let with_holes = |holes: f64| {
        features("curve = ['x']", (1.0, 200), |it| if it < holes { f64::NAN } else { it })
    };
    assert_eq!(with_holes(1.0)["highest"], 199.0);
    assert!(with_holes(30.0)["highest"].is_nan());
}
