//! A machine is watched, or someone is told.

use offkilter::{
    alarm::{Action, Cause, Change, Command, Kind, State},
    limits,
    time::HOUR,
};
use serde_json::{Value, json};

use crate::{
    commands::shift_csv,
    episodes::{plus, shelve},
    rig::{
        FAULT, Folder, Machine, assert_has,
        virtual_time::{Bench, PUMPS},
    },
    scenarios::{as_it_is, data_fault, faulty_pump},
    silence::fleet,
    sparkplug::{self, Node, born, send},
};

const GROUP: &str = "@gw.monitor-1";

fn gated(options: &str, monitor: &str) -> (Bench, Machine) {
    let folder = Folder::new();
    folder.write("shift.csv", shift_csv());
    folder.ok(&format!("train shift.csv --output pump.json --run-when rpm>100 {options}"));
    (Bench::new(folder, monitor), Machine::new(2))
}

fn second(sample: &Value) -> i64 {
    sample["time"].as_i64().unwrap()
}

fn running(rpm: f64, recipe: &str, sample: &mut Value) {
    sample["rpm"] = json!(rpm * (1.0 + sample["amps"].as_f64().unwrap() / 1480.0));
    sample["recipe"] = json!(recipe);
}

fn acknowledge(bench: &mut Bench, device: &str) {
    let occurrence = bench.active(device, Kind::Data).unwrap().occurrence.clone();
    let command =
        Command { command: Action::Acknowledge, occurrence, length: None, by: None, reason: None };
    bench.engine.command(device, &command, bench.now, &mut bench.heard).unwrap();
}

#[test]
fn endless_settling_is_told_once_and_ordinary_starts_are_not() {
    let feeds: [fn(&mut Value); 3] = [
        |it| running(if second(it) % 100 == 0 { 0.0 } else { 1480.0 }, "A", it),
        |it| running(1480.0, ["A", "B"][(second(it) / 100 % 2) as usize], it),
        // It does settle, for one row in 125.
        |it| running(if second(it) % 125 == 0 { 0.0 } else { 1480.0 }, "A", it),
    ];
    for feed in feeds {
        let (mut bench, mut pump) = gated("--settle 2m --mode recipe", PUMPS);
        bench.run("p", &mut pump, 5000, 0.0, |it| {
            running(if second(it) % 500 < 200 { 0.0 } else { 1480.0 }, "A", it)
        });
        assert!(bench.heard.records.is_empty());
        bench.run("p", &mut pump, 1000, 0.0, feed);
        bench.restart(PUMPS);
        bench.run("p", &mut pump, 2000, 0.0, feed);
        let [told] = bench.events(Kind::Data)[..] else { panic!("{:#?}", bench.heard.records) };
        assert_has(&told.message, "before it has settled for 2 min; check rpm, recipe");
        bench.run("p", &mut pump, 300, 0.0, |it| running(1480.0, "A", it));
        assert!(bench.active("p", Kind::Data).is_none());
    }
}

#[test]
fn a_restart_while_it_settles_clears_no_unknown_mode() {
    let (mut bench, mut pump) = gated("--settle 10s --mode recipe", PUMPS);
    bench.run("p", &mut pump, 30, 0.0, |it| running(1480.0, "C", it));
    acknowledge(&mut bench, "p");
    bench.crash(PUMPS);
    bench.run("p", &mut pump, 30, 0.0, |it| running(1480.0, "C", it));
    assert_eq!(bench.active("p", Kind::Data).unwrap().state, State::Acknowledged);
}

#[test]
fn a_fault_shows_in_short_bursts_between_gaps_without_a_trend() {
    let (mut bench, mut pump) = (Bench::pumps("trend = 'off'"), Machine::new(2));
    for fault in [0.0; 50].into_iter().chain([FAULT; 4]) {
        assert!(bench.heard.records.is_empty() || fault > 0.0);
        bench.wait(10);
        bench.run("p", &mut pump, 3, fault, as_it_is);
    }
    assert!(bench.active("p", Kind::Condition).is_some());
}

