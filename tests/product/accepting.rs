//! What `accept` makes of a model, seen through `replay --accept-after`.

use std::fmt::Write;

use offkilter::{simulate::Noise, time::Time};
use serde_json::Value;

use crate::rig::{Folder, START, assert_has, json_lines};

/// Six channels with a common cause and noise of 0.2, a mode, and a set point.
fn machine(seed: u64, rows: usize, edit: impl Fn(usize, &mut [f64; 8], &mut Noise)) -> String {
    let (mut noise, mut text) = (Noise::new(seed), "time,a,b,c,d,e,f,die,set\n".to_string());
    for row in 0..rows {
        let cause = noise.normal();
        let mut values = [0.0; 8].map(|_| 10.0 + cause + 0.2 * noise.normal());
        (values[6], values[7]) = (1.0, 50.0);
        edit(row, &mut values, &mut noise);
        let values = values.map(|value| format!("{value:.4}")).join(",");
        writeln!(text, "{},{values}", START + row as i64).unwrap();
    }
    text
}

struct Run(Vec<Value>, String);

impl Run {
    fn new(training: &str, wait: &str, edit: impl Fn(usize, &mut [f64; 8], &mut Noise)) -> Self {
        let folder = Folder::new();
        folder.write("good.csv", machine(1, 20_000, |_, _, _| {}));
        folder.write("run.csv", machine(2, 16_000, edit));
        folder.ok(&format!("train good.csv -o model.json {training}"));
        let said = folder
            .ok(&format!("replay run.csv -m model.json --accept-after {wait} --events events"));
        Self(json_lines(&folder.read("events")), said)
    }

    fn row(event: &Value) -> i64 {
        serde_json::from_value::<Time>(event["time"].clone()).unwrap().0 / 1_000_000 - START
    }

    /// The thousand of rows in which each episode began, and whom it blamed.
    fn episodes(&self) -> Vec<(i64, &str)> {
        let raised = self.0.iter().filter(|event| event["change"] == "raised");
        fn blamed(event: &Value) -> &str {
            event["contributors"][0]["channel"].as_str().or(event["cause"].as_str()).unwrap()
        }
        raised.map(|event| (Self::row(event) / 1000, blamed(event))).collect()
    }

    fn models(&self) -> Vec<&Value> {
        self.0.iter().filter(|event| event["change"] == "model").collect()
    }
}

fn from(row: usize, first: usize, by: f64) -> f64 {
    if row >= first { by } else { 0.0 }
}

#[test]
fn a_new_sensor_is_watched_as_closely_as_the_old_and_its_old_level_is_a_fault() {
    for change in [0.3, -1.5] {
        let run = Run::new("", "15m", |row, it, _| {
            it[0] += from(row, 1000, 1.5) + from(row, 15_500, change)
        });
        assert_eq!(run.episodes(), [(1, "a"), (15, "a")]);
        assert_has(run.models()[0]["message"].as_str().unwrap(), "a is expected 1.5 higher");
        assert_has(&run.1, "states accepted");
    }
}

#[test]
fn after_a_new_product_both_are_normal_and_a_fault_shows_in_each() {
    for is_new_at_the_end in [false, true] {
        let run = Run::new("", "15m", |row, it, _| {
            let is_new = (1000..6000).contains(&row) || (row >= 10_000 && is_new_at_the_end);
            for (value, by) in it.iter_mut().zip([3.0, -2.0, 5.0, 1.0]).filter(|_| is_new) {
                *value += by;
            }
            it[2] += from(row, 15_500, 0.6);
        });
        let episodes = run.episodes();
        assert_eq!((episodes.len(), episodes[0].0, episodes[1]), (2, 1, (15, "c")), "{episodes:?}");
    }
}

#[test]
fn a_noisier_sensor_and_a_new_set_point_can_be_accepted() {
    let noisy =
        Run::new("", "15m", |row, it, noise| it[1] += from(row, 1000, 0.5) * noise.normal());
    assert_eq!(noisy.episodes(), [(1, "b")]);
    let moved =
        Run::new("", "15m", |row, it, _| it[7] += from(row, 1000, 5.0) + from(row, 15_500, 5.0));
    assert_eq!(moved.episodes(), [(1, "set"), (15, "set")]);
}

#[test]
fn only_the_state_since_a_repair_is_accepted() {
    let run =
        Run::new("", "30m", |row, it, _| it[0] += from(row, 1000, 6.0) - from(row, 2000, 4.0));
    assert_eq!(run.episodes(), [(1, "a")]);
    assert_has(run.models()[0]["message"].as_str().unwrap(), "a is expected 2 higher");
}

#[test]
fn with_too_few_rows_it_waits_and_a_short_sample_raises_no_second_call() {
    let run = Run::new("", "8s", |row, it, _| it[0] += from(row, 1000, 1.5));
    assert!((1064..1080).contains(&Run::row(run.models()[0])));
    assert_eq!(run.episodes(), [(1, "a")]);
}

#[test]
fn an_unknown_mode_is_learned_and_then_watched() {
    let run = Run::new("--mode die", "1h", |row, it, _| {
        it[6] += from(row, 1000, 1.0);
        it[0] += from(row, 1000, 4.0);
        it[3] += from(row, 15_500, 2.0);
    });
    assert_eq!(run.episodes(), [(1, "unknown_mode"), (15, "d")]);
}
