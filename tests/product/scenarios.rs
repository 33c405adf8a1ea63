//! What happens in a plant, in virtual time.

use offkilter::{
    alarm::{Action, Cause, Change, Command, Kind, State},
    detect::Severity,
    engine::{DeviceState, Loss},
    limits,
    simulate::Pump,
    time::{HOUR, Length},
};
use serde_json::{Value, json};

use crate::{
    commands::shift_csv,
    rig::{
        FAULT, Folder, Machine, assert_has,
        virtual_time::{Bench, PUMPS},
    },
};

pub fn as_it_is(_: &mut Value) {}

pub fn faulty_pump(extra: &str) -> (Bench, Machine) {
    let (mut bench, mut pump) = (Bench::pumps(extra), Machine::new(2));
    bench.run("p", &mut pump, 200, 0.0, as_it_is);
    bench.run("p", &mut pump, 100, FAULT, as_it_is);
    assert_eq!(bench.active("p", Kind::Condition).unwrap().severity, Severity::Alarm);
    (bench, pump)
}

pub fn data_fault(bench: &Bench, device: &str) -> (Cause, Vec<String>) {
    let event = bench.active(device, Kind::Data).expect("a data alarm");
    (event.cause.unwrap(), event.channels.clone())
}

#[test]
fn a_lasting_fault_is_one_alarm_that_only_normal_samples_clear() {
    let (mut bench, mut pump) = faulty_pump("");
    let raised = bench.events(Kind::Condition).len();
    bench.run("p", &mut pump, 20_000, FAULT, as_it_is);
    bench.wait(3600);
    assert_eq!(data_fault(&bench, "p").0, Cause::Silent);
    bench.run("p", &mut pump, 50, FAULT, as_it_is);
    bench.reload(&format!("{PUMPS}false_alarms_per_month = 0.5"));
    bench.run("p", &mut pump, 50, FAULT, as_it_is);
    bench.restart(PUMPS);
    bench.run("p", &mut pump, 50, FAULT, as_it_is);
    assert!(raised <= 2 && bench.events(Kind::Condition).len() == raised);
    bench.run("p", &mut pump, 4000, 0.0, as_it_is);
    assert_eq!(
        bench.events(Kind::Condition)[raised..].iter().map(|event| event.state).collect::<Vec<_>>(),
        [State::Returned]
    );
    assert!(bench.active("p", Kind::Data).is_none());
}

#[test]
fn losing_the_faulty_channel_does_not_clear_its_alarm() {
    let (mut bench, mut pump) = faulty_pump("");
    bench.run("p", &mut pump, 5000, FAULT, |sample| sample["vib_y"] = Value::Null);
    assert!(
        bench.active("p", Kind::Condition).is_some() && bench.active("p", Kind::Data).is_some()
    );
}

#[test]
fn a_sensor_fault_is_named_and_not_blamed_on_the_machine() {
    type Damage = fn(&mut Value);
    let damages: [(Damage, Cause); 4] = [
        (|sample| sample["flow"] = Value::Null, Cause::BadQuality),
        (|sample| sample["flow"] = json!("I/O Timeout"), Cause::BadQuality),
        (|sample| sample["flow"] = json!(10.1), Cause::Frozen),
        (|sample| _ = sample.as_object_mut().unwrap().remove("flow"), Cause::Frozen),
    ];
    for (damage, cause) in damages {
        let (mut bench, mut pump) = (Bench::pumps(""), Machine::new(2));
        bench.run("p", &mut pump, 200, 0.0, as_it_is);
        bench.run("p", &mut pump, 500, 0.0, damage);
        bench.restart(PUMPS);
        bench.run("p", &mut pump, 100, 0.0, damage);
        assert_eq!(bench.events(Kind::Data)[0].cause, Some(cause));
        assert_eq!(data_fault(&bench, "p").1, ["flow"]);
        assert!(
            bench.events(Kind::Data).iter().all(|event| event.active),
            "{:#?}",
            bench.events(Kind::Data)
        );
        assert_eq!(bench.events(Kind::Condition), [&bench.heard.records[0].event; 0]);

        bench.run("p", &mut pump, 50, FAULT, damage);
        assert_eq!(
            bench.active("p", Kind::Condition).unwrap().contributors[0].channel,
            "vib_y",
            "the rest is still scored"
        );
        bench.run("p", &mut pump, 20, FAULT, as_it_is);
        assert!(bench.active("p", Kind::Data).is_none());
    }
}

