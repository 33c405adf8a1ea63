//! Presses by the stroke, and machines that send a curve for each cycle.

use offkilter::{
    alarm::Kind,
    detect::Severity,
    simulate::{Die, Noise, Stamping},
    time::SECOND,
};
use serde_json::{Value, json};

use crate::rig::{
    Folder, START, assert_has, json_lines,
    vibration::{block, counts, strokes, write_wav},
    virtual_time::Bench,
};

const RATE: u32 = 5120;
const MONITOR: &str = "topic = 'plant/{device}/wave'\nformat = 'binary'\nmodel = 'press.json'\nbinary = { timestamp = true }\n";
const HEALTHY: Die = Die { wear: 0.0, double_hit: 0.0 };

fn press() -> Folder {
    let folder = Folder::new();
    write_wav(&folder, "healthy.wav", RATE, &strokes(1, RATE, 700, |_| HEALTHY).concat());
    assert_has(&folder.ok("train healthy.wav -o press.json --strokes"), "by the stroke");
    folder
}

/// Sends a second at a time.
fn stream(bench: &mut Bench, samples: &[i16]) {
    for second in samples.chunks_exact(RATE as usize) {
        bench.deliver("plant/p/wave", block(bench.now.wall.millis(), second), false);
        bench.wait(1);
    }
}

fn replayed(folder: &Folder, input: &str) -> Vec<Value> {
    folder.ok(&format!("replay {input} --model press.json --events events.jsonl"));
    json_lines(&folder.read("events.jsonl"))
}

#[test]
fn wear_is_found_at_its_place_in_the_stroke_whatever_the_rate() {
    let folder = press();
    let die = |stroke| Die { wear: if stroke < 200 { 0.0 } else { 0.3 }, ..HEALTHY };
    write_wav(&folder, "20260105T000000Z.wav", RATE, &strokes(2, RATE, 260, die).concat());
    let first = &replayed(&folder, "20260105T000000Z.wav")[0];
    assert!(first["time"].as_str() > Some("2026-01-05T00:03:10"), "{first}");
    assert!((56..=68).contains(&first["contributors"][0]["degrees"].as_i64().unwrap()), "{first}");
}

#[test]
fn one_double_hit_is_an_alarm_that_describes_that_stroke() {
    let mut bench = Bench::new(press(), MONITOR);
    let die = |stroke| Die { double_hit: if stroke == 60 { 2.0 } else { 0.0 }, ..HEALTHY };
    stream(&mut bench, &strokes(2, RATE, 70, die).concat());
    let event = bench.events(Kind::Condition)[0];
    let blamed = &event.contributors[0];
    assert_eq!(event.severity, Severity::Alarm);
    assert!((96..=112).contains(&blamed.degrees.unwrap()), "{event:?}");
    assert!(blamed.value.unwrap() > blamed.expected.unwrap() + 15.0, "{event:?}");
}

#[test]
fn a_pause_raises_nothing_and_watching_goes_on_after_it() {
    let mut bench = Bench::new(press(), MONITOR);
    let pause = counts(&Stamping::new(3, RATE.into()).rest(600.0));
    let run = |seed| strokes(seed, RATE, 80, |_| HEALTHY).concat();
    stream(&mut bench, &[run(2), pause, run(4)].concat());
    assert_eq!(bench.heard.records.len(), 0, "{:?}", bench.heard.records);
    assert!((148..=160).contains(&bench.heard.scores.len()), "{}", bench.heard.scores.len());
}

#[test]
fn a_trigger_or_a_crank_angle_gives_the_presses_own_degrees() {
    let cam: fn(f64) -> f64 = |turn| if turn < 0.1 { 5.0 } else { 0.0 };
    for (option, marker) in [("--trigger mark>2", cam), ("--crank-angle mark", |it| 360.0 * it)] {
        let table = |strokes: Vec<Vec<i16>>| {
            let lines = strokes.iter().flat_map(|stroke| {
                let turn = |at: usize| at as f64 / stroke.len() as f64;
                (0..stroke.len()).map(move |at| format!("{},{:.1}\n", stroke[at], marker(turn(at))))
            });
            format!("acc,mark\n{}", lines.collect::<String>())
        };
        let folder = Folder::new();
        folder.write("healthy.csv", table(strokes(1, RATE, 400, |_| HEALTHY)));
        folder.ok(&format!("train healthy.csv -o press.json --sample-rate {RATE} {option}"));
        let die = |stroke| Die { wear: if stroke < 40 { 0.0 } else { 0.6 }, ..HEALTHY };
        folder.write("worn.csv", table(strokes(2, RATE, 70, die)));
        let blamed = &replayed(&folder, "worn.csv")[0]["contributors"][0];
        assert!((228..=240).contains(&blamed["degrees"].as_i64().unwrap()), "{option}: {blamed}");
    }
}

