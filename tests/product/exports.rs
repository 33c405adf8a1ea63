//! CSV files as historians and spreadsheets write them.

use offkilter::{
    history::{self, History, Options, Window, csv::Declared},
    time::{HOUR, Time, spelling::DateOrder, time_zone},
};

use crate::{
    payloads::EXAMPLES,
    rig::{Folder, assert_has},
};

pub fn load(text: impl AsRef<[u8]>, options: &Options) -> History {
    history::load_csv(text.as_ref(), options).unwrap_or_else(|error| panic!("{error}"))
}

pub fn refusal(text: &str) -> String {
    history::load_csv(text.as_bytes(), &Options::default())
        .err()
        .expect("it should be refused")
        .to_string()
}

/// The first device's names, then each row.
pub fn table(history: &History) -> Vec<String> {
    let series = &history.series[0];
    let names =
        series.channels.iter().map(|channel| channel.name.as_str()).collect::<Vec<_>>().join("|");
    std::iter::once(names)
        .chain(
            (0..series.times.len())
                .map(|row| format!("{} {:?}", series.times[row], series.row(row))),
        )
        .collect()
}

fn berlin() -> Options {
    Options { zone: time_zone("Europe/Berlin").unwrap(), ..Options::default() }
}

#[test]
fn the_examples_each_hold_the_two_values() {
    for (file, names) in [
        ("wincc", "vib_x|temp"),
        ("pi-long", "P7.VIBX|P7.TEMP"),
        ("ignition-wide", "[default]Pump7/vib_x|[default]Pump7/temp"),
        ("influx-annotated", "vib_x|temp"),
        ("grafana-formatted", "vib_x|temp"),
    ] {
        let options = Options {
            table: Declared { date_order: Some(DateOrder::MonthFirst), ..Declared::default() },
            ..berlin()
        };
        let rows =
            table(&load(std::fs::read(format!("{EXAMPLES}/csv/{file}.csv")).unwrap(), &options));
        assert_eq!(rows[0], names);
        assert!(rows[1].starts_with("2027-01-02T09:00:00Z [2.31, "), "{file}: {rows:?}");
        assert!(rows.iter().any(|row| row.ends_with("[2.31, 61.2]")), "{file}: {rows:?}");
    }
}

const CLEAN: &str = "time,a,b\n2027-01-25 10:00:00,1.5,1200.25\n2027-01-25 10:01:00,-2.25,1300.5\n2027-01-25 10:02:00,3,1400\n";