#[test]
fn junk_is_counted_and_only_lasting_junk_is_an_alarm() {
    let (mut bench, mut pump) = (Bench::pumps(""), Machine::new(2));
    bench.run("p", &mut pump, 50, 0.0, as_it_is);
    let future = json!({"time": "2999-01-01T00:00:00Z", "vib_x": 1, "vib_y": 1, "amps": 1, "flow": 1, "pressure": 1, "temp": 1});
    for payload in ["", "{", "null", "{\"amps\": 1e999}", &future.to_string()] {
        bench.send("plant/p/sensors", payload);
    }
    bench.run("p", &mut pump, 50, 0.0, as_it_is);
    assert_eq!(
        (bench.heard.records.len(), bench.lost(Loss::Unreadable), bench.lost(Loss::Untimely)),
        (0, 2, 1)
    );
    assert_eq!(bench.heard.scores.len(), 98);
    (0..10).for_each(|_| bench.send("plant/p/sensors", "{"));
    assert_has(&bench.active("p", Kind::Data).unwrap().message, "not JSON");
}

#[test]
fn retained_messages_and_duplicates_are_not_samples() {
    let (mut bench, mut pump) = (Bench::pumps(""), Machine::new(2));
    let samples: Vec<Value> = (0..20).map(|_| pump.sample(0.0)).collect();
    bench.deliver("plant/p/sensors", samples[0].to_string(), true);
    samples.iter().chain(&samples[10..]).for_each(|sample| bench.send("plant/p/sensors", sample));
    assert_eq!(
        (bench.heard.scores.len(), bench.lost(Loss::Retained), bench.lost(Loss::Duplicate)),
        (18, 1, 10)
    );
}

#[test]
fn key_order_and_other_machines_change_no_score() {
    let (mut alone, mut mixed) = (Bench::pumps(""), Bench::pumps(""));
    let (mut pump, mut other) = (Machine::new(2), Machine::new(3));
    for _ in 0..50 {
        let sample = pump.sample(0.0);
        alone.send("plant/p/sensors", &sample);
        let members: Vec<String> = sample
            .as_object()
            .unwrap()
            .iter()
            .rev()
            .map(|(key, value)| format!("\"{key}\": {value}"))
            .collect();
        mixed.send("plant/p/sensors", format!("{{\"note\": \"ok\", {}}}", members.join(",")));
        mixed.send("plant/q/sensors", other.sample(0.0));
    }
    assert_eq!(
        mixed.heard.scores.iter().step_by(2).copied().collect::<Vec<_>>(),
        alone.heard.scores
    );
}

#[test]
fn tags_on_their_own_topics_score_as_whole_rows_do() {
    let mut whole = Bench::pumps("");
    let mut apart =
        Bench::new(Folder::with_model(), "topic = 'plant/{device}/{channel}'\nmodel = 'pump.json'");
    let mut pump = Machine::new(2);
    for _ in 0..100 {
        let sample = pump.sample(0.0);
        whole.send("plant/p/sensors", &sample);
        for (delay, name) in (0..).zip(Pump::CHANNELS) {
            apart.send(
                &format!("plant/p/{name}"),
                json!({"ts": pump.second * 1000 + 20 * delay, "value": sample[name]}),
            );
        }
    }
    assert_eq!((apart.heard.scores.len(), &apart.heard.scores), (98, &whole.heard.scores));
}

