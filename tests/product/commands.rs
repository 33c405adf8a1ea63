//! `train`, `inspect`, `replay` and `demo`, as an engineer uses them.

use serde_json::Value;

use crate::rig::{FAULT, Folder, Machine, START, assert_has, json_lines, pump_csv};

/// Adds a column to a CSV text.
fn with_column(csv: &str, name: &str, cell: impl Fn(usize) -> String) -> String {
    csv.lines()
        .enumerate()
        .map(|(line, text)| {
            format!("{text},{}\n", if line == 0 { name.into() } else { cell(line - 1) })
        })
        .collect()
}

#[test]
fn training_twice_gives_the_same_file() {
    let folder = Folder::with_model();
    folder.ok("train pump.csv --output again.json");
    assert!(folder.read("pump.json") == folder.read("again.json"));
}

#[test]
fn what_is_left_out_is_named_and_one_bad_cell_aborts_nothing() {
    let folder = Folder::new();
    let csv = with_column(&pump_csv(1, 1000, |_| 0.0), "setpoint", |_| "50".into());
    let csv =
        with_column(&with_column(&csv, "note", |_| "fine".into()), "id", |row| row.to_string());
    folder.write(
        "pump.csv",
        with_column(&csv, "level", |row| {
            if row == 500 { "I/O Timeout".into() } else { (row * 7919 % 101).to_string() }
        }),
    );
    let said = folder.ok("train pump.csv --output pump.json");
    for part in ["setpoint (", "without numbers: note", "id only counts the rows", "level"] {
        assert_has(&said, part);
    }
    folder.ok("replay pump.csv --model pump.json");
}

#[test]
fn without_enough_usable_data_there_is_an_error_and_the_old_model_stays() {
    let folder = Folder::with_model();
    let before = folder.read("pump.json");
    folder.write("short.csv", pump_csv(1, 8, |_| 0.0));
    folder.write("flat.csv", format!("a,b\n{}", "1,2\n".repeat(500)));
    assert_has(&folder.fails("train short.csv --output pump.json"), "rows");
    assert_has(&folder.fails("train flat.csv --output pump.json"), "channel");
    assert_has(
        &folder.fails("train pump.csv --output pump.json --ignore vib_z"),
        "did you mean `vib_",
    );
    assert_has(
        &folder.fails("train pump.csv --output pump.json --from 2030-01-01"),
        "it runs from 2026-01-05",
    );
    assert_has(&folder.fails("train pump.csv --output pump.csv"), "would be overwritten");
    assert!(folder.read("pump.json") == before);
}

#[test]
fn a_model_of_a_later_release_or_a_damaged_one_is_refused() {
    let folder = Folder::with_model();
    let model = folder.read("pump.json");
    folder.write("later.json", model.replacen("\"format_version\":2", "\"format_version\":3", 1));
    folder.write("cut.json", &model[..model.len() / 2]);
    assert_has(&folder.fails("inspect later.json"), "upgrade offkilter");
    assert_has(&folder.fails("inspect cut.json"), "damaged");
}

#[test]
fn a_backtest_says_when_how_long_and_which_channel() {
    let folder = Folder::with_model();
    let faulty = |row| (1000..1300).contains(&row);
    folder.write(
        "week.csv",
        with_column(
            &pump_csv(2, 6000, |row| if faulty(row) { FAULT } else { 0.0 }),
            "fault",
            |row| u8::from(faulty(row)).to_string(),
        ),
    );
    let said = folder.ok("replay week.csv --model pump.json --scores scores.csv --events events.jsonl --labels fault");
    for part in [
        "called 1 time, first for week at 2026-01-05 00:16:4",
        "vib_y is ",
        "per machine and day",
        "1 of 1",
        "false alarms                   0",
    ] {
        assert_has(&said, part);
    }
    let events = json_lines(&folder.read("events.jsonl"));
    assert_eq!(
        (&events[0]["contributors"][0]["channel"], &events.last().unwrap()["active"]),
        (&"vib_y".into(), &false.into())
    );
    let scores = folder.read("scores.csv");
    let rows: Vec<Vec<&str>> =
        scores.lines().skip(1).map(|line| line.split(',').collect()).collect();
    assert_eq!((rows.len(), rows[1][2], rows[999][7], rows[1100][7]), (6000, "", "0", "1"));
}

