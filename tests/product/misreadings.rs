//! Tables that could be taken for something else.

use std::process::Command;

use offkilter::history::{Options, csv::Declared};

use crate::{
    exports::{load, refusal, table},
    rig::{Folder, START, assert_has, json_lines, pump_csv},
};

fn lines(header: &str, count: i64, line: impl Fn(i64) -> String) -> String {
    std::iter::once(header.to_string()).chain((0..count).map(line)).map(|it| it + "\n").collect()
}

/// The names, and the row with this number.
fn row(text: &str, number: usize) -> [String; 2] {
    let rows = table(&load(text, &Options::default()));
    [rows[0].clone(), rows[number].clone()]
}

#[test]
fn long_tables_are_known_in_each_shape() {
    let value = |it: i64| (100 * (it % 2) + it / 2) as f64 + 0.5;
    let name = |it: i64| ["a", "b"][it as usize % 2];
    let numbered = lines("ValueID,Timestamp,RealValue", 80, |it| {
        format!("{},{},{}", 7 + it % 2, START + it / 2, value(it))
    });
    assert_eq!(row(&numbered, 2), ["7|8", "2026-01-05T00:00:01Z [1.5, 101.5]"]);
    let typed = lines("tagpath,intvalue,floatvalue,t_stamp", 80, |it| match it % 2 {
        0 => format!("a,{},,{}", it / 2, START + it / 2),
        _ => format!("b,,{},{}", value(it), START + it / 2),
    });
    assert_eq!(row(&typed, 2), ["a|b", "2026-01-05T00:00:01Z [1.0, 101.5]"]);
    let staggered = lines("entity_id,state,last_changed", 80, |it| {
        format!("{},{},{}", name(it), value(it), START + 10 * (it / 2) + it % 2)
    });
    let [names, second] = row(&staggered, 2);
    assert_eq!((names.as_str(), &second[21..]), ("a|b", "[1.5, 101.5]"));
    let table = Declared { wide: true, ..Declared::default() };
    let distinct =
        lines("ValueID,Timestamp,RealValue", 80, |it| format!("{},{},1.5", it % 2, START + it));
    assert_eq!(
        load(distinct, &Options { table, ..Options::default() }).series[0].channels.len(),
        2
    );
}

#[test]
fn each_channel_keeps_its_own_column_of_times() {
    let text = lines("Time a,a,Time b,b", 40, |it| {
        format!("{},{it}.5,{},{it}.25", START + it, START + it + 10)
    });
    let rows = table(&load(text, &Options::default()));
    assert!(rows.contains(&"2026-01-05T00:00:20Z [20.5, 10.25]".into()), "{rows:?}");
}

#[test]
fn a_loggers_preamble_gives_no_samples() {
    let preamble = "LabVIEW Measurement\t\nSeparator\tTab\n***End_of_Header***\t\n\nChannels\t2\t\nSamples\t40\t40\n\
                    X0\t0.0\t0.0\nDelta_X\t0.5\t0.5\n***End_of_Header***\t\t\nX_Value\ta\tb";
    let history = load(lines(preamble, 40, |it| format!("\t{it}.5\t2.5")), &Options::default());
    assert_eq!(
        table(&history)[..3],
        ["a|b", "1970-01-01T00:00:00Z [0.5, 2.5]", "1970-01-01T00:00:00.5Z [1.5, 2.5]"]
    );
}

#[test]
fn times_are_read_as_they_were_meant() {
    let days = lines("Date,a", 40, |it| format!("{},{it}.5", 46027.0 + it as f64 * 5.0 / 24.0));
    assert_eq!(row(&days, 2)[1], "2026-01-05T05:00:00Z [1.5]");
    let minutes = lines("Time,a", 40, |it| format!("{:02}:{:02}.0,{it}.5", it / 6, it % 6 * 10));
    assert_eq!(load(minutes, &Options::default()).timing.period.to_string(), "10 s");
    let offset =
        lines("\"Date Time, GMT-08:00\",a", 40, |it| format!("2026-01-05 00:{it:02}:00,{it}.5"));
    assert_eq!(row(&offset, 1)[1], "2026-01-05T08:00:00Z [0.5]");
}

#[test]
fn a_suffix_that_is_not_understood_is_not_dropped() {
    let text = |odd: &str| {
        lines("time,a", 40, |it| {
            format!("{},{}", START + it, if it % 2 == 0 { "900" } else { odd })
        })
    };
    assert_eq!(row(&text("1.2 K"), 2)[1], "2026-01-05T00:00:01Z [1200.0]");
    assert_has(&refusal(&text("1.2 kW").replace(",900", ",900 psi")), "psi");
}

