//! Messages that could be taken for something else.

use crate::{
    payloads::{preset, read},
    rig::{
        Folder, pump_csv,
        virtual_time::{Bench, PUMPS},
    },
};

#[test]
fn a_status_code_in_place_of_a_value_is_no_measurement_in_any_encoding() {
    for bad in [
        r#"{"Type": 19, "Body": 2150694912}"#,
        r#"{"UaType": 19, "Value": {"Code": 2150694912}}"#,
        r#"{"Value": {"Type": 19, "Body": 2150694912}}"#,
        r#"{"Code": 2150694912, "Symbol": "BadNoCommunication"}"#,
        r#"{"StatusCode": 2150694912, "SourceTimestamp": "0001-01-01T00:00:00Z"}"#,
    ] {
        let fields = format!(r#""a": 2.5, "b": {bad}"#);
        for message in [
            format!(r#"{{"Messages": [{{"DataSetWriterId": 1, "Payload": {{{fields}}}}}]}}"#),
            format!(r#"{{"DataSetWriterId": 1, "SequenceNumber": 7, {fields}}}"#),
        ] {
            assert_eq!(preset("opcua", &message), ["1 a - 2.5", "1 b - null"], "{message}");
        }
    }
}

#[test]
fn presets_neither_merge_machines_nor_split_them() {
    let of = |publisher| {
        format!(
            r#"{{"PublisherId": "{publisher}", "Messages": [{{"DataSetWriterId": 1, "Payload": {{"a": 1}}}}]}}"#
        )
    };
    assert_eq!(
        preset("opcua", &format!("[{},{}]", of("x"), of("y"))),
        ["x/1 a - 1.0", "y/1 a - 1.0"]
    );
    assert_eq!(
        preset("influx", "opcua,host=gw,id=ns\\=3;s\\=a a=1\nopcua,host=gw,id=ns\\=3;s\\=b b=2"),
        ["gw a - 1.0", "gw b - 2.0"]
    );
    assert_eq!(
        preset("influx", "motor,device=p temp=60,amps=3\ngear,device=p temp=70"),
        ["p motor.temp - 60.0", "p amps - 3.0", "p gear.temp - 70.0"]
    );
    let ports = "topic = 'gw'\nbinary = { field = ['p1', 'p2'], encoding = 'hex', type = 'uint8', axes = ['v', 't'] }";
    assert_eq!(
        read(ports, "gw", r#"{"p1": "0a0b", "p2": "0c0d"}"#),
        ["gw p1.v - 10.0", "gw p1.t - 11.0", "gw p2.v - 12.0", "gw p2.t - 13.0"]
    );
}

#[test]
fn the_rarer_shapes_of_each_format_are_read() {
    assert_eq!(preset("thingsboard", r#"{"a": 2.5}"#), ["gw a - 2.5"]);
    assert_eq!(preset("influx", "m,device=p note=\"one\ntwo\",a=2")[1], "p a - 2.0");
    assert_eq!(preset("senml", r#"[{"bs": 1000, "n": "energy", "s": 5}]"#), ["gw energy - 1005.0"]);
}

#[test]
fn a_time_that_cannot_be_right_gives_way_to_one_that_can() {
    assert_eq!(preset("json", r#"{"time": "1970-01-01T00:03:00Z", "a": 1}"#), ["gw a - 1.0"]);
    assert_eq!(preset("json", r#"{"time": "n/a", "ts": 1798880400, "a": 1}"#), ["gw a 00:00Z 1.0"]);
    let german = "topic = 'gw'\ntimezone = 'UTC'\ndate_order = 'dmy'\ndecimal = 'comma'";
    assert_eq!(
        read(german, "gw", r#"{"time": "02/01/2027 09:00:00", "a": "1,500", "b": "2.5"}"#),
        ["gw a 00:00Z 1.5", "gw b 00:00Z 2.5"]
    );
}

#[test]
fn plain_json_is_not_said_to_look_like_a_vendors() {
    let folder = Folder::new();
    folder.write("plain.json", r#"{"ts": 1798880400, "a": 1, "b": 2}"#);
    assert!(
        !String::from_utf8(folder.call("decode plain.json").stderr).unwrap().contains("looks like")
    );
}

#[test]
fn an_array_that_is_no_waveform_gives_a_channel_for_each_element() {
    let folder = Folder::new();
    let history = pump_csv(1, 500, |_| 0.0);
    let rows = history.split_once('\n').unwrap().1;
    folder.write("pump.csv", format!("time,b.10,b.0,b.2,c.d.1,b.02,e\n{rows}"));
    folder.ok("train pump.csv --output pump.json");
    let mut bench = Bench::new(folder, PUMPS);
    bench.send(
        "plant/p/sensors",
        r#"{"b": [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10], "c": {"d": [20, 21]}, "b.02": 30, "e": 40}"#,
    );
    assert_eq!(bench.heard.rows[0].1, [10.0, 0.0, 2.0, 21.0, 30.0, 40.0].map(f64::to_bits));
}