#[test]
fn input_that_lacks_a_channel_is_refused_by_name() {
    let folder = Folder::with_model();
    folder.write(
        "other.csv",
        pump_csv(2, 100, |_| 0.0).replacen("vib_y", "vibY", 1).replacen("amps", "AMPS", 1),
    );
    assert_has(
        &folder.fails("replay other.csv --model pump.json"),
        "it lacks vib_y (if `vibY` is meant",
    );
    assert_has(&folder.ok("replay other.csv --model pump.json --rename vibY=vib_y"), "98 scored");
}

#[test]
fn two_models_are_compared_on_one_history() {
    let folder = Folder::with_model();
    folder.ok("train pump.csv --output blind.json --ignore vib_y");
    folder.write("week.csv", pump_csv(2, 1500, |row| if row >= 1000 { FAULT } else { 0.0 }));
    let said = folder.ok("replay week.csv --model blind.json --compare pump.json");
    assert_has(&said, "Only with pump.json:");
    assert!(!said.contains("Only with blind.json"));
}

#[test]
fn a_model_for_each_device_stays_in_its_folder() {
    let folder = Folder::new();
    let rows =
        |seed, name: &str| with_column(&pump_csv(seed, 600, |_| 0.0), "device", |_| name.into());
    folder.write("fleet.csv", rows(1, "p1") + rows(2, "../p2").split_once('\n').unwrap().1);
    folder.ok("train fleet.csv --output models/{device}.json");
    assert!(
        folder.path("models/p1.json").exists() && folder.path("models/%2E.%2Fp2.json").exists()
    );
    folder.write("offkilter.toml", "[mqtt]\nurl = 'mqtt://127.0.0.1'\n[[monitor]]\ntopic = 'a'\nmodel = 'models/{device}.json'\ndevices = ['p1', '../p2']");
    assert_has(&folder.ok("check"), "2 models");
}

#[test]
fn names_stay_text_in_spreadsheets_and_pages() {
    let folder = Folder::new();
    let csv = pump_csv(1, 1000, |_| 0.0).replacen("vib_x", "=cmd()", 1).replacen(
        "amps",
        "</script><b>",
        1,
    );
    folder.write("pump.csv", with_column(&csv, "device", |_| "@SUM(1)".replace('@', "+")));
    folder.ok("train pump.csv --output pump.json");
    let described: Value = serde_json::from_str(
        &folder.ok("inspect pump.json --json --loadings loadings.csv --report model.html"),
    )
    .unwrap();
    assert_eq!(described["models"][0]["channels"][0]["name"], "=cmd()");
    assert_has(&folder.read("loadings.csv"), "\n,'=cmd(),0,");
    assert!(!folder.read("model.html").contains("</script><b>"));
    folder.ok("replay pump.csv --model pump.json --scores scores.csv");
    assert_has(&folder.read("scores.csv"), "Z,'+SUM(1),");
}

/// A pump that stands for rows 1000 to 1299, and runs recipe B, with a higher flow, from row 2500.
pub fn shift_csv() -> String {
    let mut machine = Machine::new(4);
    let row = |row: usize| {
        let running = f64::from(u8::from(!(1000..1300).contains(&row)));
        let mut values = machine.values(0.0).map(|value| value * (0.001 + running));
        values[3] += if row >= 2500 { 8.0 } else { 0.0 };
        let rpm = running * (1480.0 + values[2]);
        format!(
            "{},{},{rpm},{}\n",
            START + row as i64,
            values.map(|value| value.to_string()).join(","),
            if row >= 2500 { "B" } else { "A" }
        )
    };
    format!(
        "time,vib_x,vib_y,amps,flow,pressure,temp,rpm,recipe\n{}",
        (0..5000).map(row).collect::<String>()
    )
}