#[test]
fn every_way_of_saving_gives_the_same_table() {
    let utf16: Vec<u8> = format!("\u{FEFF}{}", CLEAN.replace(',', "\t"))
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let forms = [
        format!("\u{FEFF}{CLEAN}"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace(',', " | "),
        CLEAN.replace(',', "   "),
        format!("sep=;\n{}", CLEAN.replace(',', ";")),
        format!("Pump 7, last week\nExported,2027-02-01 08:00\n\n,,\n{CLEAN},,\nAverage,0.75,1300\n"),
        format!("2027-02-01 08:00:00,,\n{CLEAN}"),
        format!("# a comment\n{CLEAN}time,a,b\n2027-01-25 10:02:00,3,1400"),
        CLEAN.replacen('\n', "\n,mm/s,°C\n", 1),
        CLEAN.replace('\n', ",\n"),
        "time;a;b\r\n25.01.2027 10:00;1,5;1.200,25\r\n25.01.2027 10:01;-2,25;1.300,5\r\n25.01.2027 10:02;3;1.400\r\n".into(),
        "Date,Time,a,b\n1/25/27,10:02 AM,3,\"1,400\"\n1/25/27,10:01 AM,-2.25,\"1,300.5\"\n1/25/27,10:00 AM,1.5,\"1,200.25\"\n".into(),
        "a,b,when\n1.5 mm/s,1200.25 W,1800871200000\n-2.25 mm/s,1.3005 kW,1800871260000\n3 mm/s,1400 W,1800871320000\n".into(),
        "Time,a,b\n46412.4166666667,1.5,1200.25\n46412.4173611111,-2.25,1300.5\n46412.4180555556,3,1400\n".into(),
        "Tag,Timestamp,Value,Quality\na,25-Jan-27 10:00,1.5,192\na,25-Jan-27 10:01,-2.25,192\na,25-Jan-27 10:02,3,192\n\
         b,25-Jan-27 10:00,1200.25,192\nb,25-Jan-27 10:01,1300.5,192\nb,25-Jan-27 10:02,1400,192\n"
            .into(),
    ];
    let clean = table(&load(CLEAN, &Options::default()));
    assert_eq!(clean[2], "2027-01-25T10:01:00Z [-2.25, 1300.5]");
    for form in forms.into_iter().map(String::into_bytes).chain([utf16]) {
        assert_eq!(
            table(&load(&form, &Options::default())),
            clean,
            "{}",
            String::from_utf8_lossy(&form)
        );
    }
}

#[test]
fn windows_text_keeps_its_names() {
    assert_eq!(
        table(&load(b"Zeit;K\xFChler \xB0C\n25.01.2027 10:00;1,5\n", &Options::default()))[0],
        "Kühler °C"
    );
}

#[test]
fn state_words_and_bad_quality_are_missing_values() {
    let wide = table(&load(
        "time,a,pump\n1800871200,1,ON\n1800871201,I/O Timeout,Off\n1800871202,,true\n1800871203,4,ON\n",
        &Options::default(),
    ));
    assert_eq!(wide[2..4], ["2027-01-25T10:00:01Z [NaN, 0.0]", "2027-01-25T10:00:02Z [NaN, 1.0]"]);
    let long =
        "time,tag,value,quality\n1800871200,a,1,Good\n1800871201,a,0,Bad\n1800871202,a,3,Good\n";
    assert_eq!(table(&load(long, &Options::default()))[2], "2027-01-25T10:00:01Z [NaN]");
}

#[test]
fn what_is_ambiguous_is_asked_about_at_its_line_and_column() {
    assert_has(
        &refusal("time,a\n01/02/2027 10:00,1\n01/02/2027 10:01,2\n"),
        "line 2, column 1 (time): day and month could be either way round",
    );
    assert_has(
        &refusal("time,a\n13/02/2027 10:00,1\n02/14/2027 10:01,2\n"),
        "line 2, column 1 (time) has the day first, but line 3",
    );
    assert_has(&refusal("time\ta\n1800871200\t1,234\n1800871201\t2,345\n"), "--decimal");
    assert_has(
        &refusal("time,a\n1800871200,20 °C\n1800871201,21 °C\n\n1800871202,70 °F\n"),
        "line 5, column 2 (a)",
    );
    assert_has(&refusal("time,a\nnoon,1\nteatime,2\n"), "column 1 (time)");
    assert_has(&refusal("PK\u{3}\u{4}\0\0"), "not text");
}

#[test]
fn day_and_month_are_settled_by_the_whole_column() {
    let last = |text: &str| table(&load(text, &Options::default())).pop().unwrap();
    assert_eq!(
        last("time,a\n01/02/2027 23:00,1\n02/02/2027 00:00,2\n03/02/2027 00:00,3\n"),
        "2027-02-03T00:00:00Z [3.0]"
    );
    assert_eq!(
        last("time,a\n02/01/2027 23:00,1\n02/13/2027 00:00,2\n"),
        "2027-02-13T00:00:00Z [2.0]"
    );
}

#[test]
fn both_hours_of_an_autumn_night_are_kept_in_order() {
    let rows = ["01:30,1", "02:00,2", "02:30,3", "02:00,4", "02:30,5", "03:00,6"]
        .map(|row| format!("2026-10-25 {row}\n"));
    let newest_first: String = rows.iter().rev().cloned().collect();
    for body in [rows.concat(), newest_first] {
        let series = load(format!("time,a\n{body}"), &berlin()).series.remove(0);
        assert!(
            series.times.windows(2).all(|pair| pair[1] - pair[0] == HOUR / 2),
            "{:?}",
            series.times
        );
        assert_eq!(series.values, [1.0, 2.0, 3.0, 4.0, 5.0, 6.0]);
    }
    assert_has(
        &history::load_csv(b"time,a\n2026-03-29 02:30,1\n", &berlin()).err().unwrap().to_string(),
        "--timezone",
    );
}

#[test]
fn times_of_day_run_on_past_midnight() {
    let series =
        load("time,a\n23:00:00,1\n00:00:00,2\n01:00:00,3\n", &Options::default()).series.remove(0);
    assert_eq!(series.times, [23, 24, 25].map(|hour| Time(hour * HOUR)));
}

#[test]
fn a_bad_line_is_named_and_loses_nothing_else() {
    let history = load(CLEAN.replace("2027-01-25 10:01:00", "garbage"), &Options::default());
    assert_eq!(history.series[0].times.len(), 2);
    assert_has(&history.notes[0], "line 3, column 1 (time): `garbage` is not a time");
}

#[test]
fn devices_in_one_file_are_told_apart() {
    for header in ["asset", "who"] {
        let rows: String = (0..8)
            .map(|row| format!("{},p{},{row},1\n", 1_800_871_200 + row / 2, row % 2))
            .collect();
        let history = load(format!("time,{header},a,b\n{rows}"), &Options::default());
        let devices: Vec<_> = history
            .series
            .iter()
            .map(|series| (series.device.as_str(), series.row(3)[0]))
            .collect();
        assert_eq!(devices, [("p0", 6.0), ("p1", 7.0)]);
    }
}

#[test]
fn a_long_table_keeps_machines_and_measurements_apart() {
    let row = |row: usize| {
        format!("{},{row},value,m{},p{}\n", 1_800_871_200 + row / 4, row % 2, row / 2 % 2)
    };
    let rows: String = (0..16).map(row).collect();
    let history =
        load(format!("_time,_value,_field,_measurement,host\n{rows}"), &Options::default());
    assert_eq!(
        (history.series.len(), &table(&history)[..2]),
        (2, &["m0|m1".to_string(), "2027-01-25T10:00:00Z [0.0, 1.0]".into()][..])
    );
    let units = "time,tag,value\n1800871200,p,980 W\n1800871200,t,20 °C\n1800871201,p,1.02 kW\n1800871201,t,21 °C\n";
    assert_eq!(load(units, &Options::default()).series[0].values, [980.0, 20.0, 1020.0, 21.0]);
    assert_has(&refusal(&units.replace("21 °C", "70 °F")), "line 5, column 3 (value): t is in `");
    assert_has(&refusal("time,tag,value\n1800871200,,1\n"), "tag names is empty");
}

#[test]
fn a_window_picks_rows_and_an_excluded_period_is_a_break() {
    let rows: String = (0..10).map(|row| format!("{},{row}\n", 1_800_871_200 + row)).collect();
    let at = |second: i64| Time((1_800_871_200 + second) * 1_000_000);
    let window = Window { from: Some(at(1)), to: Some(at(8)), excluded: vec![[at(3), at(5)]] };
    let series =
        load(format!("time,a\n{rows}"), &Options { window, ..Options::default() }).series.remove(0);
    assert_eq!(series.values, [1.0, 2.0, 5.0, 6.0, 7.0]);
    assert_eq!((0..5).filter(|row| series.breaks_before(*row)).collect::<Vec<_>>(), [2]);
}

#[test]
fn several_files_are_one_history_unless_they_contradict_each_other() {
    let folder = Folder::new();
    let rows = |range: std::ops::Range<i32>, scale: i32| {
        range.map(|row| format!("{},{}\n", 1_800_871_200 + row, row * scale)).collect::<String>()
    };
    folder.write("monday.csv", format!("time,a\n{}", rows(0..30, 1)));
    folder.write("tuesday.csv", format!("Time,A\n{}", rows(20..50, 1)));
    folder.write("other-tag.csv", format!("time,b\n{}", rows(0..50, 2)));
    folder.write("other-pump.csv", format!("time,a\n{}", rows(1..30, 3)));
    let load = |names: &[&str]| {
        let files = history::files(
            &names.iter().map(|name| folder.path(format!("{name}.csv"))).collect::<Vec<_>>(),
        )
        .unwrap();
        history::load(&files, &Options::default(), &|_| {}).unwrap().series
    };
    let joined = load(&["tuesday", "monday", "other-tag"]);
    assert_eq!(
        (joined.len(), joined[0].times.len(), joined[0].row(49)),
        (1, 50, &[49.0, 98.0][..])
    );
    assert_eq!(load(&["monday", "other-pump"]).len(), 2);
}

#[test]
fn a_large_file_is_whole_and_its_lines_are_numbered_right() {
    for quote in ["", "\""] {
        let row = |row: usize| {
            format!(
                "{},{quote}{row}.5{quote},{}\r\n",
                if row == 150_000 { "x".into() } else { (1_800_871_200 + row).to_string() },
                row % 7
            )
        };
        let history = load(
            format!("time,a,b\r\n{}", (0..200_000).map(row).collect::<String>()),
            &Options::default(),
        );
        let expected = (0..200_000)
            .filter(|row| *row != 150_000)
            .flat_map(|row| [f64::from(row) + 0.5, f64::from(row % 7)]);
        assert!(history.series[0].values.iter().copied().eq(expected));
        assert_has(&history.notes[0], "line 150002,");
    }
}
