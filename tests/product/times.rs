//! Messages that are old, late, slow or repeated.

use offkilter::{
    alarm::{Cause, Kind},
    simulate::{Noise, Pump},
    time::SECOND,
};
use serde_json::{Value, json};

use crate::{
    rig::{
        FAULT, Folder, Machine, START,
        virtual_time::{Bench, PUMPS},
    },
    scenarios::{as_it_is, data_fault},
};

const TOPIC: &str = "plant/p/sensors";
const SET_POINTS: [&str; 3] = ["low", "high", "running"];

fn with_set_points(monitor: &str) -> Bench {
    let folder = Folder::with_model();
    let table = folder.read("pump.csv").replace('\n', ",1,1,1\n");
    folder.write("pump.csv", table.replacen("1,1,1", &SET_POINTS.join(","), 1));
    folder.ok("train pump.csv --output pump.json --run-when running>0");
    Bench::new(folder, monitor)
}

/// Each tag with its value and the second of its last change, oldest first.
fn tags(pump: &mut Machine, fault: f64, running: f64) -> Vec<(&'static str, f64, i64)> {
    let values = pump.values(fault);
    let old = SET_POINTS.into_iter().zip([1.0, 1.0, running]).zip([9000, 5000, 900]);
    let old = old.map(|((name, value), age)| (name, value, START - age));
    old.chain(
        Pump::CHANNELS.into_iter().zip(values).map(|(name, value)| (name, value, pump.second)),
    )
    .collect()
}

#[test]
fn tags_that_bear_the_time_of_their_last_change_are_scored() {
    for rows_a_message in [1, 5] {
        let (mut bench, mut pump) =
            (with_set_points(&format!("{PUMPS}format = 'kepware'")), Machine::new(2));
        for message in 0..100 {
            bench.wait(rows_a_message);
            let fault = if message < 80 { 0.0 } else { FAULT };
            let rows = (0..rows_a_message)
                .flat_map(|row| tags(&mut pump, fault, 1.0).split_off(3 * row.min(1) as usize));
            let values: Vec<Value> =
                rows.map(|(id, v, t)| json!({"id": id, "v": v, "t": 1000 * t})).collect();
            bench.send(TOPIC, json!({"values": values}));
        }
        assert!(bench.events(Kind::Data).is_empty(), "{:#?}", bench.heard.records);
        assert!(bench.heard.scores.len() as i64 >= 100 * rows_a_message - 8);
        assert_eq!(bench.active("p", Kind::Condition).unwrap().contributors[0].channel, "vib_y");
    }
}

#[test]
fn heartbeats_with_old_times_keep_a_stopped_machine_known() {
    // The other tags go on moving, or all stand still.
    for moving_seconds in [2000, 10] {
        let mut bench = with_set_points("topic = 'plant/{device}/{channel}'\nmodel = 'pump.json'");
        let (mut pump, mut latest) = (Machine::new(2), Vec::new());
        for second in 0..2000 {
            bench.wait(1);
            if second < moving_seconds {
                latest = tags(&mut pump, 0.0, 0.0);
            }
            for (name, value, time) in &latest {
                bench.send(&format!("plant/p/{name}"), json!({"ts": time, "value": value}));
            }
        }
        assert!(bench.heard.records.is_empty(), "{:#?}", bench.heard.records);
        bench.wait(40);
        assert_eq!(data_fault(&bench, "p").0, Cause::Silent);
    }
}

#[test]
fn one_backlog_does_not_put_off_noticing_silence() {
    for later_samples in [0, 5] {
        let (mut bench, mut pump) = (Bench::pumps(""), Machine::new(2));
        bench.run("p", &mut pump, 10, 0.0, as_it_is);
        bench.wait(900);
        bench.send(TOPIC, Value::from_iter((0..900).map(|_| pump.sample(0.0))));
        bench.run("p", &mut pump, later_samples, 0.0, as_it_is);
        assert!(bench.active("p", Kind::Data).is_none());
        bench.wait(31);
        assert_eq!(data_fault(&bench, "p").0, Cause::Silent);
    }
}

#[test]
fn two_senders_under_one_name_are_told_of_once() {
    let (mut bench, mut pump, mut twin) = (Bench::pumps(""), Machine::new(2), Machine::new(3));
    for second in 0..600 {
        bench.run("p", &mut pump, 1, 0.0, as_it_is);
        twin.second = pump.second - 31;
        bench.send(TOPIC, twin.sample(FAULT));
        if second == 300 {
            bench.restart(PUMPS);
        }
    }
    assert_eq!((data_fault(&bench, "p").0, bench.heard.records.len()), (Cause::OutOfOrder, 1));
    bench.run("p", &mut pump, 1200, 0.0, as_it_is);
    assert!(bench.active("p", Kind::Data).is_none());
}

#[test]
fn a_late_backlog_clears_nothing_and_a_clock_set_back_is_followed() {
    for (is_backlog, outage) in [(true, 0), (true, 600), (false, 0)] {
        let (mut bench, mut pump) = (Bench::pumps(""), Machine::new(2));
        bench.wait(3000);
        bench.run("p", &mut pump, 100, FAULT, as_it_is);
        bench.wait(outage);
        bench.run("p", &mut pump, 1, FAULT, as_it_is);
        pump.second = START;
        for _ in 0..2000 {
            bench.wait(i64::from(!is_backlog));
            bench.send(TOPIC, pump.sample(0.0));
        }
        assert_eq!(bench.active("p", Kind::Condition).is_some(), is_backlog);
        assert!(bench.heard.records.is_sorted_by_key(|record| record.event.time));
    }
}

#[test]
fn a_healthy_feed_at_half_the_pace_is_quiet_and_still_watched() {
    let (folder, mut noise, mut values) = (Folder::new(), Noise::new(1), [0.0; 6]);
    let mut smooth = move || {
        let load = noise.normal();
        values = values.map(|it| 0.95 * it + 0.3 * (load + 0.2 * noise.normal()));
        values
    };
    let row =
        |row: i64| format!("{},{}\n", START + row, smooth().map(|it| it.to_string()).join(","));
    folder.write(
        "pump.csv",
        format!("time,{}\n{}", Pump::CHANNELS.join(","), (0..20_000).map(row).collect::<String>()),
    );
    folder.ok("train pump.csv --output pump.json");
    let mut bench = Bench::new(folder, PUMPS);
    for row in 0..3100 {
        assert!(row > 3000 || bench.heard.records.is_empty(), "{:#?}", bench.heard.records);
        bench.wait(2);
        let mut sample = json!({"time": bench.now.wall.0 / SECOND});
        let [_, mut values] = [smooth(), smooth()];
        values[1] += if row >= 3000 { 2.0 } else { 0.0 };
        Pump::CHANNELS.iter().zip(values).for_each(|(name, value)| sample[name] = json!(value));
        bench.send(TOPIC, sample);
    }
    assert_eq!(bench.active("p", Kind::Condition).unwrap().contributors[0].channel, "vib_y");
}

#[test]
fn a_cached_state_that_comes_four_times_is_scored_once() {
    let (mut bench, mut pump) = (Bench::pumps(""), Machine::new(2));
    for _ in 0..100 {
        bench.wait(1);
        let mut sample = pump.sample(0.0);
        sample.as_object_mut().unwrap().remove("time");
        for _ in 0..4 {
            bench.now.wall = bench.now.wall + 2000;
            bench.send(TOPIC, &sample);
        }
    }
    assert_eq!(bench.heard.scores.len(), 98);
}
