//! What `train` says of its model is true.

use crate::{
    commands::shift_csv,
    rig::{Folder, Machine, assert_has, pump_csv},
};

fn between<'a>(text: &'a str, before: &str, after: &str) -> &'a str {
    let rest = text.split_once(before).unwrap_or_else(|| panic!("no `{before}` in {text}")).1;
    rest.split_once(after).unwrap().0
}

#[test]
fn the_share_of_rows_that_it_would_score_is_what_a_replay_scores() {
    let folder = Folder::new();
    folder.write("shift.csv", shift_csv());
    let said = folder.ok("train shift.csv --output pump.json --run-when rpm>100 --settle 5m");
    let replayed = folder.ok("replay shift.csv --model pump.json");
    let scored: f64 = between(&replayed, ":19, ", " scored").parse().unwrap();
    let share: f64 = between(&said, "It would score ", "%").parse().unwrap();
    assert!(scored < 4200.0 && (share - scored / 50.0).abs() < 0.1, "{said}{replayed}");
}

/// It runs for this many seconds in every 200, and is still warming up when it stops.
fn short_runs(seconds: i64) -> String {
    let mut machine = Machine::new(1);
    let row = |row: i64| {
        let running = f64::from(row % 200 < seconds);
        let [a, b, c, ..] = machine.values(0.0).map(|value| running * (100.0 + value));
        format!("{},{a},{b},{c},{}\n", machine.second, running * (row % 200) as f64)
    };
    format!("time,speed,amps,flow,oil\n{}", (0..6000).map(row).collect::<String>())
}

#[test]
fn advice_to_leave_out_stops_is_tried_before_it_is_given() {
    let folder = Folder::new();
    for seconds in [40, 62, 150] {
        folder.write("runs.csv", short_runs(seconds));
        let said = folder.ok("train runs.csv --output pump.json");
        let when = between(&said, "--run-when \"", "\"").replace(' ', "~");
        let (settle, left) = (between(&said, "--settle ", ","), between(&said, "leaves ", " rows"));
        let advised = folder
            .ok(&format!("train runs.csv --output pump.json --run-when {when} --settle {settle}"));
        assert_has(&advised, &format!("Used {left} rows"));
        assert!(left.parse::<i64>().unwrap() >= 15 * seconds, "{said}");
    }
}

#[test]
fn a_long_outage_in_a_table_is_missing_and_is_not_filled() {
    let blank = |(row, line): (usize, &str)| match (1000..3000).contains(&row) {
        true => format!("{},\n", line.rsplit_once(',').unwrap().0),
        false => format!("{line}\n"),
    };
    let folder = Folder::new();
    folder.write(
        "out.csv",
        pump_csv(1, 6000, |_| 0.0).lines().enumerate().map(blank).collect::<String>(),
    );
    assert_has(&folder.ok("train out.csv --output pump.json"), "2002 rows with a missing value");
    let replayed = folder.ok("replay out.csv --model pump.json");
    assert_has(&replayed, "missing or of bad quality: temp");
    assert!(
        !folder.ok("train out.csv --output pump.json --by-exception").contains("missing value")
    );
}
