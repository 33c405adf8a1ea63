//! Silence is never taken for health, and never floods.

use offkilter::{
    alarm::{Cause, Change, Kind},
    engine::DeviceState,
    time::SECOND,
};
use serde_json::{Value, json};

use crate::{
    commands::shift_csv,
    rig::{
        Folder, Machine, START, assert_has,
        virtual_time::{Bench, PUMPS},
    },
    scenarios::{as_it_is, data_fault},
};

#[test]
fn samples_that_cannot_be_scored_are_not_taken_for_health() {
    let (mut bench, mut pump) = (Bench::pumps("stale_after = '1h'"), Machine::new(2));
    for _ in 0..30 {
        bench.wait(9);
        bench.run("slow", &mut pump, 1, 0.0, as_it_is);
        bench.send("plant/other/sensors", json!({"Vibration": 1}));
    }
    assert_has(
        &bench.active("slow", Kind::Data).unwrap().message,
        "samples are 10 s apart, and the model needs one every 1 s",
    );
    for _ in 0..60 {
        bench.wait(60);
        bench.send("plant/other/sensors", json!({"Vibration": 1}));
    }
    assert_has(
        &bench.active("other", Kind::Data).unwrap().message,
        "sends `Vibration`, but the model needs vib_x",
    );
}

#[test]
fn a_device_that_never_speaks_and_a_monitor_that_matches_nothing_are_reported() {
    let mut bench = Bench::pumps(
        "devices = ['p', 'mute']\n[[monitor]]\nname = 'fans'\ntopic = 'fan/{device}'\nmodel = 'pump.json'",
    );
    bench.run("p", &mut Machine::new(2), 40, 0.0, as_it_is);
    assert_eq!(
        (data_fault(&bench, "mute").0, data_fault(&bench, "@gw.fans").0),
        (Cause::NeverSpoke, Cause::NoMatch)
    );
    assert_eq!(bench.heard.records.len(), 2);
    bench.send("fan/f", Machine::new(3).sample(0.0));
    assert!(bench.active("@gw.fans", Kind::Data).is_none());
}

#[test]
fn a_device_that_stays_away_after_a_restart_is_missed() {
    let mut bench = Bench::pumps("");
    bench.run("p", &mut Machine::new(2), 10, 0.0, as_it_is);
    bench.restart(PUMPS);
    bench.wait(31);
    assert_eq!(data_fault(&bench, "p").0, Cause::Silent);
}

#[test]
fn a_gateway_that_goes_quiet_is_one_event_and_a_straggler_gets_its_own() {
    let (mut bench, mut pump) = (Bench::pumps(""), Machine::new(2));
    let mut speak = |bench: &mut Bench, devices, seconds| fleet(bench, &mut pump, devices, seconds);
    speak(&mut bench, 0..1000, 5);
    speak(&mut bench, 0..2, 100);
    assert_eq!(bench.heard.records.len(), 1);
    assert_has(
        &bench.active("@gw.monitor-1", Kind::Data).unwrap().message,
        "998 devices went quiet together",
    );
    speak(&mut bench, 1..2, 40);
    assert_eq!(data_fault(&bench, "p0").0, Cause::Silent, "another silence is still told");
    speak(&mut bench, 0..999, 40);
    let active: Vec<_> = bench
        .engine
        .alarm_table()
        .events()
        .filter(|event| event.active)
        .map(|event| event.device.as_str())
        .collect();
    assert_eq!((active, bench.heard.records.len()), (vec!["p999"], 5));
}

#[test]
fn while_the_broker_is_away_no_device_is_blamed_or_shown_healthy() {
    let (mut bench, mut pump) = (Bench::pumps(""), Machine::new(2));
    bench.run("p", &mut pump, 10, 0.0, as_it_is);
    bench.engine.set_link(false, bench.now, &mut bench.heard);
    bench.wait(3600);
    assert_eq!(bench.engine.view().snapshot().devices[0].standing, DeviceState::NoData);
    bench.engine.set_link(true, bench.now, &mut bench.heard);
    bench.wait(20);
    bench.run("p", &mut pump, 10, 0.0, as_it_is);
    assert!(bench.heard.records.is_empty());
}

/// Each of `devices` sends a sample a second.
pub fn fleet(
    bench: &mut Bench,
    pump: &mut Machine,
    devices: std::ops::Range<usize>,
    seconds: usize,
) {
    for _ in 0..seconds {
        pump.second = bench.now.wall.0 / SECOND;
        let sample = pump.sample(0.0);
        devices.clone().for_each(|device| bench.send(&format!("plant/p{device}/sensors"), &sample));
        bench.wait(1);
    }
}

