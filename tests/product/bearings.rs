//! A pump on a drive, from raw vibration in text files.

use std::f64::consts::TAU;

use offkilter::simulate::Noise;
use serde_json::Value;

use crate::rig::{Folder, START, assert_has, json_lines};

const RATE: f64 = 4096.0;
type Fault = dyn Fn(f64, f64) -> f64;

/// Snapshots of a second, and a table of the speed. From the 50th on, `fault` adds to the wave at so
/// many turns and seconds.
fn write(folder: &Folder, name: &str, count: i64, fault: impl Fn(f64, f64) -> f64) {
    let (mut noise, mut speeds) = (Noise::new(count as u64), "time,rpm\n".to_string());
    for minute in 0..count {
        let hz = 22.0 + 5.0 * (minute as f64 / 7.0).sin();
        let points = (0..RATE as usize).map(|point| {
            let (seconds, turns) = (point as f64 / RATE, point as f64 / RATE * hz);
            let healthy = 0.1 * noise.normal() + (hz / 60.0).powi(2) * (TAU * turns).sin();
            format!("{:.4}\n", healthy + if minute < 50 { 0.0 } else { fault(turns, seconds) })
        });
        let file = format!("{name}/2026.01.05.{:02}.{:02}.00.txt", minute / 60, minute % 60);
        folder.write(&file, points.collect::<String>());
        speeds += &format!("{},{}\n", START + 60 * minute, (60.0 * hz).round());
    }
    folder.write(&format!("{name}.csv"), speeds);
}

#[test]
fn a_fault_is_named_where_it_is_clear_and_never_blamed_on_the_speed() {
    let folder = Folder::new();
    write(&folder, "healthy", 400, |_, _| 0.0);
    let options = "--sample-rate 4096 --bands 16 --rpm rpm --bearing 9,7.94,39.04";
    assert_has(&folder.ok(&format!("train healthy healthy.csv -o m.json {options}")), "16 bands");
    let impacts = |order: f64| {
        move |turns: f64, seconds: f64| {
            0.6 * (-8.0 * (turns * order * 0.99).fract()).exp() * (TAU * 1400.0 * seconds).sin()
        }
    };
    let faults: [(Value, &Fault); 4] = [
        ("outer race".into(), &impacts(3.585)),
        ("inner race".into(), &impacts(5.415)),
        ("unbalance".into(), &|turns, _| 0.3 * (TAU * turns).sin()),
        (Value::Null, &|_, seconds| 0.2 * (TAU * 901.0 * seconds).sin()),
    ];
    for (name, fault) in faults {
        write(&folder, "faulty", 90, fault);
        folder.ok("replay faulty faulty.csv --model m.json --events events.jsonl");
        let events = json_lines(&folder.read("events.jsonl"));
        assert!(events[0]["time"].as_str() >= Some("2026-01-05T00:50"), "{}", events[0]);
        assert_eq!(events.last().unwrap()["diagnosis"], name);
        for event in events {
            assert!(event["diagnosis"].is_null() || event["diagnosis"] == name, "{event}");
            assert!(!event["contributors"].to_string().contains("rpm"), "{event}");
        }
    }
}
