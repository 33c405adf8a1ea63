//! Faults and training data that plain dynamic PCA gets wrong.

use offkilter::detect::Severity;
use offkilter::simulate::Noise;

use crate::rig::*;

#[test]
fn a_wandering_temperature_is_quiet_until_it_climbs_for_good() {
    let mut temperature = wander(1, 0.9995);
    let mut warm = |rows| changed(rows, |_, row| row[5] = 60.0 + temperature());
    let model = train(&warm(pump(1, 10_000)));
    assert_eq!(model.diagnostics().treated[0].channel, "c5");
    let mut device = Device::new(&model);
    device.stays_as_it_is(&warm(pump(2, 50_000)));

    // Each step of the climb is a thirtieth of the temperature's usual step.
    let climb = changed(warm(pump(3, 40_000)), |it, row| row[5] += (it as f64 / 1000.0).min(25.0));
    let changes = device.changes(&climb);
    assert!(changes[0].0 < 15_000, "{changes:?}");
    assert_eq!(device.tracker.severity(), Some(Severity::Alarm));
    let blamed = device.tracker.explain(&device.detector)[0];
    assert_eq!(blamed.channel, 5);
    assert_near(blamed.expected, 60.0, 2.0);
}

#[test]
fn a_wandering_temperature_that_jumps_within_its_range_raises_an_alarm() {
    let mut temperature = wander(1, 0.9995);
    let rows = changed(pump(1, 10_110), |_, row| row[5] = temperature());
    let mut device = Device::new(&train(&rows[..10_000]));
    device.stays_as_it_is(&rows[10_000..10_100]);
    assert!(device.until(Severity::Alarm, &stepped(rows[10_100..].to_vec(), 5, 1.5)).is_some());
    assert_eq!(device.tracker.explain(&device.detector)[0].channel, 5);
}

#[test]
fn channels_that_wander_together_keep_their_relation() {
    let (mut load, mut noise) = (wander(1, 0.9995), Noise::new(2));
    let mut rows = |count| {
        changed(vec![vec![0.0; 6]; count], |_, row| {
            let load = load();
            row.fill_with(|| load + 0.1 * noise.normal());
        })
    };
    let mut device = Device::new(&train(&rows(10_000)));
    device.stays_as_it_is(&rows(30_000));
    let creep = changed(rows(3000), |it, row| row[3] += it as f64 / 10_000.0);
    assert_eq!(device.blames(&creep), Some(3));
}

#[test]
fn noisy_channels_that_follow_a_slow_load_show_a_creep_after_a_short_training() {
    let mut missed = Vec::new();
    for (seed, training) in (1..=6).zip([800, 3000].into_iter().cycle()) {
        let rows = machine("slow-load", seed, 8, training + 300);
        let (history, later) = rows.split_at(training);
        let model = train(history);
        Device::new(&model).stays_as_it_is(later);
        for channel in 0..8 {
            // It ends at ten times the channel's own noise.
            let creep = changed(later.to_vec(), |it, row| row[channel] += it as f64 / 100.0);
            let warned = Device::new(&model).until(Severity::Warning, &creep);
            missed.extend(warned.is_none().then_some((seed, channel)));
        }
    }
    assert!(missed.len() <= 1, "{missed:?} of 48");
}

#[test]
fn a_bend_in_an_interpolated_tag_neither_alarms_nor_hides_a_fault() {
    // Long straight stretches, as a historian gives back a quiet tag.
    let tag = |it: usize| (it as f64 / 2500.0 - 1.0).abs();
    let rows = changed(pump(1, 6000), |it, row| row.push(tag(it)));
    let model = train(&rows[..5900]);
    let bent = changed(rows[5900..].to_vec(), |it, row| {
        row[6] -= it.saturating_sub(50).min(10) as f64 / 50.0;
    });
    Device::new(&model).stays_as_it_is(&bent);
    let fault = changed(bent, |it, row| row[1] += if (51..54).contains(&it) { 2.0 } else { 0.0 });
    assert_eq!(Device::new(&model).blames(&fault), Some(1));
}

#[test]
fn spikes_close_together_do_not_fill_the_on_delay() {
    let model = train(&normal_plant(1, 12, 10_000));
    let spikes = changed(normal_plant(2, 12, 200), |it, row| {
        if [100, 103, 106].contains(&it) {
            row[it % 12] += 500.0;
        }
    });
    assert_eq!(Device::new(&model).until(Severity::Alarm, &spikes), None);
    // A channel that goes on like that is at fault.
    let chatter = changed(normal_plant(2, 12, 30), |it, row| {
        row[0] += if it % 3 == 0 { 500.0 } else { 0.0 };
    });
    assert!(Device::new(&model).until(Severity::Alarm, &chatter).is_some());
}

#[test]
fn a_constant_channel_that_moves_raises_a_warning() {
    let with = |rows, value| changed(rows, |_, row| row.push(value));
    for (constant, moved) in [(0.0, 1.0), (50.0, 48.0)] {
        let mut device = Device::new(&train(&with(pump(1, 3000), constant)));
        device.stays_as_it_is(&with(pump(2, 1000), constant * 1.001));
        assert_eq!(device.blames(&with(pump(3, 20), moved)), Some(6));
        device.stays_as_it_is(&with(pump(4, 3000), moved));
        assert_eq!(device.tracker.severity(), Some(Severity::Warning));
    }
}

#[test]
fn among_many_stepping_tags_a_constant_one_is_set_aside() {
    let rows = changed(pump(1, 3000), |it, row| {
        row.extend([1000, 1500, 2000, 9999].map(|step| f64::from(it > step)));
    });
    assert_eq!(train(&rows).diagnostics().set_aside[0].channel, "c9");
}

