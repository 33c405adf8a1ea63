//! From statistics to severities: delays, gaps, restarts and the trend rules.

use offkilter::detect::Severity::{Alarm, Warning};
use offkilter::detect::{Detector, Direction, Memory, PressRule, Settings, Severity, Trend};
use offkilter::simulate::Press;

use crate::rig::*;

fn story(changes: &[(usize, Option<Severity>)]) -> Vec<Option<Severity>> {
    changes.iter().map(|(_, severity)| *severity).collect()
}

#[test]
fn a_drift_is_one_warning_one_alarm_and_one_clear() {
    let model = train(&pump(1, 20_000));
    for seed in 2..12 {
        let drift = changed(pump(seed, 11_000), |it, row| {
            row[3] += if it < 10_000 { (it as f64 / 600.0).min(2.0) } else { 0.0 };
        });
        let changes = Device::new(&model).changes(&drift);
        assert_eq!(story(&changes), [Some(Warning), Some(Alarm), None]);
        assert!(changes[0].0 < 200 && changes[2].0 > 10_000, "{changes:?}");
    }
}

#[test]
fn a_wearing_press_warns_early_and_alarms_before_it_fails() {
    let mut press = Press::new(1, 1);
    let mut run = |rows: usize, last_wear: f64| {
        changed(vec![vec![0.0; 128]; rows], |it, row| {
            press.sample(last_wear * it as f64 / rows as f64, row);
        })
    };
    let mut device = Device::new(&train(&run(20_000, 0.0)));
    device.stays_as_it_is(&run(5000, 0.0));
    let changes = device.changes(&run(10_000, 2.0));
    assert_eq!(story(&changes), [Some(Warning), Some(Alarm)]);
    assert!(changes[0].0 < 1000, "{changes:?}");
}

#[test]
fn delays_can_be_set() {
    let model = train(&pump(1, 5000));
    let settings = Settings { on_delay: Some(30), off_delay: Some(500), ..Settings::default() };
    let mut device = Device::with(&model, &settings);
    device.stays_as_it_is(&pump(2, 10));
    assert_eq!(device.changes(&stepped(pump(3, 40), 1, 50.0)), [(29, Some(Alarm))]);
    let cleared = device.changes(&pump(4, 1000))[0].0;
    assert!((500..700).contains(&cleared), "{cleared}");
}

#[test]
fn a_gap_empties_the_window_but_keeps_the_severity() {
    let mut device = Device::new(&train(&pump(1, 5000)));
    device.changes(&stepped(pump(2, 50), 1, 3.0));
    device.tracker.gap();
    let scored: Vec<_> = pump(3, 4).iter().map(|row| device.step(row).is_some()).collect();
    assert_eq!(scored, [false, false, true, true]);
    assert_eq!(device.tracker.severity(), Some(Alarm));
    assert!(device.tracker.components().next().unwrap().mean.is_nan());
}

#[test]
fn a_faint_warning_survives_a_restart_and_clears_once_mended() {
    let model = train(&pump(1, 20_000));
    let faint = |seed| stepped(pump(seed, 2000), 2, 0.12);
    let mut before = Device::new(&model);
    assert_eq!(story(&before.changes(&faint(2))), [Some(Warning)]);
    let file = serde_json::to_string(&before.tracker.memory()).unwrap();
    let blamed: Vec<_> = before.tracker.blamed().collect();
    let other_shape = Device::new(&train(&normal_plant(1, 20, 200))).tracker.memory();
    let memories: [Memory; 2] = [serde_json::from_str(&file).unwrap(), other_shape];
    for (memory, recalled) in memories.iter().zip([true, false]) {
        let mut after = Device::new(&model);
        after.tracker.recall(&after.detector, memory);
        after.tracker.adopt(&after.detector, Some((Warning, &blamed)));
        let ratio = faint(3)[..3].iter().filter_map(|row| after.step(row)).last().unwrap().ratio;
        assert_eq!(ratio > 1.0, recalled);
        after.stays_as_it_is(&faint(4));
        assert_eq!(story(&after.changes(&pump(5, 1000))), [None]);
    }
}

#[test]
fn without_a_trend_only_alarms_are_raised() {
    let settings = Settings { trend: Trend::Off, ..Settings::default() };
    let mut device = Device::with(&train(&pump(1, 5000)), &settings);
    let drift = changed(pump(2, 1500), |it, row| row[3] += it as f64 / 600.0);
    assert_eq!(story(&device.changes(&drift)), [Some(Alarm)]);
}

#[test]
fn the_press_rule_warns_exactly_where_it_holds() {
    let model = train(&pump(1, 5000));
    let other = PressRule { component: 1, window: 8, run: 3, direction: Direction::Falling };
    for (rule, sign) in [(PressRule::default(), 1.0), (other, -1.0)] {
        let settings =
            Settings { trend: Trend::Press(rule), off_delay: Some(1), ..Settings::default() };
        let mut device = Device::with(&model, &settings);
        let (mut scores, mut means, mut deviations, mut warnings) = (vec![], vec![], vec![], 0);
        for row in pump(2, 3000) {
            if device.step(&row).is_none() {
                continue;
            }
            let trace = device.tracker.components().nth(rule.component - 1).unwrap();
            scores.push(trace.score);
            let Some(window) = scores.rchunks_exact(rule.window).next() else { continue };
            let mean = window.iter().sum::<f64>() / rule.window as f64;
            let squares: f64 = window.iter().map(|score| (score - mean).powi(2)).sum();
            assert_near(trace.mean, mean, 1e-9);
            assert_near(trace.deviation, (squares / (rule.window - 1) as f64).sqrt(), 1e-9);
            means.push(mean);
            deviations.push(trace.deviation);
            let holds = means.len().checked_sub(rule.run + 1).is_some_and(|first| {
                means[first..].is_sorted_by(|a, b| sign * a < sign * b)
                    && trace.deviation < deviations[first]
            });
            warnings += usize::from(holds);
            assert_eq!(device.tracker.severity(), holds.then_some(Warning));
        }
        assert!(warnings > 10);
    }
    let trend = Trend::Press(PressRule { component: 4, ..PressRule::default() });
    assert!(Detector::new(model, &Settings { trend, ..Settings::default() }).is_err());
}
