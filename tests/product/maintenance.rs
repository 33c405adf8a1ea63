//! Planned work, and learning, in virtual time.

use offkilter::{
    alarm::{Cause, Event, Kind, Signature, State},
    engine::DeviceState,
    time::{HOUR, Length},
};

use crate::rig::{
    FAULT, Folder, Machine,
    virtual_time::{Bench, PUMPS},
};

fn calls(bench: &Bench) -> Vec<&Event> {
    let events = bench.heard.records.iter().map(|record| &record.event);
    events.filter(|event| event.active && event.occurrence == event.id).collect()
}

fn in_maintenance(devices: &[&str]) -> Bench {
    let mut bench = Bench::pumps("");
    for device in devices {
        bench.run(device, &mut Machine::new(2), 2, 0.0, |_| {});
        let mut upkeep = bench.engine.upkeep(bench.now, &mut bench.heard);
        upkeep.maintain(device, Some(Length(HOUR)), &Signature::default()).unwrap();
    }
    bench
}

#[test]
fn maintenance_calls_nobody_survives_a_crash_and_ends_with_what_still_stands() {
    let (mut bench, mut pump) = (in_maintenance(&["p"]), Machine::new(3));
    bench.run("p", &mut pump, 200, FAULT, |_| {});
    bench.wait(600);
    bench.crash(PUMPS);
    bench.run("p", &mut pump, 200, 20.0 * FAULT, |_| {});
    assert_eq!(bench.engine.view().snapshot().devices[0].standing, DeviceState::Maintenance);
    assert!(calls(&bench).is_empty());
    bench.run("p", &mut pump, 2700, 20.0 * FAULT, |_| {});
    let calls: Vec<_> = calls(&bench).iter().map(|call| (call.alarm, call.state)).collect();
    assert_eq!(calls, [(Kind::Condition, State::Unacknowledged)]);
}

#[test]
fn a_line_that_is_switched_off_for_maintenance_raises_no_group_alarm() {
    let mut bench = in_maintenance(&["a", "b", "c", "d", "e", "f"]);
    bench.wait(3000);
    assert!(calls(&bench).is_empty());
    bench.wait(700);
    assert_eq!(calls(&bench).len(), 6);
}

#[test]
fn a_device_that_learns_is_missed_when_silent_and_keeps_its_progress() {
    const LEARNS: &str = "topic = 'plant/{device}/sensors'\nlearn = '1000s'\n";
    let progress = |bench: &Bench| bench.engine.view().snapshot().devices[0].learning.unwrap();
    // Before its rows have begun, and after.
    for rows in [5, 516] {
        let (mut bench, mut pump) = (Bench::new(Folder::new(), LEARNS), Machine::new(2));
        bench.run("p", &mut pump, rows, 0.0, |_| {});
        assert!(calls(&bench).is_empty());
        bench.wait(40);
        assert_eq!(bench.active("p", Kind::Data).unwrap().cause, Some(Cause::Silent));
        bench.restart(LEARNS);
        bench.run("p", &mut pump, 3, 0.0, |_| {});
        assert!(bench.active("p", Kind::Data).is_none());
        assert!((progress(&bench) - (rows / 100) as f64 / 10.0).abs() < 0.01);
    }
}

#[test]
fn a_slow_device_that_learns_is_not_taken_for_silent() {
    let mut bench = Bench::new(Folder::new(), "topic = 'plant/{device}/sensors'\nlearn = '14d'\n");
    let mut pump = Machine::new(2);
    for _ in 0..40 {
        bench.run("p", &mut pump, 1, 0.0, |_| {});
        bench.wait(3599);
    }
    assert!(calls(&bench).is_empty());
}