#[test]
fn a_channel_that_rests_through_most_folds_does_not_blind_the_model() {
    let mut noise = Noise::new(1);
    let rows =
        changed(pump(1, 5000), |it, row| row.push(if it < 900 { noise.normal() } else { 0.0 }));
    let fault = changed(stepped(pump(2, 300), 1, 0.6), |_, row| row.push(0.0));
    assert_eq!(Device::new(&train(&rows)).blames(&fault), Some(1));
}

#[test]
fn a_fault_in_one_channel_of_200_is_not_diluted() {
    let mut device = Device::new(&train(&normal_plant(1, 200, 6000)));
    device.stays_as_it_is(&normal_plant(2, 200, 2000));
    assert_eq!(device.blames(&stepped(normal_plant(3, 200, 150), 77, 1.2)), Some(77));
}

#[test]
fn a_growing_variance_with_no_shift_is_noticed() {
    let model = train(&normal_plant(1, 12, 20_000));
    let mut noise = Noise::new(2);
    let mut growing = |channels: std::ops::Range<usize>, last: f64| {
        let mut cells = 0.0;
        plant(3, 12, 3000, |channel| {
            cells += 1.0 / (12.0 * 3000.0);
            noise.normal()
                * if channels.contains(&channel) { 1.0 + (last - 1.0) * cells } else { 1.0 }
        })
    };
    assert_eq!(Device::new(&model).blames(&growing(4..5, 2.2)), Some(4));
    assert!(Device::new(&model).until(Severity::Warning, &growing(0..12, 1.35)).is_some());
}

/// Asserts that a pump's model is quiet, and sees a step of 0.3 where the load alone moves by 1.
#[track_caller]
fn assert_sharp(training: &[Vec<f64>]) {
    let mut device = Device::new(&train(training));
    device.stays_as_it_is(&pump(2, 10_000));
    assert_eq!(device.blames(&stepped(pump(3, 100), 1, 0.3)), Some(1));
    assert!(device.until(Severity::Alarm, &stepped(pump(4, 10), 1, 2.0)).is_some());
}

#[test]
fn a_shutdown_in_the_training_data_does_not_blunt_the_model() {
    let rows = changed(pump(1, 10_000), |it, row| {
        let speed = ((it as f64 - 5000.0).abs() / 50.0 - 10.0).clamp(0.0, 1.0);
        row[..5].iter_mut().for_each(|value| *value *= speed);
    });
    assert_sharp(&rows);
}

#[test]
fn a_state_that_keeps_coming_back_is_learned() {
    let idling = |rows| {
        changed(rows, |it, row| {
            row.iter_mut().for_each(|value| *value -= if it % 500 > 400 { 15.0 } else { 0.0 });
        })
    };
    let mut device = Device::new(&train(&idling(pump(1, 10_000))));
    device.stays_as_it_is(&idling(pump(2, 10_000)));
    assert_eq!(device.blames(&stepped(pump(3, 100), 1, 0.5)), Some(1));
}

#[test]
fn spikes_in_the_training_data_are_left_out() {
    assert_sharp(&changed(pump(1, 10_000), |it, row| match it {
        700 | 4100 | 4101 => row[1] = 9999.0,
        5000 => row[3] = -1e300,
        8000 => row.fill(-50.0),
        _ => {}
    }));
}

#[test]
fn holes_in_the_training_data_do_not_blunt_the_model() {
    let mut random = fastrand::Rng::with_seed(1);
    assert_sharp(&changed(pump(1, 10_000), |it, row| {
        row.iter_mut().filter(|_| random.f64() < 0.03).for_each(|value| *value = f64::NAN);
        if (2000..3500).contains(&it) {
            row[1] = f64::NAN;
        }
    }));
}

#[test]
fn heavy_tails_neither_cry_wolf_nor_hide_a_shift() {
    let mut noise = student(1);
    let mut rows = |seed, count| plant(seed, 8, count, |_| noise());
    let mut device = Device::new(&train(&rows(1, 20_000)));
    device.stays_as_it_is(&rows(2, 50_000));
    assert_eq!(device.blames(&stepped(rows(3, 300), 2, 1.5)), Some(2));
}

#[test]
fn coarse_channels_neither_cry_wolf_nor_hide_a_shift() {
    // One takes a few values, and one flickers between two and mostly rests.
    let coarse = |rows| {
        changed(rows, |_, row| {
            row[0] = (row[0] / 2.0).round() * 2.0;
            row[1] = ((row[1] - 9.0) / 6.0).round() * 6.0;
        })
    };
    let model = train(&coarse(pump(1, 10_000)));
    let mut device = Device::new(&model);
    for row in coarse(pump(2, 50_000)) {
        assert_eq!(device.step(&row).map_or(0, |score| score.frozen), 0);
        assert_eq!(device.tracker.severity(), None);
    }
    assert_eq!(device.blames(&coarse(stepped(pump(3, 300), 0, 1.0))), Some(0));
    assert_eq!(Device::new(&model).blames(&coarse(stepped(pump(3, 20), 1, 24.0))), Some(1));
}

#[test]
fn a_pair_of_spikes_seldom_warns() {
    let rows = machine("white", 5, 6, 30_000);
    let model = train(&rows[..20_000]);
    let warned = (0..216).filter(|&trial| {
        let (first, second, gap) = (trial % 6, trial / 6 % 6, 1 + trial / 36);
        let mut rows = rows[20_000 + 40 * trial..][..40].to_vec();
        rows[20][first] += 80.0;
        rows[20 + gap][second] -= 80.0;
        Device::new(&model).until(Severity::Warning, &rows).is_some()
    });
    let warned = warned.count();
    assert!(warned <= 13, "{warned}");
}
