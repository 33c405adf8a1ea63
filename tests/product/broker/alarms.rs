//! Samples in, alarms out, and what operators do about them.

use serde_json::{Value, json};

use crate::{
    rig::{
        FAULT, Machine, assert_has,
        daemon::{Daemon, plant},
        json_lines,
        mqtt::{Broker, Client},
        pump_csv, vibration, wait_for,
    },
    waveforms,
};

fn story(events: &[Value]) -> Vec<[Value; 5]> {
    events
        .iter()
        .map(|event| {
            ["time", "severity", "active", "message", "contributors"].map(|key| event[key].clone())
        })
        .collect()
}

#[test]
fn the_same_samples_give_the_same_scores_and_events_live_and_replayed() {
    for version in ["5", "3.1.1"] {
        let (_broker, mut daemon, operator) =
            plant(&format!("version = '{version}'"), "scores_every = '0s'");
        let drift = |row: usize| row.saturating_sub(300) as f64 / 400.0;
        daemon.folder.write("drift.csv", pump_csv(2, 1500, drift));
        daemon
            .folder
            .ok("replay drift.csv --model pump.json --events events.jsonl --scores scores.csv");
        let mut pump = Machine::new(2);
        (0..1500).for_each(|row| {
            operator.send("plant/p/sensors", pump.sample(drift(row)).to_string(), false)
        });

        let scores = wait_for("all scores", || {
            Some(operator.on("scores/p")).filter(|scores| scores.len() == 1498)
        });
        let replayed = daemon.folder.read("scores.csv");
        let t2 = replayed
            .lines()
            .skip(3)
            .map(|line| line.split(',').nth(2).unwrap().parse::<f64>().unwrap());
        assert!(scores.iter().map(|score| score["t2"].as_f64().unwrap()).eq(t2));
        let events = operator.on("events/p");
        assert_eq!(
            events.iter().map(|event| &event["severity"]).collect::<Vec<_>>(),
            ["warning", "alarm"]
        );
        assert_eq!(story(&events), story(&json_lines(&daemon.folder.read("events.jsonl"))));
        daemon.terminate();
        operator.expect("status/gw", |status| status["online"] == false);
    }
}

#[test]
fn binary_blocks_give_the_same_events_as_their_wav_files() {
    let (broker, folder) = (Broker::start(), waveforms::bearing());
    let snapshots = vibration::write_snapshots(&folder, "worn", 2, 60, 90);
    folder.ok("replay worn --model bearing.json --events events.jsonl");
    let replayed = json_lines(&folder.read("events.jsonl"));
    let operator = Client::operator(broker.port);
    let mut daemon = Daemon::in_folder(
        folder,
        &format!("url = 'mqtt://127.0.0.1:{}'", broker.port),
        waveforms::BLOCKS,
    );
    daemon.start(&operator);
    snapshots.iter().for_each(|(second, samples)| {
        operator.send("plant/b/wave", vibration::block(second * 1000, samples), false)
    });
    daemon.expect_metric("samples_scored_total", 88);
    operator.expect("events/b", |event| event["time"] == replayed.last().unwrap()["time"]);
    assert_eq!(story(&operator.on("events/b")), story(&replayed));
}

#[test]
fn a_late_operator_sees_the_alarm_and_a_killed_daemon_is_announced() {
    let (broker, mut daemon, operator) = plant("", "");
    let event = operator.break_down("p", &mut Machine::new(2));
    operator.expect("alarms/p/condition", |state| state["id"] == event["id"]);
    daemon.process = None;
    operator.expect("status/gw", |status| status["online"] == false);
    let late = Client::operator(broker.port);
    assert_eq!(late.expect("alarms/p/condition", |_| true), event);
    late.expect("status/gw", |status| status["online"] == false);
}