#[test]
fn each_further_outage_is_told_and_a_restart_clears_none() {
    let (mut bench, mut pump) = (Bench::pumps(""), Machine::new(2));
    for speaking in [0..11, 0..6, 0..1, 0..6, 0..1] {
        fleet(&mut bench, &mut pump, speaking, 60);
    }
    bench.restart(PUMPS);
    fleet(&mut bench, &mut pump, 0..1, 60);
    let told: Vec<_> =
        bench.events(Kind::Data).iter().map(|event| (event.change, event.channels.len())).collect();
    assert_eq!(told, [(Change::Raised, 5), (Change::Updated, 10), (Change::Updated, 10)]);
}

#[test]
fn a_gateway_that_starts_sending_junk_is_one_event() {
    let mut bench = Bench::pumps("");
    fleet(&mut bench, &mut Machine::new(2), 0..100, 5);
    (0..2000)
        .for_each(|message| bench.send(&format!("plant/p{}/sensors", message % 100), "<xml/>"));
    assert_eq!(bench.heard.records.len(), 1);
    assert_has(&bench.heard.records[0].event.message, "100 devices send nothing usable");
}

#[test]
fn a_flapping_link_does_not_hide_a_dead_device() {
    let mut bench = Bench::pumps("");
    bench.run("p", &mut Machine::new(2), 10, 0.0, as_it_is);
    for (up, seconds) in [(false, 1), (true, 11)].repeat(3) {
        bench.engine.set_link(up, bench.now, &mut bench.heard);
        bench.wait(seconds);
    }
    assert_eq!(data_fault(&bench, "p").0, Cause::Silent);
}

#[test]
fn messages_that_make_no_sample_are_no_heartbeat() {
    let mut bench =
        Bench::new(Folder::with_model(), "topic = 'plant/{device}/{channel}'\nmodel = 'pump.json'");
    for second in 0..100 {
        bench.send("plant/p/vib_x", json!({"ts": START, "value": second}));
        bench.wait(1);
    }
    assert!(
        bench
            .events(Kind::Data)
            .iter()
            .any(|event| event.cause == Some(Cause::NotScored) && event.active)
    );
    assert!(bench.heard.records.len() <= 3, "{:#?}", bench.heard.records);
}

#[test]
fn a_gateway_that_sends_once_a_minute_is_not_silent_in_between() {
    for as_one_message in [true, false] {
        let (mut bench, mut pump) = (Bench::pumps(""), Machine::new(2));
        for minute in 0..30 {
            let batch: Vec<Value> = (0..60).map(|_| pump.sample(0.0)).collect();
            let messages = if as_one_message { vec![batch.into()] } else { batch };
            messages.iter().for_each(|message: &Value| bench.send("plant/p/sensors", message));
            if minute == 10 {
                bench.restart(PUMPS);
            }
            bench.wait(60);
        }
        assert_eq!(bench.heard.records.len(), if as_one_message { 0 } else { 4 });
        bench.wait(130);
        assert_eq!(data_fault(&bench, "p").0, Cause::Silent);
    }
}

#[test]
fn a_run_channel_that_dies_during_a_stop_is_missed() {
    let folder = Folder::new();
    folder.write("shift.csv", shift_csv());
    folder.ok("train shift.csv --output pump.json --run-when rpm>100");
    let (mut bench, mut pump) = (Bench::new(folder, PUMPS), Machine::new(2));
    bench.run("p", &mut pump, 700, 0.0, |sample| sample["rpm"] = json!(0));
    assert!(bench.heard.records.is_empty());
    bench.run("p", &mut pump, 700, 0.0, as_it_is);
    assert_eq!(data_fault(&bench, "p"), (Cause::Frozen, vec!["rpm".into()]));
}

#[test]
fn devices_that_come_and_go_leave_nothing_behind() {
    let (mut bench, mut pump) = (Bench::pumps("forget_after = '5m'"), Machine::new(2));
    (0..50).for_each(|round| fleet(&mut bench, &mut pump, 10 * round..10 * round + 10, 60));
    assert!(bench.engine.view().snapshot().devices.len() <= 60);
    assert!(
        bench.heard.records.len() > 40
            && bench.heard.records.iter().all(|record| record.named.len() <= 60)
    );
}