#[test]
fn a_retained_tag_that_never_changes_is_held() {
    let mut bench = Bench::new(
        Folder::with_model(),
        "topic = 'plant/{device}/{channel}'\nformat = 'value'\nmodel = 'pump.json'",
    );
    bench.deliver("plant/gone/temp", "10", true);
    bench.deliver("plant/p/temp", "10", true);
    let mut pump = Machine::new(2);
    for _ in 0..60 {
        Pump::CHANNELS
            .iter()
            .zip(pump.values(0.0))
            .take(5)
            .for_each(|(name, value)| bench.send(&format!("plant/p/{name}"), value));
        bench.wait(1);
    }
    assert!(
        bench.heard.scores.len() > 50
            && bench
                .events(Kind::Data)
                .iter()
                .all(|event| event.device == "p" && event.cause == Some(Cause::Frozen))
    );
}

#[test]
fn a_stopped_machine_raises_nothing_and_an_unknown_mode_is_named() {
    let folder = Folder::new();
    folder.write("shift.csv", shift_csv());
    folder.ok("train shift.csv --output pump.json --run-when rpm>100 --settle 10s --mode recipe");
    let (mut bench, mut pump) = (Bench::new(folder, PUMPS), Machine::new(2));
    let running = |recipe: &'static str| {
        move |sample: &mut Value| {
            (sample["rpm"], sample["recipe"]) =
                (json!(1480.0 + sample["amps"].as_f64().unwrap()), json!(recipe));
            sample["flow"] =
                json!(sample["flow"].as_f64().unwrap() + if recipe == "B" { 8.0 } else { 0.0 });
        }
    };
    bench.run("p", &mut pump, 200, 0.0, running("A"));
    bench.run("p", &mut pump, 500, -10.0, |sample| {
        (sample["rpm"], sample["recipe"]) = (json!(0), json!("A"))
    });
    assert_eq!(bench.engine.view().snapshot().devices[0].standing, DeviceState::Stopped);
    bench.run("p", &mut pump, 9, FAULT, running("A"));
    bench.run("p", &mut pump, 200, 0.0, running("B"));
    assert!(bench.heard.records.is_empty(), "{:#?}", bench.heard.records);
    bench.run("p", &mut pump, 20, 0.0, running("C"));
    assert_has(&bench.active("p", Kind::Data).unwrap().message, "no model for recipe C");
    bench.run("p", &mut pump, 40, FAULT, running("B"));
    assert_eq!(
        (
            bench.active("p", Kind::Condition).unwrap().mode.as_deref(),
            bench.active("p", Kind::Data)
        ),
        (Some("B"), None)
    );
}

#[test]
fn a_long_average_survives_a_restart() {
    let delay_after = |restart_forgets: bool| {
        let (mut bench, mut pump) = (Bench::pumps(""), Machine::new(2));
        let mut delay = 0;
        while bench.active("p", Kind::Condition).is_none() && delay < 2000 {
            bench.run("p", &mut pump, 10, 0.2, as_it_is);
            delay += 10;
            if restart_forgets {
                bench.engine.forget("p", None, bench.now, &mut bench.heard).unwrap();
            }
            bench.restart(PUMPS);
        }
        delay
    };
    assert!(delay_after(false) < 2000 && delay_after(true) == 2000);
}

#[test]
fn a_shelf_runs_out_and_asks_for_attention_again() {
    let (mut bench, mut pump) = faulty_pump("");
    let occurrence = bench.active("p", Kind::Condition).unwrap().occurrence.clone();
    let shelve = Command {
        command: Action::Shelve,
        occurrence,
        length: Some(Length(HOUR)),
        by: None,
        reason: None,
    };
    bench.engine.command("p", &shelve, bench.now, &mut bench.heard).unwrap();
    bench.run("p", &mut pump, 3599, FAULT, as_it_is);
    assert_eq!(bench.active("p", Kind::Condition).unwrap().state, State::Shelved);
    bench.run("p", &mut pump, 1, FAULT, as_it_is);
    assert_eq!(bench.active("p", Kind::Condition).unwrap().state, State::Unacknowledged);
    assert!(
        bench.engine.command("p", &shelve, bench.now, &mut bench.heard).is_err(),
        "a replayed command does nothing"
    );
}

