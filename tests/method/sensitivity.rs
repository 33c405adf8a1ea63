//! The smallest change that a model claims to notice is put to it.

use offkilter::detect::Severity;
use offkilter::simulate::Noise;

use crate::rig::*;

/// Of ten trials in each channel, nine in ten must notice the step claimed, and at most two in
/// ten a quarter of it.
fn assert_claims_hold(mut healthy: impl FnMut(u64, usize) -> Rows) {
    let model = train(&healthy(1, 10_000));
    let claims = Device::new(&model).detector.sensitivity();
    for (severity, within) in [(Severity::Alarm, 10), (Severity::Warning, 1500)] {
        let mut noticed = |share: f64| {
            let trials = (0..10 * claims.len()).filter(|&trial| {
                let (channel, claim) = (trial % claims.len(), claims[trial % claims.len()]);
                let step = if severity == Severity::Alarm { claim.sudden } else { claim.sustained };
                let rows = healthy(100 + trial as u64, 50 + within);
                let mut device = Device::new(&model);
                device.changes(&rows[..50]);
                let rise = if severity == Severity::Alarm { 1.0 } else { 50.0 };
                let fault = changed(rows[50..].to_vec(), |it, row| {
                    row[channel] += share * step.unwrap() * ((it + 1) as f64 / rise).min(1.0);
                });
                device.until(severity, &fault).is_some()
            });
            trials.count() as f64 / (10 * claims.len()) as f64
        };
        let (whole, quarter) = (noticed(1.0), noticed(0.25));
        assert!(whole >= 0.9 && quarter <= 0.2, "{severity:?}: {whole}, {quarter}");
    }
    assert!(claims.iter().all(|claim| !claim.blind));
}

#[test]
fn on_a_pump() {
    assert_claims_hold(pump);
}

#[test]
fn on_smooth_channels_in_units_of_all_sizes() {
    assert_claims_hold(|seed, rows| {
        let mut noises: Vec<_> = (0..8).map(|channel| wander(10 * seed + channel, 0.9)).collect();
        changed(plant(seed, 8, rows, |channel| noises[channel]()), |_, row| {
            row.iter_mut().zip(-3..).for_each(|(value, power)| *value *= 10f64.powi(power));
        })
    });
}

#[test]
fn on_a_wandering_channel_a_set_point_and_a_constant() {
    let mut temperature = wander(1, 0.9995);
    let mut extend =
        |rows| changed(rows, |it, row| row.extend([temperature(), (it / 4000 % 2) as f64, 20.0]));
    let model = train(&extend(pump(1, 10_000)));
    let claims = Device::new(&model).detector.sensitivity();
    assert_eq!(claims[8].sudden, None);
    for (channel, claim) in claims.iter().enumerate().skip(6) {
        for (severity, step) in
            [(Severity::Alarm, claim.sudden), (Severity::Warning, claim.sustained)]
        {
            let Some(step) = step else { continue };
            let rows = if severity == Severity::Alarm { 22 } else { 1000 };
            let fault = changed(extend(pump(2, rows)), |it, row| {
                row[channel] += f64::from(it >= 10) * step
            });
            assert!(Device::new(&model).until(severity, &fault).is_some(), "{channel}");
        }
    }
}

#[test]
fn a_blind_model_is_flagged() {
    // A short record of a channel that is still warming up says little about its range.
    let mut noise = Noise::new(1);
    let rows = changed(pump(1, 200), |it, row| row[5] = it as f64 + noise.normal());
    let device = Device::new(&train(&rows));
    let blind: Vec<_> = device.detector.sensitivity().iter().map(|claim| claim.blind).collect();
    assert_eq!(blind, [false, false, false, false, false, true]);
    assert!(device.cautions()[0].contains("blind to any lasting change in c5"));
}

#[test]
fn on_channels_that_follow_a_slow_load() {
    let rows = machine("slow-load", 1, 6, 30_000);
    // Training takes the first rows, and each trial a stretch of the rest.
    assert_claims_hold(|seed, count| {
        let start = if seed == 1 { 0 } else { 100 * seed as usize };
        rows[start..start + count].to_vec()
    });
}

#[test]
fn on_a_channel_whose_upset_in_training_put_its_shift_limits_out_of_reach() {
    let upset = |it, row: &mut Vec<f64>| row[1] += if (300..450).contains(&it) { 1.0 } else { 0.0 };
    let model = train(&changed(pump(1, 3000), upset));
    let claim = Device::new(&model).detector.sensitivity()[1];
    assert!(claim.sustained.unwrap() < 0.8 * claim.sudden.unwrap(), "{claim:?}");
    for seed in 2..12 {
        let mut device = Device::new(&model);
        let fault = stepped(pump(seed, 1500), 1, claim.sustained.unwrap());
        assert!(device.until(Severity::Warning, &fault[..500]).is_some());
        device.changes(&fault[500..]).iter().for_each(|(_, it)| assert!(it.is_some()));
    }
}