#[test]
fn tonnage_joins_by_the_stroke_and_keeps_its_sensitivity() {
    let (folder, mut noise) = (Folder::new(), Noise::new(5));
    let mut save = |name: &str, seed, count, rise: f64| {
        let strokes = strokes(seed, RATE, count, |_| HEALTHY);
        let (mut table, mut seconds) = ("time,tonnage\n".to_string(), START as f64);
        for (index, stroke) in strokes.iter().enumerate() {
            let length = stroke.len() as f64 / f64::from(RATE);
            let tonnage = 400.0 + noise.normal() + if index < 100 { 0.0 } else { rise };
            table += &format!("{:.3},{tonnage:.2}\n", seconds + 0.6 * length);
            seconds += length;
        }
        write_wav(&folder, &format!("{name}/20260105T000000Z.wav"), RATE, &strokes.concat());
        folder.write(&format!("{name}/plc.csv"), table);
    };
    save("healthy", 1, 700, 0.0);
    save("thick", 2, 160, 4.0);
    folder.ok("train healthy -o press.json --strokes");
    let first = &replayed(&folder, "thick")[0];
    assert_eq!(first["contributors"][0]["channel"], "tonnage", "{first}");
}

#[test]
fn a_curve_of_any_length_is_a_sample_and_one_bad_cycle_is_called() {
    let mut noise = Noise::new(1);
    let mut cycle = |second: i64, dent: f64| {
        let points = (300.0 + 20.0 * noise.normal()) as usize;
        let torque = (0..points).map(|point| {
            let share = point as f64 / points as f64;
            share * share + 0.01 * noise.normal()
                - if (0.7..0.8).contains(&share) { dent } else { 0.0 }
        });
        json!({"time": second, "torque": torque.collect::<Vec<_>>()})
    };
    let folder = Folder::new();
    let header = json!({"offkilter_recording": 1, "sources": [{"topic": "plant/{device}"}]});
    let lines = (0..600).map(|index| {
        let second = START + 5 * index;
        let arrival = offkilter::time::Time(second * SECOND);
        json!({"arrival": arrival, "topic": "plant/s", "text": cycle(second, 0.0).to_string()})
    });
    let lines: Vec<String> = [header].into_iter().chain(lines).map(|it| it.to_string()).collect();
    folder.write("cycles.jsonl", lines.join("\n"));
    folder.ok("train cycles.jsonl -o screw.json --curve torque");
    let mut bench = Bench::new(folder, "topic = 'plant/{device}'\nmodel = 'screw.json'");
    for index in 0..60 {
        bench.send("plant/s", cycle(START + 5 * index, if index == 50 { 0.3 } else { 0.0 }));
        bench.wait(5);
    }
    let event = bench.events(Kind::Condition)[0];
    assert_eq!(event.time.0 / SECOND, START + 250);
    assert_has(&event.contributors[0].channel, "torque at 7");
}

#[test]
fn no_option_is_ignored() {
    let folder = Folder::with_model();
    for (options, why) in [
        ("--bands 16", "--sample-rate"),
        ("--window 512", "--sample-rate"),
        ("--curve amps", "no array or waveform `amps`"),
        ("--scale 2", "--scale is only used"),
        ("--bearing 9,7.94,39.04", "--bearing needs --rpm"),
    ] {
        assert_has(&folder.fails(&format!("train pump.csv -o x.json {options}")), why);
    }
}

#[test]
fn an_impact_that_comes_a_little_early_now_and_then_is_no_fault() {
    for seed in 0..4 {
        let (folder, mut pace) = (Folder::new(), Noise::new(seed));
        let mut press = Stamping::new(seed, RATE.into());
        let lines = (0..500).flat_map(|_| {
            let stroke = counts(&press.stroke(60.0 + 0.55 * pace.normal(), HEALTHY));
            stroke.into_iter().enumerate().map(|(at, it)| format!("{it},{}\n", u8::from(at < 200)))
        });
        folder.write("own.csv", format!("acc,cam\n{}", lines.collect::<String>()));
        folder.ok(&format!("train own.csv -o press.json --sample-rate {RATE} --trigger cam>0.5"));
        assert_eq!(replayed(&folder, "own.csv"), [Value::Null; 0], "seed {seed}");
    }
}
