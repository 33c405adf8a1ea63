//! What is news under a standing alarm, what clears it, and what its events say.

use offkilter::{
    alarm::{Action, Cause, Change, Command, Event, Kind, State},
    time::{HOUR, Length},
};
use serde_json::{Value, json};

use crate::{
    commands::shift_csv,
    rig::{
        FAULT, Folder, Machine, assert_has, pump_csv,
        virtual_time::{Bench, PUMPS},
    },
    scenarios::{as_it_is, data_fault, faulty_pump},
};

pub fn plus(channel: &'static str, step: f64) -> impl Fn(&mut Value) {
    move |sample| sample[channel] = json!(sample[channel].as_f64().unwrap() + step)
}

fn standing(bench: &Bench) -> Event {
    bench.active("p", Kind::Condition).expect("a condition alarm").clone()
}

fn health(bench: &Bench) -> f64 {
    bench.engine.view().snapshot().devices[0].health.unwrap()
}

pub fn shelve(bench: &mut Bench) {
    let (occurrence, length) = (standing(bench).occurrence, Some(Length(8 * HOUR)));
    let shelve = Command { command: Action::Shelve, occurrence, length, by: None, reason: None };
    bench.engine.command("p", &shelve, bench.now, &mut bench.heard).unwrap();
}

#[test]
fn a_further_fault_or_a_much_worse_one_is_a_new_call_that_ends_a_shelf() {
    for (channel, step) in [("flow", 2.0), ("vib_y", 10.0 * FAULT)] {
        let (mut bench, mut pump) = faulty_pump("");
        shelve(&mut bench);
        bench.run("p", &mut pump, 1000, FAULT, as_it_is);
        bench.restart(PUMPS);
        bench.run("p", &mut pump, 1000, FAULT, as_it_is);
        let (shelved, before) = (standing(&bench), health(&bench));
        assert_eq!(shelved.change, Change::Shelved);

        bench.run("p", &mut pump, 1000, FAULT, plus(channel, step));
        let call = standing(&bench);
        assert_eq!((call.change, call.state), (Change::Updated, State::Unacknowledged));
        assert_eq!((&call.occurrence, call.since), (&call.id, shelved.since));
        assert!(call.contributors[0].channel == channel && call.message.starts_with(channel));
        assert_eq!(bench.events(Kind::Condition).iter().rev().nth(1), Some(&&shelved));
        assert!(channel == "flow" || health(&bench) < before / 2.0, "{before}");
    }
}

#[test]
fn a_shelf_covers_the_same_fault_coming_back_but_not_another() {
    let (mut bench, mut pump) = faulty_pump("");
    shelve(&mut bench);
    for (channel, state) in [("vib_y", State::Shelved), ("flow", State::Unacknowledged)] {
        bench.run("p", &mut pump, 2000, 0.0, as_it_is);
        assert!(bench.active("p", Kind::Condition).is_none());
        bench.run("p", &mut pump, 50, 0.0, plus(channel, FAULT));
        assert_eq!(standing(&bench).state, state);
    }
}

#[test]
fn another_die_clears_nothing() {
    let folder = Folder::new();
    folder.write("shift.csv", shift_csv());
    folder.ok("train shift.csv --output pump.json --run-when rpm>100 --mode recipe");
    let (mut bench, mut pump) = (Bench::new(folder, PUMPS), Machine::new(2));
    let running = |recipe: &'static str| {
        move |sample: &mut Value| {
            sample["rpm"] = json!(1480.0 + sample["amps"].as_f64().unwrap());
            sample["recipe"] = json!(recipe);
            plus("flow", if recipe == "B" { 8.0 } else { 0.0 })(sample);
        }
    };
    bench.run("p", &mut pump, 100, FAULT, running("A"));
    let raised = standing(&bench);
    bench.run("p", &mut pump, 2000, 0.0, running("B"));
    bench.restart(PUMPS);
    bench.run("p", &mut pump, 2000, 0.0, running("B"));
    assert_eq!(standing(&bench), raised);
    bench.run("p", &mut pump, 2000, 0.0, running("A"));
    assert!(bench.active("p", Kind::Condition).is_none());
}

