//! A sensor's fault is not the machine's.

use offkilter::detect::{Blame, Severity};

use crate::rig::*;

#[test]
fn a_long_outage_is_quiet_and_the_other_channels_stay_watched() {
    for memory in [0.0, 0.95] {
        let healthy = |seed: u64, rows| {
            let mut own: Vec<_> = (0..8).map(|it| wander(10 * seed + it, memory)).collect();
            plant(seed, 8, rows, |channel| 0.2 * own[channel]())
        };
        let mut device = Device::new(&train(&healthy(1, 10_000)));
        let rows = changed(healthy(2, 12_000), |it, row| {
            if !(5000..6000).contains(&it) {
                (row[0], row[4]) = (f64::NAN, f64::NAN);
            }
        });
        device.stays_as_it_is(&rows[..11_000]);
        assert_eq!(device.blames(&stepped(rows[11_000..].to_vec(), 7, 2.0)), Some(7));
        let mut missing = device.tracker.explain(&device.detector);
        missing.retain(|it| it.value.is_nan() && it.share < 1e-9 && it.expected.is_finite());
        assert_eq!(missing.len(), 2);
    }
}

#[test]
fn scattered_holes_are_quiet_and_every_row_is_scored() {
    let mut device = Device::new(&train(&pump(1, 10_000)));
    let mut random = fastrand::Rng::with_seed(1);
    let rows = changed(pump(2, 20_000), |_, row| {
        (0..random.usize(..3)).for_each(|_| row[random.usize(..6)] = f64::NAN);
    });
    for (index, row) in rows.iter().enumerate() {
        assert_eq!(device.step(row).is_some(), index >= 2);
        assert_eq!(device.tracker.severity(), None);
    }
    assert_eq!(device.step(&[10.0, 10.0, f64::NAN, f64::NAN, f64::NAN, f64::NAN]), None);
}

#[test]
fn losing_the_faulty_channel_does_not_clear_its_alarm() {
    let mut device = Device::new(&train(&pump(1, 10_000)));
    assert!(device.until(Severity::Alarm, &stepped(pump(2, 20), 1, 3.0)).is_some());
    device.stays_as_it_is(&stepped(pump(3, 2000), 1, f64::NAN));
    device.stays_as_it_is(&vec![vec![f64::NAN; 6]; 2000]);
    assert_eq!(device.changes(&pump(4, 500)).len(), 1);
}

#[test]
fn a_frozen_sensor_is_named_and_the_machine_is_not_blamed() {
    let model = train(&pump(1, 10_000));
    for seed in 2..40 {
        let mut device = Device::new(&model);
        let rows = pump(seed, 400);
        let stuck = rows[99][3];
        let rows =
            changed(rows, |it, row| row[3] = if (100..300).contains(&it) { stuck } else { row[3] });
        device.stays_as_it_is(&rows[..299]);
        assert_eq!(device.step(&rows[299]).unwrap().frozen, 1);
        assert_eq!(device.tracker.frozen(&device.detector), [3]);
        device.stays_as_it_is(&rows[300..]);
        assert_eq!(device.tracker.frozen(&device.detector), [0; 0]);
    }
}

#[test]
fn a_gateway_that_repeats_itself_is_frozen_and_changes_no_severity() {
    let model = train(&pump(1, 10_000));
    for standing in [None, Some(Severity::Alarm)] {
        let mut device = Device::new(&model);
        let rows = pump(2, 2000);
        device.changes(&rows);
        let blamed = [Blame { channel: 1, state: None, size: None }];
        device.tracker.adopt(&device.detector, standing.map(|it| (it, &blamed[..])));
        device.stays_as_it_is(&vec![rows[1999].clone(); 3000]);
        assert_eq!(device.step(&rows[1999]).unwrap().frozen, 6);
    }
}

#[test]
fn a_channel_stuck_at_an_absurd_value_still_alarms() {
    let mut device = Device::new(&train(&pump(1, 10_000)));
    let changes = device.changes(&changed(pump(2, 1000), |_, row| row[2] = 99.0));
    assert_eq!(changes.last().unwrap().1, Some(Severity::Alarm));
}

#[test]
fn one_wild_value_raises_nothing_and_poisons_nothing() {
    let mut temperature = wander(1, 0.9995);
    let mut warm = |rows| changed(rows, |_, row| row[5] = temperature());
    let mut device = Device::new(&train(&warm(pump(1, 10_000))));
    let wild = [1e300, -1e300, f64::INFINITY, 1e5, -30.0, 17.0];
    let rows = changed(warm(pump(2, 3700)), |it, row| {
        if it % 100 == 50 {
            row[it / 100 % 6] = wild[it / 600 % 6];
        }
    });
    for row in &rows {
        let score = device.step(row);
        assert!(score.is_none_or(|it| (it.t2 + it.spe + it.ratio).is_finite()));
        assert_eq!(device.tracker.severity(), None, "{row:?}");
    }
    assert_eq!(device.blames(&stepped(warm(pump(3, 100)), 1, 0.4)), Some(1));
}