#[test]
fn a_group_alarm_swallows_no_machine_that_dies_during_a_restart() {
    let (mut bench, mut pump) = (Bench::pumps(""), Machine::new(2));
    fleet(&mut bench, &mut pump, 0..200, 5);
    fleet(&mut bench, &mut pump, 0..2, 60);
    acknowledge(&mut bench, GROUP);
    bench.restart(PUMPS);
    fleet(&mut bench, &mut pump, 0..1, 60);
    assert_eq!(data_fault(&bench, "p1").0, Cause::Silent);
    assert_eq!(
        (bench.heard.records.len(), bench.active(GROUP, Kind::Data).unwrap().state),
        (3, State::Acknowledged)
    );
}

#[test]
fn each_new_refusal_is_news_and_the_last_one_clears() {
    let (mut bench, mut pump) = (Bench::pumps(""), Machine::new(2));
    (0..500).for_each(|junk| bench.send(&format!("plant/@{junk}/sensors"), "{}x"));
    fleet(&mut bench, &mut pump, 0..1, 100);
    assert_eq!(bench.heard.records.len(), 2);
    acknowledge(&mut bench, GROUP);
    bench.send("plant/@press/sensors", pump.sample(0.0));
    fleet(&mut bench, &mut pump, 0..1, 100);
    let call = bench.active(GROUP, Kind::Data).unwrap();
    assert!(call.state == State::Unacknowledged && call.message.contains("@press"));
    bench.restart(PUMPS);
    fleet(&mut bench, &mut pump, 0..1, 100);
    assert_eq!(data_fault(&bench, GROUP).0, Cause::Refused);
    fleet(&mut bench, &mut pump, 0..1, 3600);
    assert!(bench.active(GROUP, Kind::Data).is_none());
}

#[test]
fn junk_names_leave_room_for_real_devices_and_expire() {
    let (mut bench, mut pump) = (Bench::pumps(""), Machine::new(2));
    (0..limits::DEVICES).for_each(|junk| bench.send(&format!("plant/j{junk}/sensors"), "<xml/>"));
    bench.run("p", &mut pump, 10, 0.0, as_it_is);
    assert_eq!(bench.heard.scores.len(), 8);
    bench.restart(PUMPS);
    bench.wait(3700);
    let left = bench.engine.view().snapshot();
    assert_eq!((left.devices.len(), bench.active(GROUP, Kind::Data)), (1, None));
}

#[test]
fn an_edit_of_topics_forgets_no_device_and_no_alarm() {
    let (mut bench, mut pump) = faulty_pump("");
    fleet(&mut bench, &mut pump, 0..9, 5);
    bench.reload("topic = 'fans'\nmodel = 'pump.json'\nstale_after = '1d'");
    bench.wait(3600);
    assert_eq!(data_fault(&bench, "@gw.no-monitor").1.len(), 10);
    assert!(bench.active("p", Kind::Condition).is_some());
    bench.engine.forget("@gw.no-monitor", None, bench.now, &mut bench.heard).unwrap();
    bench.wait(1);
    assert!(bench.engine.alarm_table().events().all(|event| !event.active));
}

#[test]
fn a_flaky_sensor_is_a_few_events_and_clears_once_it_is_mended() {
    let (mut bench, mut pump) = (Bench::pumps(""), Machine::new(2));
    bench.run("p", &mut pump, 7200, 0.0, |it| match second(it) / 6 % 20 {
        1 | 3 | 5 => it["flow"] = Value::Null,
        10..16 => it["flow"] = json!(10.0),
        _ => {}
    });
    assert!(bench.heard.records.len() <= 8 && bench.active("p", Kind::Data).is_some());
    bench.run("p", &mut pump, 700, 0.0, as_it_is);
    assert!(bench.active("p", Kind::Data).is_none());
}

