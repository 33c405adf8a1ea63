//! A backtest of a whole configuration, or with a model for each device.

use std::os::unix::fs::PermissionsExt;

use offkilter::{simulate::Pump, time::Time};
use serde_json::{Value, json};

use crate::rig::{FAULT, Folder, Machine, assert_has, json_lines, pump_csv};

pub fn recording(
    source: Value,
    messages: impl IntoIterator<Item = (Time, String, String, bool)>,
) -> String {
    let line = |(arrival, topic, text, retained)| json!({"arrival": arrival, "topic": topic, "text": text, "retained": retained});
    let lines = messages.into_iter().map(line).map(|line: Value| format!("{line}\n"));
    format!("{{\"offkilter_recording\":1,\"sources\":[{source}]}}\n") + &lines.collect::<String>()
}

/// Of pumps `a` and `b`. The second breaks down.
fn two_pumps(folder: &Folder) {
    let (mut pumps, mut table, mut messages) =
        ([2, 3].map(Machine::new), String::new(), Vec::new());
    for row in 0..200 {
        for (name, pump) in ["a", "b"].into_iter().zip(&mut pumps) {
            let sample = pump.sample(if name == "b" && row >= 150 { FAULT } else { 0.0 });
            table += &format!(
                "{},{name},{}\n",
                pump.second,
                Pump::CHANNELS.map(|it| sample[it].to_string()).join(",")
            );
            messages.push((
                Time(pump.second * 1_000_000),
                format!("plant/{name}/sensors"),
                sample.to_string(),
                false,
            ));
        }
    }
    folder.write("both.csv", format!("time,device,{}\n{table}", Pump::CHANNELS.join(",")));
    folder.write("both.rec", recording(json!({"topic": "plant/{device}/sensors"}), messages));
}

#[test]
fn each_device_is_replayed_with_its_own_model_and_settings() {
    let folder = Folder::with_model();
    two_pumps(&folder);
    folder.ok("train pump.csv --output models/a.json --ignore flow");
    folder.ok("train pump.csv --output models/b.json");
    let monitor = "topic = 'plant/{device}/sensors'\nmodel = 'models/{device}.json'\non_delay = 20";
    let mqtt = "url = 'mqtt://broker'\nusername = 'u'\npassword_file = 'not-here'";
    folder.write("plant.toml", format!("[mqtt]\n{mqtt}\n[[monitor]]\n{monitor}"));
    for input in ["both.csv", "both.rec", "both.rec --from 2026-01-05"] {
        for (watch, second) in
            [("--model models/{device}.json", ":02:3"), ("--config plant.toml", ":02:5")]
        {
            let said = folder.ok(&format!("replay {input} {watch} --events events.jsonl"));
            assert_has(&said, "a: 200 samples");
            let events = json_lines(&folder.read("events.jsonl"));
            assert!(events.iter().all(|event| event["device"] == "b"), "{said}");
            assert_has(events[0]["time"].as_str().unwrap(), second);
        }
    }
    std::fs::remove_file(folder.path("models/a.json")).unwrap();
    assert_has(&folder.ok("replay both.csv --model models/{device}.json"), "no model for a");
}

#[test]
fn a_retained_tag_serves_training_and_any_replay() {
    let (folder, mut pump) = (Folder::new(), Machine::new(1));
    let mut messages = vec![(Time(pump.second * 1_000_000), "p/limit".into(), "7".into(), true)];
    for _ in 0..500 {
        let (values, time) = (pump.values(0.0), Time(pump.second * 1_000_000));
        messages.extend(
            Pump::CHANNELS
                .iter()
                .zip(values)
                .map(|(name, it)| (time, format!("p/{name}"), it.to_string(), false)),
        );
    }
    folder.write(
        "tags.rec",
        recording(json!({"topic": "{device}/{channel}", "format": "value"}), messages),
    );
    assert_has(&folder.ok("train tags.rec --output pump.json"), "with limit, vib_x");
    for from in ["", "--from 2026-01-05"] {
        assert_has(&folder.ok(&format!("replay tags.rec --model pump.json {from}")), "498 scored");
    }
}

#[test]
fn a_line_break_in_a_name_forges_no_line() {
    let folder = Folder::with_model();
    let table = pump_csv(2, 100, |_| FAULT).replace('\n', ",\"p\nall is well\"\n");
    folder.write("forged.csv", table.replacen("\"p\nall is well\"", "device", 1));
    let said = folder.ok("replay forged.csv --model pump.json");
    assert!(said.contains("all is well") && !said.contains("\nall is well"), "{said}");
}

#[test]
fn a_recording_is_readable_only_by_its_owner() {
    let folder = Folder::new();
    offkilter::history::recording::Writer::open(&folder.path("new.rec"), &[]).unwrap();
    assert_eq!(folder.path("new.rec").metadata().unwrap().permissions().mode() & 0o077, 0);
}

#[test]
fn a_header_that_was_spoilt_by_editing_is_named_and_one_cut_short_is_skipped() {
    let (folder, mut pump) = (Folder::with_model(), Machine::new(2));
    let message = |_| {
        let sample = pump.sample(0.0).to_string();
        (Time(pump.second * 1_000_000), "plant/p".into(), sample, false)
    };
    let whole = recording(json!({"topic": "plant/{device}"}), (0..50).map(message));
    folder.write("p.rec", whole.replacen("}]", "},]", 1));
    assert_has(&folder.fails("replay p.rec --model pump.json"), "line 1: the header is damaged");
    folder.write("p.rec", format!("{}\n{whole}", &whole[..30]));
    folder.ok("replay p.rec --model pump.json");
}