#[test]
fn events_use_the_names_of_components() {
    let folder = Folder::with_model();
    folder.ok("train pump.csv --output pump.json --lags 0");
    let (mut bench, mut pump) = (
        Bench::new(folder, &format!("{PUMPS}components = {{ pc1 = 'overload' }}")),
        Machine::new(2),
    );
    bench.run("p", &mut pump, 50, 0.0, as_it_is);
    bench.run("p", &mut pump, 50, 0.0, |sample| {
        Pump::CHANNELS
            .iter()
            .for_each(|name| sample[name] = json!(sample[name].as_f64().unwrap() + 9.0))
    });
    assert!(bench.active("p", Kind::Condition).unwrap().message.starts_with("overload: "));
}

#[test]
fn a_device_that_cannot_be_watched_is_not_dropped_silently() {
    let folder = Folder::with_model();
    folder.write("models/p.json", folder.read("pump.json"));
    let mut bench = Bench::new(
        folder,
        "topic = 'plant/{device}/sensors'\nmodel = 'models/{device}.json'\n[[monitor]]\ntopic = 'fan/{device}'\nmodel = 'pump.json'",
    );
    let mut pump = Machine::new(2);
    bench.run("p", &mut pump, 5, 0.0, as_it_is);
    bench.run("..", &mut pump, 10, 0.0, as_it_is);
    assert_eq!(data_fault(&bench, "..").0, Cause::NoModel);
    bench.send("fan/p", pump.sample(0.0));
    assert_has(
        &bench.active("@gw.monitor-2", Kind::Data).unwrap().message,
        "monitor-1 already watches",
    );
}

#[test]
fn devices_past_the_limit_are_refused_and_old_ones_can_be_forgotten() {
    let mut bench = Bench::pumps("forget_after = '1h'");
    let sample = Machine::new(2).sample(0.0).to_string();
    (0..limits::DEVICES + 3)
        .for_each(|device| bench.send(&format!("plant/p{device}/sensors"), &sample));
    assert_eq!(
        (bench.lost(Loss::RefusedDevice), data_fault(&bench, "@gw.monitor-1").0),
        (3, Cause::Refused)
    );
    bench.wait(3601);
    assert!(bench.engine.view().snapshot().devices.is_empty());
}

#[test]
fn forgetting_a_device_ends_its_alarms() {
    let (mut bench, _) = faulty_pump("");
    bench.engine.forget("p", Some("ann"), bench.now, &mut bench.heard).unwrap();
    let last = bench.events(Kind::Condition).pop().unwrap();
    assert_eq!(
        (last.change, last.active, last.by.as_deref()),
        (Change::Forgotten, false, Some("ann"))
    );
}

#[test]
fn two_kinds_of_machine_share_a_gateways_topic() {
    let folder = Folder::with_model();
    folder.write(
        "fan.csv",
        folder.read("pump.csv").replacen(
            "vib_x,vib_y,amps,flow,pressure,temp",
            "a.0,a.1,a.2,a.3,a.4,a.5",
            1,
        ),
    );
    folder.ok("train fan.csv --output fan.json");
    let monitors = ["pump", "fan"]
        .map(|kind| format!("topic = 'gw'\nformat = 'thingsboard'\nmodel = '{kind}.json'\n"))
        .join("[[monitor]]\n");
    let (mut bench, mut pump) = (Bench::new(folder, &monitors), Machine::new(2));
    for second in 0..100 {
        bench.send("gw", json!({"fan": [{"a": pump.values(0.0), "ts": pump.second}], "pump": [pump.sample(0.0)]}));
        bench.wait(1);
        if second == 30 {
            bench.reload(&monitors);
        }
    }
    assert_eq!((bench.heard.scores.len(), bench.heard.records.len()), (196, 0));
}

#[test]
fn a_reload_keeps_values_that_will_not_be_sent_again() {
    let (mut bench, mut pump) = (Bench::pumps(""), Machine::new(2));
    bench.run("p", &mut pump, 10, 0.0, as_it_is);
    bench.reload(&format!("{PUMPS}wait = '1s'"));
    bench.run("p", &mut pump, 50, 0.0, |sample| _ = sample.as_object_mut().unwrap().remove("temp"));
    assert!(bench.events(Kind::Data).iter().all(|event| event.cause == Some(Cause::Frozen)));
}