#[test]
fn operators_acknowledge_and_shelve_from_the_command_line() {
    let (broker, daemon, operator) = plant("", "");
    operator.break_down("pump", &mut Machine::new(2));
    let folder = &daemon.folder;
    assert_has(&folder.ok("status"), "pump  ALARM");
    assert_has(&folder.fails("ack pmup"), "did you mean pump?");
    assert_has(&folder.fails("ack pump --occurrence old-1"), "not the current occurrence");
    assert_has(&folder.fails("shelve pump --for 31d"), "at most 30 days");
    for (words, state) in [
        ("ack pump --by ann --reason on~my~way", "acknowledged"),
        ("shelve pump --for 8h", "shelved"),
        ("unshelve pump", "unacknowledged"),
    ] {
        operator.forget();
        folder.ok(words);
        operator.expect("alarms/pump/condition", |event| {
            event["state"] == state && event["active"] == true
        });
    }
    assert_has(&folder.ok("journal pump"), "acknowledged by ann (on my way)");
    folder.ok("forget pump");
    operator.expect("alarms/pump/condition", Value::is_null);
    let late = Client::operator(broker.port);
    late.expect("status/gw", |_| true);
    assert_eq!(late.on("alarms/"), [Value::Null; 0]);
}

#[test]
fn commands_over_mqtt_must_be_allowed_fresh_and_for_this_occurrence() {
    let (_broker, daemon, operator) = plant("", "");
    let mut pump = Machine::new(2);
    let occurrence = operator.break_down("p", &mut pump)["occurrence"].clone();
    let acknowledge = |occurrence: &Value| {
        json!({"command": "acknowledge", "occurrence": occurrence, "by": "scada"}).to_string()
    };
    operator.send("offkilter/commands/p", acknowledge(&occurrence), true);
    operator.run("p", &mut pump, 1, FAULT);
    daemon.expect_metric("samples_scored_total", 79);

    daemon.edit("[mqtt]", "[mqtt]\nallow_commands = true");
    daemon.signal("HUP");
    operator
        .expect("refusals/p", |refusal| refusal["message"].as_str().unwrap().contains("retained"));
    operator.send("offkilter/commands/p", acknowledge(&json!("old-1")), false);
    operator.expect("refusals/p", |refusal| {
        refusal["message"].as_str().unwrap().contains("not the current")
    });
    assert!(daemon.journal().iter().all(|event| event["state"] == "unacknowledged"));
    operator.send("offkilter/commands/p", acknowledge(&occurrence), false);
    operator.expect("events/p", |event| event["state"] == "acknowledged" && event["by"] == "scada");
}

#[test]
fn a_reload_drops_no_sample_and_no_acknowledgement_and_a_bad_one_changes_nothing() {
    let (_broker, daemon, operator) = plant("", "");
    let mut pump = Machine::new(2);
    operator.break_down("p", &mut pump);
    daemon.folder.ok("ack p");
    for _ in 0..10 {
        daemon.signal("HUP");
        operator.run("p", &mut pump, 50, FAULT);
    }
    daemon.expect_metric("samples_scored_total", 578);

    daemon.edit("model =", "modle =");
    daemon.signal("HUP");
    daemon.expect_log("did you mean `model`?");
    assert_has(&daemon.folder.ok("status"), "alarm, acknowledged");
    operator.break_down("q", &mut Machine::new(3));

    daemon.folder.ok("train pump.csv --output pump.json --lags 1");
    daemon.edit("modle =", "model =");
    daemon.edit("'plant/{device}/sensors'", "['plant/{device}/sensors', 'hall/{device}']");
    daemon.signal("HUP");
    wait_for("the new topic", || {
        operator.send("hall/r", pump.sample(0.0).to_string(), false);
        operator.on("scores/r").pop()
    });
    operator.run("p", &mut pump, 50, FAULT);
    assert_eq!(
        daemon.journal().iter().rfind(|event| event["device"] == "p").unwrap()["state"],
        "acknowledged"
    );
}

#[test]
fn a_device_name_cannot_leave_its_topic_level() {
    let (_broker, _daemon, operator) =
        plant("", "[[monitor.source]]\ntopic = 'gateway'\nmapping = { device = 'name' }");
    let mut pump = Machine::new(2);
    for row in 0..60 {
        let mut sample = pump.sample(if row < 30 { 0.0 } else { FAULT });
        sample["name"] = json!("../a/+/#'; DROP TABLE alarms;\u{0}");
        operator.send("gateway", sample.to_string(), false);
    }
    operator.expect(
        "offkilter/alarms/%2E.%2Fa%2F%2B%2F%23'; DROP TABLE alarms;%00/condition",
        |event| event["active"] == true,
    );
}
