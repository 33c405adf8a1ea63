//! Fixed high and low limits.

use offkilter::{alarm::Kind, detect::Severity};
use serde_json::json;

use crate::rig::{Folder, Machine, assert_has, json_lines, pump_csv, virtual_time::Bench};

const LEARNING: &str = "topic = 'plant/{device}'\nmodel = 'new/{device}.json'\nlearn = '14d'\nhigh = { vib_y = 16 }\nlow = { flow = 2 }";

fn send(bench: &mut Bench, pump: &mut Machine, rows: usize, fault: f64) {
    for _ in 0..rows {
        bench.send("plant/p", pump.sample(fault));
        bench.wait(1);
    }
}

#[test]
fn a_limit_holds_while_learning_and_over_a_restart_and_a_lone_spike_is_not_over_it() {
    let (mut bench, mut pump) = (Bench::new(Folder::new(), LEARNING), Machine::new(2));
    for (rows, fault) in [(60, 0.0), (1, 20.0), (20, 0.0)] {
        send(&mut bench, &mut pump, rows, fault);
    }
    assert!(bench.events(Kind::Condition).is_empty());
    send(&mut bench, &mut pump, 3, 20.0);
    let event = bench.active("p", Kind::Condition).unwrap();
    assert_eq!((event.severity, event.contributors[0].limit), (Severity::Alarm, Some(16.0)));
    bench.restart(LEARNING);
    send(&mut bench, &mut pump, 60, 20.0);
    assert_eq!(bench.events(Kind::Condition).iter().filter(|it| !it.active).count(), 0);
    send(&mut bench, &mut pump, 60, 0.0);
    assert!(bench.active("p", Kind::Condition).is_none());
}

#[test]
fn replay_takes_limits_and_refuses_one_on_a_channel_that_is_not_there() {
    let folder = Folder::with_model();
    folder.write("new.csv", pump_csv(2, 500, |_| 0.0));
    folder.ok("replay new.csv --model pump.json --low amps=10 --events events.jsonl");
    let blamed = &json_lines(&folder.read("events.jsonl"))[0]["contributors"][0];
    assert_eq!((&blamed["channel"], &blamed["limit"]), (&json!("amps"), &json!(10.0)));
    assert_has(&folder.fails("replay new.csv --model pump.json --high tonnage=9"), "tonnage");
}

#[test]
fn train_and_check_say_how_often_the_press_rule_would_warn() {
    let folder = Folder::with_model();
    assert_has(&folder.ok("inspect pump.json"), "The press rule is off by default: ");
    folder.write(
        "offkilter.toml",
        "[mqtt]\nurl = 'mqtt://127.0.0.1:1'\n[[monitor]]\ntopic = 'a'\nmodel = 'pump.json'\ntrend = 'press'",
    );
    let output = folder.call("check");
    assert_has(
        &String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
        "warnings an hour",
    );
}

#[test]
fn a_wild_neighbour_gives_no_channel_a_value_that_it_never_had() {
    let (mut bench, mut pump) = (Bench::pumps(""), Machine::new(2));
    for row in 0..600 {
        let mut sample = pump.sample(0.0);
        if row > 50 && row % 3 == 0 {
            sample["vib_y"] = json!(10_000);
        }
        bench.send("plant/p/sensors", sample);
    }
    let events = bench.events(Kind::Condition);
    let mut others =
        events.iter().flat_map(|it| &it.contributors).filter(|it| it.channel != "vib_y");
    assert!(
        !events.is_empty() && others.all(|it| it.value.is_some_and(|it| (it - 10.0).abs() < 20.0)),
        "{events:?}"
    );
}
