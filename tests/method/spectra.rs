//! Waveform features, and the models made of them.

use std::collections::HashSet;
use std::f64::consts::TAU;
use std::sync::Arc;

use offkilter::detect::Severity;
use offkilter::fit::FitOptions;
use offkilter::model::Model;
use offkilter::rows::features::spectrum::{Spectrum, SpectrumSettings};
use offkilter::simulate::Noise;

use crate::rig::*;

const RATE: f64 = 25_600.0;

fn spectrum(window: usize, step: usize, bands: usize, rate: f64) -> Spectrum {
    Spectrum::new(SpectrumSettings { window, step, bands }, rate).unwrap()
}

fn features(spectrum: &mut Spectrum, count: usize, mut wave: impl FnMut(f64) -> f64) -> Vec<f64> {
    let samples: Vec<_> = (0..count).map(|point| wave(point as f64) as f32).collect();
    let mut out = vec![f64::NAN; spectrum.width()];
    spectrum.features(&samples, &mut out);
    out
}

fn tone(amplitude: f64, hz: f64, point: f64) -> f64 {
    amplitude * (TAU * hz * point / RATE).sin()
}

/// Against `scipy.signal.welch` and `scipy.stats.kurtosis` of SciPy 1.17.
#[test]
fn features_match_scipy() {
    let mut uniform = uniform();
    let wave = |point: f64| uniform() + 2.0 + 0.5 * (TAU * 300.0 * point / 8000.0).sin();
    let out = features(&mut spectrum(1000, 100, 128, 8000.0), 3000, wave);
    for (band, expected) in [(0, -36.0996), (9, -9.0822), (64, -33.7069), (127, -34.5977)] {
        assert_near(out[band], expected, 1e-3);
    }
    for (actual, expected) in out[128..].iter().zip([0.455467, 0.999181, 2.193752, 2.305106]) {
        assert_near(*actual, expected, 1e-5);
    }
}

#[test]
fn a_tone_of_known_amplitude_reads_right() {
    for (window, step) in [(1024, 512), (1000, 100)] {
        let mut spectrum = spectrum(window, step, 128, RATE);
        let out = features(&mut spectrum, 4096, |point| tone(2.0, 3440.0, point));
        assert_eq!(spectrum.channels("x")[34].name, "x 3.4-3.5 kHz");
        assert_near(out[34], 20.0 * 2f64.sqrt().log10(), 0.1);
        assert!(out[..128].iter().filter(|&&level| level > -15.0).count() == 1);
    }
}

#[test]
fn names_are_unique_at_any_rate() {
    for rate in [0.5, 100.0, 2001.0, 12_000.0, 20_000.0, 25_600.0, 44_100.0, 1e6] {
        for bands in [1, 7, 128, 512] {
            let channels = spectrum(1024, 512, bands, rate).channels("x");
            let names: HashSet<_> = channels.iter().map(|channel| &channel.name).collect();
            assert_eq!(names.len(), bands + 4, "{bands} bands at {rate} Hz");
        }
    }
}

#[test]
fn silence_and_short_pieces_are_finite_and_bad_settings_refused() {
    let mut spectrum = spectrum(1024, 512, 128, RATE);
    for (count, amplitude) in [(0, 1.0), (1, 1.0), (100, 1.0), (2000, 0.0)] {
        let out = features(&mut spectrum, count, |point| tone(amplitude, 900.0, point));
        assert!(out.iter().all(|value| value.is_finite()), "{count}");
    }
    assert!(features(&mut spectrum, 1024, |_| f64::NAN).iter().all(|value| value.is_nan()));
    for (window, step, bands, rate) in
        [(0, 1, 1, 1.0), (64, 0, 1, 1.0), (64, 1, 33, 1.0), (64, 1, 0, 1.0), (64, 1, 1, f64::NAN)]
    {
        assert!(Spectrum::new(SpectrumSettings { window, step, bands }, rate).is_err());
    }
}

/// Snapshots of noise and two tones. `machine` gives their three sizes for each snapshot.
fn snapshots(seed: u64, count: usize, machine: impl Fn(f64) -> [f64; 3]) -> Rows {
    let (mut spectrum, mut noise) = (spectrum(256, 128, 32, RATE), Noise::new(seed));
    let snapshot = |index| {
        let [hiss, low, high] = machine(index as f64);
        let wave = |it| hiss * noise.normal() + tone(low, 1800.0, it) + tone(high, 7000.0, it);
        features(&mut spectrum, 1024, wave)
    };
    (0..count).map(snapshot).collect()
}

fn train_on_spectra(rows: &[Vec<f64>]) -> Arc<Model> {
    let mut channels = spectrum(256, 128, 32, RATE).channels("x");
    channels.extend(process_channels(rows[0].len() - channels.len()));
    Arc::new(fit_channels(&channels, rows, &[], &FitOptions::default()).unwrap())
}

#[test]
fn a_steady_machine_shows_a_small_change_in_one_band() {
    let model = train_on_spectra(&snapshots(1, 1500, |_| [1.0, 1.0, 1.0]));
    let mut device = Device::new(&model);
    device.stays_as_it_is(&snapshots(2, 1500, |_| [1.0, 1.0, 1.0]));
    assert_eq!(device.blames(&snapshots(3, 100, |_| [1.0, 1.0, 0.8])), Some(17));
    let blamed = device.tracker.explain(&device.detector)[0];
    assert_near(blamed.expected, 10.0 * (0.5f64 + 1.0 / 32.0).log10(), 0.1);
}

#[test]
fn a_worn_bearing_is_not_taken_for_a_wrong_speed() {
    let speed = |age: f64| 1.0 + 0.2 * (age / 7.0).sin() * (age / 31.0).cos();
    let machine = |seed, count, wear: f64| {
        let rows = snapshots(seed, count, |age| [speed(age), speed(age), wear * speed(age)]);
        changed(rows, |it, row| row.push(1500.0 * speed(it as f64)))
    };
    let mut device = Device::new(&train_on_spectra(&machine(1, 1500, 1.0)));
    device.stays_as_it_is(&machine(2, 1500, 1.0));
    device.tracker.gap();
    assert_eq!(device.blames(&machine(3, 100, 2.0)), Some(17));
}

#[test]
fn running_in_is_tolerated_and_wear_is_not() {
    // Energy moves from one tone to the other, and goes on doing so after training.
    let running_in = |age: f64| [1.0, 1.5 * (-age / 500.0).exp(), 0.3 + age / 2000.0];
    let mut amps = wander(1, 0.0);
    let mut with_amps = |rows| changed(rows, |_, row| row.push(amps()));
    let rows = with_amps(snapshots(1, 750, running_in));
    let model = train_on_spectra(&rows[..300]);
    let run_in = || {
        let mut device = Device::new(&model);
        device.stays_as_it_is(&rows);
        device
    };
    let [_, low, high] = running_in(750.0);
    let worn = with_amps(snapshots(2, 20, |_| [1.3, low, high]));
    assert!(run_in().until(Severity::Warning, &worn).is_some());
    // A process channel in the same model gets no such tolerance.
    let overloaded = stepped(with_amps(snapshots(3, 20, |_| [1.0, low, high])), 36, 10.0);
    assert_eq!(run_in().blames(&overloaded), Some(36));
}
