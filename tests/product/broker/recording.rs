//! `record` and `decode` at the broker, and what `train` and `replay` make of a recording.

use std::{fs::File, io::Write};

use crate::{
    rig::{
        FAULT, Folder, Machine, assert_has, json_lines,
        mqtt::{Broker, Client, Process},
        pump_csv, vibration, wait_for,
    },
    sparkplug::Node,
    waveforms,
};

/// Starts a verb, and waits until it listens.
fn listen(folder: &Folder, words: &str) -> Process {
    let [output, log] = ["output", "log"].map(|name| File::create(folder.path(name)).unwrap());
    let process = Process(folder.command(words).stdout(output).stderr(log).spawn().unwrap());
    wait_for("subscription", || folder.read("log").contains("listening").then_some(()));
    process
}

fn record(folder: &Folder, source: &str, messages: Vec<(String, Vec<u8>)>) {
    let broker = Broker::start();
    folder.write(
        "offkilter.toml",
        format!("[mqtt]\nurl = 'mqtt://127.0.0.1:{}'\n[[monitor]]\n{source}", broker.port),
    );
    let mut recorder = listen(
        folder,
        &format!("record --config offkilter.toml --output plant.rec --count {}", messages.len()),
    );
    let plant = Client::operator(broker.port);
    messages.into_iter().for_each(|(topic, payload)| plant.send(&topic, payload, false));
    assert!(recorder.0.wait().unwrap().success());
}

#[test]
fn a_recording_survives_being_killed_and_trains_the_same_model_as_a_csv_file() {
    let (broker, folder, mut pump) = (Broker::start(), Folder::new(), Machine::new(1));
    let plant = Client::operator(broker.port);
    plant.send("plant/p/sensors", Machine::new(9).sample(99.0).to_string(), true);
    for lines in [402, 805] {
        let recorder = listen(
            &folder,
            &format!(
                "record --url mqtt://127.0.0.1:{} --topic plant/{{device}}/sensors --output plant.rec",
                broker.port
            ),
        );
        plant.run("p", &mut pump, 400, 0.0);
        wait_for("all lines", || (folder.read("plant.rec").lines().count() == lines).then_some(()));
        drop(recorder);
        File::options()
            .append(true)
            .open(folder.path("plant.rec"))
            .unwrap()
            .write_all(b"{\"arrival\":\"20")
            .unwrap();
    }
    assert_has(
        &folder.ok("train plant.rec --output recorded.json"),
        "cut short or damaged: 403, 806",
    );
    folder.write("pump.csv", pump_csv(1, 800, |_| 0.0));
    folder.ok("train pump.csv --output exported.json");
    let last_t2 = |input: &str, model: &str| -> f64 {
        folder.ok(&format!("replay {input} --model {model}.json --scores scores.csv"));
        assert_eq!(folder.read("scores.csv").lines().count(), 801);
        folder
            .read("scores.csv")
            .lines()
            .last()
            .unwrap()
            .split(',')
            .nth(2)
            .unwrap()
            .parse()
            .unwrap()
    };
    assert!(
        (last_t2("plant.rec", "recorded") / last_t2("pump.csv", "exported") - 1.0).abs() < 1e-3
    );
}

#[test]
fn sparkplug_is_recorded_trained_on_and_replayed() {
    let (folder, mut node) = (Folder::new(), Node::new());
    let mut messages = vec![node.session("NBIRTH", 0), node.device("DBIRTH", 1, 0.0)];
    messages
        .extend((0..1030).map(|row| node.device("DDATA", 1, if row < 1000 { 0.0 } else { FAULT })));
    record(
        &folder,
        "topic = 'spBv1.0/PlantA/#'\nformat = 'sparkplug'\nmodel = 'pump.json'",
        messages,
    );
    folder.ok("train plant.rec --output pump.json --to 2026-01-05T00:15:00Z");
    let said = folder.ok("replay plant.rec --model pump.json");
    assert_has(&said, "first for PlantA/gw1/pump1 at 2026-01-05 00:16:4");
    assert_has(&said, "vib_y is");
}

#[test]
fn binary_waveforms_are_recorded_and_trained_on() {
    let folder = Folder::new();
    let snapshots = vibration::write_snapshots(&folder, "wav", 1, 300, 320);
    let messages = snapshots
        .iter()
        .map(|(second, samples)| ("plant/b/wave".into(), vibration::block(second * 1000, samples)));
    record(
        &folder,
        &format!("{}waveform = {{ sample_rate = 25600 }}", waveforms::BLOCKS),
        messages.collect(),
    );
    folder.ok("train plant.rec --output bearing.json --to 2026-01-05T05:00:00Z");
    for input in ["plant.rec", "wav"] {
        assert_has(
            &folder.ok(&format!("replay {input} --model bearing.json")),
            "3.4-3.5 kHz is up",
        );
    }
}

#[test]
fn decode_listens_to_the_broker() {
    let (broker, folder) = (Broker::start(), Folder::new());
    let mut decoder = listen(
        &folder,
        &format!(
            "decode --url mqtt://127.0.0.1:{} --topic t/{{device}}/{{channel}} --format value --count 1",
            broker.port
        ),
    );
    let plant = Client::operator(broker.port);
    plant.send("t/fan/rpm", "900", false);
    assert!(decoder.0.wait().unwrap().success());
    assert_eq!(
        json_lines(&folder.read("output")),
        [serde_json::json!({"device": "fan", "channel": "rpm", "time": null, "value": 900.0})]
    );
}

#[test]
fn held_values_do_not_fill_the_time_in_which_nobody_recorded() {
    let (folder, mut pump) = (Folder::with_model(), Machine::new(2));
    folder.ok("train pump.csv --output pump.json --by-exception");
    let header = r#"{"offkilter_recording":1,"sources":[{"topic":"p"}]}"#;
    let mut lines = Vec::new();
    for (start, has_header) in
        [(100, true), (crate::rig::START, false), (crate::rig::START + 5000, true)]
    {
        pump.second = start;
        lines.extend(has_header.then(|| header.to_string()));
        for _ in 0..50 {
            let text = pump.sample(0.0).to_string();
            lines.push(serde_json::json!({"arrival": offkilter::time::Time(pump.second * 1_000_000), "topic": "p", "text": text}).to_string());
        }
    }
    folder.write("plant.rec", lines.join("\n"));
    assert_has(&folder.ok("replay plant.rec --model pump.json"), "p: 150 samples");
}
