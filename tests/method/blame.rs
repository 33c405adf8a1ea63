//! The right channel is named, with what it should have read.

use offkilter::detect::Severity;
use offkilter::simulate::Noise;

use crate::rig::*;

#[test]
fn the_faulty_channel_comes_first_in_at_least_95_of_100_faults() {
    const WIDTH: usize = 20;
    for memory in [0.0, 0.9] {
        let healthy = |seed: u64, rows| {
            let mut own: Vec<_> =
                (0..WIDTH as u64).map(|it| wander(100 * seed + it, memory)).collect();
            plant(seed, WIDTH, rows, |channel| 0.3 * own[channel]())
        };
        let model = train(&healthy(1, 10_000));
        let mut noise = Noise::new(1);
        let right = (0..100).filter(|&trial| {
            let (channel, sign) = (trial % WIDTH, if trial % 3 == 0 { -1.0 } else { 1.0 });
            let rows = changed(healthy(2 + trial as u64, 1500), |row, values| {
                let Some(age) = row.checked_sub(100).map(|age| age as f64) else { return };
                values[channel] += match trial / WIDTH {
                    0 => sign * 1.0,
                    1 => sign * 100.0,
                    2 => sign * age / 500.0,
                    3 => noise.normal(),
                    _ => 1.5 * (age / 3.0).sin(),
                };
            });
            Device::new(&model).blames(&rows) == Some(channel)
        });
        let right = right.count();
        assert!(right >= 95, "{right} with a memory of {memory}");
    }
}

#[test]
fn expected_values_follow_the_sound_channels() {
    let mut device = Device::new(&train(&pump(1, 10_000)));
    let healthy = pump(2, 30);
    assert!(device.until(Severity::Alarm, &stepped(healthy[..29].to_vec(), 1, 3.0)).is_some());
    device.changes(&stepped(healthy[10..].to_vec(), 1, 3.0));
    let contributions = device.tracker.explain(&device.detector);
    assert_near(contributions.iter().map(|it| it.share).sum(), 1.0, 1e-9);
    assert!(contributions.is_sorted_by(|a, b| a.share >= b.share));
    assert!(contributions[0].channel == 1 && contributions[0].share > 0.8);
    assert_near(contributions[0].value - contributions[0].expected, 3.0, 0.3);
    let load = healthy[29].iter().sum::<f64>() / 6.0;
    contributions[1..].iter().for_each(|it| assert_near(it.expected, load, 0.25));
}

#[test]
fn an_upset_in_training_does_not_excuse_a_channel_later() {
    let wrong = (1..=30).filter(|&seed| {
        let mut noise = Noise::new(seed);
        let rows = changed(vec![vec![0.0; 8]; 500], |it, row| {
            row.fill_with(|| noise.normal());
            row[1] += if (40..60).contains(&it) { 3.0 } else { 0.0 };
            // Another channel is a little off, as is usual after so short a training.
            row[4] += if it >= 400 { 1.0 } else { 0.0 };
            row[1] += (it.saturating_sub(450) as f64 / 2.0).min(6.0);
        });
        let mut device = Device::new(&train(&rows[..400]));
        device.changes(&rows[400..450]).is_empty() && device.blames(&rows[450..]) == Some(4)
    });
    let wrong = wrong.count();
    assert!(wrong <= 3, "{wrong}");
}