#[test]
fn a_shelf_lasts_its_length_though_the_clock_is_set_back() {
    for restarts in [false, true] {
        let (mut bench, _) = faulty_pump("");
        shelve(&mut bench);
        bench.now.wall = bench.now.wall + -1000 * HOUR;
        if restarts {
            bench.restart(PUMPS);
        }
        [1, 8 * 3600].into_iter().for_each(|seconds| bench.wait(seconds));
        assert_eq!(bench.active("p", Kind::Condition).unwrap().change, Change::Unshelved);
    }
}

#[test]
fn a_sparkplug_node_that_hangs_while_its_machine_stands_is_asked_and_then_missed() {
    let folder = Folder::with_model();
    folder.ok("train pump.csv --output pump.json --run-when vib_y>1");
    let (mut bench, mut node) = (Bench::new(folder, sparkplug::MONITOR), Node::new());
    send(&mut bench, node.session("NBIRTH", 0));
    [1, 2].into_iter().for_each(|number| send(&mut bench, node.device("DBIRTH", number, -20.0)));
    for _ in 0..10 {
        bench.wait(300);
        node.pump.second += 299;
        send(&mut bench, node.device("DDATA", 2, -20.0));
    }
    assert!(bench.heard.records.is_empty(), "another device shows that the node lives");
    bench.wait(1300);
    assert_eq!(bench.heard.rebirths, ["PlantA/gw1"]);
    assert_has(&bench.active("pump1", Kind::Data).unwrap().message, "may hang");
}

#[test]
fn a_device_left_out_of_a_new_birth_is_missed() {
    let (mut bench, mut node) = born(2);
    send(&mut bench, node.session("NBIRTH", 3));
    send(&mut bench, node.device("DBIRTH", 1, 0.0));
    for _ in 0..40 {
        bench.wait(1);
        send(&mut bench, node.device("DDATA", 1, 0.0));
    }
    assert_eq!((data_fault(&bench, "pump2").0, bench.heard.records.len()), (Cause::Silent, 1));
}

#[test]
fn aliases_are_dropped_after_a_gap_that_could_hide_a_birth() {
    for (sequence, was_away) in [(4, false), (60, true)] {
        let (mut bench, mut node) = born(1);
        (0..30).for_each(|_| send(&mut bench, node.device("DDATA", 1, 0.0)));
        for up in [!was_away, true] {
            bench.engine.set_link(up, bench.now, &mut bench.heard);
        }
        node.sequence = sequence;
        (0..30).for_each(|_| send(&mut bench, node.device("DDATA", 1, FAULT)));
        assert_has(&bench.active("pump1", Kind::Data).unwrap().message, "request_rebirth = true");
        assert!(bench.active("pump1", Kind::Condition).is_none());
    }
}

#[test]
fn a_jump_inside_a_gap_is_seen() {
    let (folder, mut noise, mut oil) = (Folder::new(), offkilter::simulate::Noise::new(1), 60.0);
    let mut next = move || {
        oil += 0.02 * noise.normal() - 0.0002 * (oil - 60.0);
        oil
    };
    let rows: String =
        (0..20_000).map(|row| format!("{},{}\n", 1_700_000_000 + row, next())).collect();
    folder.write("oil.csv", format!("time,oil\n{rows}"));
    folder.ok("train oil.csv --output pump.json");
    let (mut bench, mut pump) = (Bench::new(folder, PUMPS), Machine::new(2));
    for jump in [0.0, 0.0, 0.0, 3.0] {
        assert!(bench.heard.records.is_empty());
        bench.wait(6);
        for _ in 0..20 {
            let oil = next();
            bench.run("p", &mut pump, 1, 0.0, |it| {
                it["oil"] = json!(oil);
                plus("oil", jump)(it)
            });
        }
    }
    assert!(bench.active("p", Kind::Condition).is_some());
}