#[test]
fn training_notices_stops_and_one_command_makes_every_mode() {
    let folder = Folder::new();
    folder.write("shift.csv", shift_csv());
    let said = folder.ok("train shift.csv --output pump.json");
    assert_has(&said, "stand still in 300 rows");
    assert_has(&said, "--run-when \"rpm > 149\" --settle 1m");
    assert!(!Folder::with_model().ok("inspect pump.json").contains("stand still"));

    let said = folder
        .ok("train shift.csv --output pump.json --run-when rpm>100 --settle 10s --mode recipe");
    for part in ["Left out: 330 rows", "Mode A used", "Mode B used"] {
        assert_has(&said, part);
    }
    assert_has(&folder.ok("replay shift.csv --model pump.json"), "no warning and no alarm");
    assert_has(
        &folder.ok(
            "train shift.csv --output pump.json --run-when rpm>100 --mode flow --mode-edges 14.5",
        ),
        "Mode 14.5 or more used",
    );
}

#[test]
fn the_demo_warns_then_alarms_before_the_failure() {
    let said = Folder::new().ok("demo --once");
    let order = ["press-2 WARNING", "press-2 ALARM", "press-2 fails", "before the wear: 0."]
        .map(|part| said.find(part));
    assert!(order[0].is_some() && order.is_sorted(), "{said}");
    assert_has(said.lines().find(|line| line.contains("WARNING")).unwrap(), "wave at 6");
}

#[test]
fn manual_pages_and_completions_cover_the_verbs() {
    let folder = Folder::new();
    folder.ok("manual man");
    assert_has(&folder.read("man/offkilter-train.1"), "textbook");
    assert_has(&folder.ok("completions bash"), "unshelve");
}

#[test]
fn the_proposed_settling_time_is_measured_and_stops_do_not_shield_a_wild_value() {
    let (folder, mut machine) = (Folder::new(), Machine::new(1));
    let row = |minute: i64| {
        let (values, since_start) = (machine.values(0.0), (minute % 500 - 300) as f64);
        let running = |value: f64| if since_start < 0.0 { 0.0 } else { value };
        let oil = 20.0 + running(40.0 * (1.0 - (-since_start / 8.0).exp())) + 0.3 * values[5];
        let amps = if minute == 1400 { 32_767.0 } else { running(values[2]) };
        format!(
            "{},{},{amps},{},{oil}\n",
            START + 60 * minute,
            running(1470.0 + values[0]),
            running(70.0 + values[4])
        )
    };
    folder.write(
        "shifts.csv",
        format!("time,speed,amps,pressure,oil\n{}", (0..5000).map(row).collect::<String>()),
    );
    let said = folder.ok("train shifts.csv --output pump.json");
    assert_has(&said, "error codes, here and while watching: 32767.0 in amps");
    let minutes: u32 = said
        .split_once("\"speed > 148\" --settle ")
        .unwrap()
        .1
        .split_once('m')
        .unwrap()
        .0
        .parse()
        .unwrap();
    assert!((30..90).contains(&minutes), "{said}");
}

#[test]
fn likely_slips_are_pointed_out() {
    let folder = Folder::with_model();
    assert_has(
        &folder.fails("train pump.csv --output m.json --rename vibx=x"),
        "no channel `vibx`",
    );
    assert_has(
        &folder.fails("train pump.csv --output m.json --period 100ms"),
        "shorter than the data's",
    );
    let decoded = folder.call(&format!("decode {}/kepware.json", crate::payloads::EXAMPLES));
    assert_has(&String::from_utf8_lossy(&decoded.stderr), "looks like --format kepware");
    folder.write("offkilter.toml", "[mqtt]\nurl = 'mqtt://127.0.0.1'\n[[monitor]]\ntopic = 'a'\nmodel = 'pump.json'\nstale_after = '1s'\nrename = { a = 'vibx' }");
    let said = folder.ok("check");
    ["`stale_after` is only 1 s", "no channel vibx"]
        .iter()
        .for_each(|part| assert_has(&said, part));
}

#[test]
fn calls_per_day_count_the_time_of_a_thinned_history() {
    let folder = Folder::with_model();
    folder.ok("train pump.csv --output slow.json --period 10s");
    folder.write("fast.csv", pump_csv(2, 8640, |row| if row > 8000 { FAULT } else { 0.0 }));
    let slow = folder.read("slow.json").replacen("\"resampled\":true", "\"resampled\":false", 1);
    folder.write("slow.json", slow);
    let said = folder.ok("replay fast.csv --model slow.json");
    ["Not used (too frequent)", "both, per machine and day      10\n"]
        .iter()
        .for_each(|part| assert_has(&said, part));
}