#[test]
fn a_new_model_or_stale_averages_clear_no_faint_warning() {
    const FAINT: f64 = 0.15;
    for has_new_model in [false, true] {
        let (mut bench, mut pump) = (Bench::pumps(""), Machine::new(2));
        bench.run("p", &mut pump, 500, 0.0, as_it_is);
        bench.save();
        bench.run("p", &mut pump, 2000, FAINT, as_it_is);
        let raised = standing(&bench);
        if has_new_model {
            bench.folder.write("pump.csv", pump_csv(7, 6000, |_| 0.0));
            bench.folder.ok("train pump.csv --output pump.json");
            bench.reload(PUMPS);
        } else {
            bench.crash(PUMPS);
        }
        bench.run("p", &mut pump, 2000, FAINT, as_it_is);
        assert_eq!(standing(&bench), raised);
        bench.run("p", &mut pump, 2000, 0.0, as_it_is);
        assert!(bench.active("p", Kind::Condition).is_none());
    }
}

#[test]
fn a_model_without_the_blamed_channel_cannot_clear_its_alarm() {
    let (mut bench, mut pump) = faulty_pump("");
    bench.folder.ok("train pump.csv --output pump.json --ignore vib_y");
    bench.reload(PUMPS);
    bench.run("p", &mut pump, 3000, FAULT, as_it_is);
    assert_eq!(standing(&bench).contributors[0].channel, "vib_y");
}

#[test]
fn an_event_gives_the_direction_the_size_and_the_growth_of_its_fault() {
    let (mut bench, mut pump) = (Bench::pumps(""), Machine::new(2));
    for second in 0..3000 {
        bench.run("p", &mut pump, 1, 0.0, plus("flow", -f64::from(second) / 1000.0));
    }
    let (call, start) = (standing(&bench), bench.now.wall + -3_000_000_000);
    let (part, drift) = (&call.contributors[0], (call.time - start) as f64 / 1e9);
    let error = part.value.unwrap() - part.expected.unwrap();
    assert!((error / -drift - 1.0).abs() < 0.35, "{call:?}");
    assert!((part.growth_per_hour.unwrap() / -3.6 - 1.0).abs() < 0.35, "{call:?}");
    ["flow is ", ": down ", ", and falling by 0.0", " a minute"]
        .iter()
        .for_each(|words| assert_has(&call.message, words));
}

#[test]
fn a_short_hit_is_described_by_its_own_rows() {
    let (mut bench, mut pump) = (Bench::pumps(""), Machine::new(2));
    for (seconds, fault) in [(100, 0.0), (3, 20.0), (10, 0.0)] {
        bench.run("p", &mut pump, seconds, fault, as_it_is);
    }
    let part = &bench.events(Kind::Condition)[0].contributors[0];
    assert!((part.value.unwrap() - part.expected.unwrap() - 20.0).abs() < 1.0, "{part:?}");
}

#[test]
fn context_far_outside_its_range_is_told_once_and_as_data() {
    let folder = Folder::with_model();
    folder.ok("train pump.csv --output pump.json --context AMPS");
    let (mut bench, mut pump) = (Bench::new(folder, PUMPS), Machine::new(2));
    let overload = |sample: &mut Value| {
        offkilter::simulate::Pump::CHANNELS.iter().for_each(|name| plus(name, 15.0)(sample))
    };
    bench.run("p", &mut pump, 100, 0.0, as_it_is);
    bench.run("p", &mut pump, 10, 0.0, overload);
    assert!(bench.heard.records.is_empty());
    bench.run("p", &mut pump, 500, 0.0, overload);
    bench.restart(PUMPS);
    bench.run("p", &mut pump, 500, 0.0, overload);
    assert_eq!(data_fault(&bench, "p"), (Cause::OutsideContext, vec!["amps".into()]));
    assert_eq!(bench.heard.records.len(), 1, "{:#?}", bench.heard.records);
    bench.run("p", &mut pump, 500, 0.0, as_it_is);
    assert!(bench.active("p", Kind::Data).is_none());
}

#[test]
fn a_declared_error_code_is_a_sensor_fault_and_not_the_machines() {
    let folder = || {
        let folder = Folder::with_model();
        folder.ok("train pump.csv --output pump.json --error-codes -1,FLOW=3276.7");
        folder
    };
    for code in [-1.0, f64::from(3276.7_f32), 850.0] {
        let mut bench = Bench::new(folder(), &format!("{PUMPS}error_codes = [-9999, 'flow=850']"));
        let mut pump = Machine::new(2);
        bench.run("p", &mut pump, 50, 0.0, as_it_is);
        bench.run("p", &mut pump, 50, 0.0, |sample| sample["flow"] = json!(code));
        assert_eq!(data_fault(&bench, "p"), (Cause::BadQuality, vec!["flow".into()]));
        assert_eq!(bench.heard.records.len(), 1);
    }
    let refusal = folder().fails("replay pump.csv --model pump.json --error-codes flwo=1");
    assert_has(&refusal, "did you mean `flow`");
}