#[test]
fn a_model_keeps_the_units_that_it_was_trained_in() {
    let folder = Folder::new();
    let with_power = |seed, rows, spell: &dyn Fn(f64) -> String| {
        let text = pump_csv(seed, rows, |_| 0.0);
        let rows = text.lines().skip(1).map(|line| {
            let (rest, last) = line.rsplit_once(',').unwrap();
            format!("{rest},{}\n", spell(last.parse().unwrap()))
        });
        format!("time,a,b,c,d,e,power\n{}", rows.collect::<String>())
    };
    folder.write("w.csv", with_power(1, 3000, &|it| format!("{:.1} W", it * 1000.0)));
    folder.write("kw.csv", with_power(2, 500, &|it| format!("{it} kW")));
    assert_has(&folder.ok("train w.csv -o m.json"), "power in W");
    folder.ok("replay kw.csv --model m.json --events events.jsonl");
    assert_eq!(folder.read("events.jsonl"), "");
}

#[test]
fn a_text_column_can_be_ignored_and_one_long_name_costs_one_model() {
    let (folder, long) = (Folder::new(), "x".repeat(300));
    let text = pump_csv(1, 600, |_| 0.0);
    let (header, rows) = text.split_once('\n').unwrap();
    let rows = rows.lines().map(|row| format!("{row},{long},fine\n{row},pump,fine\n"));
    folder.write("two.csv", format!("{header},device,remark\n{}", rows.collect::<String>()));
    assert_has(&folder.fails("train two.csv -o {device}.json --ignore remark"), "no model for xxx");
    assert!(folder.path("pump.json").exists());
}

#[test]
fn snapshots_hours_apart_are_all_scored_and_never_silent() {
    let (folder, mut random) = (Folder::new(), fastrand::Rng::with_seed(1));
    for (name, seed) in [("old.csv", 1), ("new.csv", 2)] {
        let (text, mut time) = (pump_csv(seed, 600, |_| 0.0), START);
        let (header, rows) = text.split_once('\n').unwrap();
        let rows = rows.lines().map(|row| {
            time += 600 * 2_i64.pow(random.u32(0..8)) + random.i64(0..600);
            format!("{time},{}\n", row.split_once(',').unwrap().1)
        });
        folder.write(name, format!("{header}\n{}", rows.collect::<String>()));
    }
    assert_has(&folder.ok("train old.csv -o m.json"), "at no fixed period");
    folder.ok("replay new.csv --model m.json --scores scores.csv --events events.jsonl");
    let scores = folder.read("scores.csv");
    assert_eq!(scores.lines().filter(|line| !line.contains(",,,,")).count(), 601);
    assert!(json_lines(&folder.read("events.jsonl")).iter().all(|it| it["alarm"] != "data"));
}

#[test]
fn a_small_file_that_would_make_a_huge_table_is_thinned_or_refused_within_a_memory_cap() {
    let folder = Folder::new();
    let one_offs = lines("time,tag,value", 57_000, |it| match it % 3 {
        0 => format!("{},once{it},1", START + it / 3),
        tag => format!("{},tag{tag},{}", START + it / 3, fastrand::Rng::with_seed(it as u64).f32()),
    });
    let changes = lines("time,tag,value", 100_000, |it| {
        format!("{},tag{},{}", START + 315 * it, it % 50, it % 17)
    });
    for (text, options, expected) in
        [(one_offs, "", "19000 tags"), (changes, "--by-exception --period 1s", "--period")]
    {
        folder.write("in.csv", text);
        let script = format!("ulimit -v 1000000; \"$0\" train in.csv -o m.json {options} 2>&1");
        let mut capped = Command::new("sh");
        capped.args(["-c", &script, env!("CARGO_BIN_EXE_offkilter")]).current_dir(folder.path(""));
        let output = capped.output().unwrap();
        assert!(matches!(output.status.code(), Some(0 | 1)), "{output:?}");
        assert_has(&String::from_utf8_lossy(&output.stdout), expected);
    }
}

#[test]
fn a_title_above_a_single_column_is_not_its_name() {
    for header in ["Test report\n\nacc", "sep=,\nacc", "acc\ng"] {
        assert_eq!(row(&lines(header, 40, |it| format!("{}.5", it % 7)), 1)[0], "acc", "{header}");
    }
}

#[test]
fn columns_of_units_and_qualities_count() {
    let long = lines("Timestamp,Tag,Value,Unit,Quality", 40, |it| match it {
        0..10 => format!("{},p,1.5,kW,192", START + it),
        10 => format!("{},p,900,W,192", START + it),
        _ => format!("{},p,0,kW,0", START + it),
    });
    assert_eq!([11, 12].map(|it| row(&long, it)[1][21..].to_string()), ["[0.9]", "[NaN]"]);
    let wide = lines("time,a,a Quality,b,b Quality", 40, |it| {
        format!("{},1.5,Good,0,{}", START + it, if it == 1 { "Bad" } else { "Good" })
    });
    assert_eq!(row(&wide, 2), ["a|b", "2026-01-05T00:00:01Z [1.5, NaN]"]);
}
