//! What gateways publish, through `decode`.

use serde_json::{Value, json};

use crate::rig::{Folder, assert_has, json_lines};

pub const EXAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/payloads");

/// Each reading as "device channel time value", the time from its minutes on.
fn shown(output: &str) -> Vec<String> {
    let show = |reading: &Value| {
        let time = reading["time"]
            .as_str()
            .map_or("-", |time| time.strip_prefix("2027-01-02T09:").unwrap());
        format!(
            "{} {} {time} {}",
            reading["device"].as_str().unwrap(),
            reading["channel"].as_str().unwrap(),
            reading.get("text").unwrap_or(&reading["value"])
        )
    };
    json_lines(output).iter().map(show).collect()
}

/// Decodes an example, or a payload given here, with a monitor's settings.
pub fn read(monitor: &str, topic: &str, payload: &str) -> Vec<String> {
    let folder = Folder::new();
    folder.write(
        "offkilter.toml",
        format!("[mqtt]\nurl = 'mqtt://127.0.0.1'\n[[monitor]]\nmodel = 'none'\n{monitor}"),
    );
    folder
        .write("message", std::fs::read(format!("{EXAMPLES}/{payload}")).unwrap_or(payload.into()));
    shown(&folder.ok(&format!("decode --config offkilter.toml {topic}=message")))
}

pub fn preset(format: &str, payload: &str) -> Vec<String> {
    read(&format!("topic = 'gw'\nformat = '{format}'"), "gw", payload)
}

#[test]
fn kepware() {
    let expected = [
        "LineA.Pump7 vib_x 00:00Z 2.31",
        "LineA.Pump7 vib_x 00:00.5Z 2.35",
        "LineA.Pump7 temp 00:00Z null",
    ];
    let folder = Folder::new();
    let output = folder.ok(&format!("decode --format kepware {EXAMPLES}/kepware.json"));
    let (numbers, recipe) = output.trim_end().rsplit_once('\n').unwrap();
    assert_eq!(shown(numbers), expected);
    assert_has(recipe, r#""time":"2027-01-02T08:59:00Z","value":null,"text":"R12""#);
}

#[test]
fn neuron() {
    assert_eq!(
        preset("neuron", "neuron-values.json"),
        ["pump7 vib_x 00:00Z 2.31", "pump7 rpm 00:00Z 1482.0", "pump7 temp 00:00Z null"]
    );
    let tags = r#"{"timestamp": 1798880400000, "group": "pump7", "tags": [{"name": "rpm", "value": 3}, {"name": "temp", "error": 2014}]}"#;
    assert_eq!(preset("neuron", tags), ["pump7 rpm 00:00Z 3.0", "pump7 temp 00:00Z null"]);
}

#[test]
fn one_tag_a_topic() {
    assert_eq!(
        read("topic = 'edge/{device}/{channel}'", "edge/pump7/vib_x", "hivemq-edge.json")[0],
        "pump7 vib_x 00:00Z 2.31"
    );
    let by_name =
        "topic = 'edge/+'\ndevice = 'pump7'\nmapping = { name = 'tagName', value = 'value' }";
    assert_eq!(read(by_name, "edge/17", "hivemq-edge.json"), ["pump7 pump7_vib_x 00:00Z 2.31"]);
    let bare = read(
        "topic = 'telegraf/vibration/{device}/+'\nformat = 'value'",
        "telegraf/vibration/pump7/vib_x",
        "telegraf-field.txt",
    );
    assert_eq!(bare, ["pump7 vib_x - 2.31"]);
}

#[test]
fn telegraf_and_line_protocol() {
    assert_eq!(
        preset("telegraf", "telegraf-json.json"),
        ["pump7 vib_x 00:00Z 2.31", "pump7 rpm 00:00Z 1482.0"]
    );
    let batch = r#"{"metrics": [{"name": "temp", "fields": {"value": 1}, "tags": {"line": "a", "unit": "7"}, "timestamp": 1798880401}]}"#;
    assert_eq!(preset("telegraf", batch), ["a/7 temp 00:01Z 1.0"]);
    let expected = [
        "pump 7 vib_x 00:00Z 2.31",
        "pump 7 rpm 00:00Z 1482.0",
        "pump 7 running 00:00Z 1.0",
        "pump 7 mode 00:00Z \"auto\"",
    ];
    assert_eq!(preset("influx", "telegraf-influx.txt"), expected);
    assert_eq!(
        preset("influx", "m a\\,b=1u,s=\"x, \\\"y\\\"\"\n# note\nm c=F"),
        ["gw a,b - 1.0", "gw s - \"x, \\\"y\\\"\"", "gw c - 0.0"]
    );
}

#[test]
fn opcua() {
    assert_eq!(
        preset("opcua", "opcua-pubsub.json"),
        ["gw1/7 vib_x 00:00.125Z 2.31", "gw1/7 temp 00:00.125Z null"]
    );
    let raw = r#"{"DataSetWriterId": 2, "Timestamp": "2027-01-02T09:00:01Z", "Payload": {"a": 1, "b": {"Value": {"Type": 11, "Body": 2}}, "c": {"Value": 3, "StatusCode": 1073741824}}}"#;
    assert_eq!(preset("opcua", raw), ["2 a 00:01Z 1.0", "2 b 00:01Z 2.0", "2 c 00:01Z null"]);
}

#[test]
fn senml() {
    assert_eq!(
        preset("senml", "senml.json"),
        [
            "gw pump7:vib_x 00:00.5Z 0.00231",
            "gw pump7:vib_x 00:01.5Z 0.00235",
            "gw pump7:running 00:00.5Z 1.0"
        ]
    );
    assert_eq!(
        read("topic = 'gw'\nformat = 'senml'\nsplit = ':'", "gw", "senml.json")[0],
        "pump7 vib_x 00:00.5Z 0.00231"
    );
}

#[test]
fn thingsboard() {
    assert_eq!(
        preset("thingsboard", "thingsboard-gateway.json"),
        ["Pump 7 vib_x 00:00Z 2.31", "Pump 7 vib_x 00:01Z 2.35", "Fan 2 vib_x 00:00Z 1.07"]
    );
    assert_eq!(
        preset("thingsboard", r#"{"ts": 1798880400000, "values": {"a": 1}}"#),
        ["gw a 00:00Z 1.0"]
    );
}

#[test]
fn siemens_by_configuration() {
    let monitor = "topic = 'ie/d/j/simatic/v1/+/dp/r/+/{device}'\nrename = { 201 = 'vib_x', 202 = 'temp' }\n\
                   mapping = { each = 'vals', name = 'id', value = 'val', quality = 'qc', good = [2, 3] }";
    let readings = read(monitor, "ie/d/j/simatic/v1/conn1/dp/r/plc3/pump7", "siemens-ie-data.json");
    assert_eq!(readings, ["pump7 vib_x 00:00.125Z 2.31", "pump7 temp 00:00.125Z null"]);
    let names = "topic = 'm'\nmapping = { each = 'connections.dataPoints.dataPointDefinitions', name = 'name', value = 'id' }";
    assert_eq!(read(names, "m", "siemens-ie-metadata.json"), ["m vib_x - 201.0", "m temp - 202.0"]);
}

#[test]
fn plain_json() {
    let nested =
        read("topic = 'te/device/{device}///m/+'", "te/device/p7///m/all", "thin-edge.json");
    assert_eq!(nested, ["p7 temp 00:00Z 61.2", "p7 vib.x 00:00Z 2.31", "p7 vib.y 00:00Z 1.84"]);
    assert_eq!(
        preset("json", "numbers-as-strings.json")[..2],
        ["gw value 00:00Z 2.31", "gw raw 00:00Z 2.31"]
    );
    assert_eq!(
        preset("json", r#"[{"ts": 1798880400, "é\u00e9": true}, {"ts": 1798880401, "a": 1e999}]"#),
        ["gw éé 00:00Z 1.0", "gw a 00:01Z null"]
    );
}

#[test]
fn a_zoneless_time_is_in_the_configured_zone_and_nan_loses_one_channel() {
    let tasmota =
        |file| read("topic = 'tele/{device}/SENSOR'\ntimezone = '+01:00'", "tele/fan/SENSOR", file);
    assert_eq!(
        tasmota("tasmota.json")[..2],
        ["fan SI7021.Temperature 00:00Z 38.2", "fan SI7021.Humidity 00:00Z 41.0"]
    );
    assert_eq!(
        tasmota("tasmota-nan.txt")[..2],
        ["fan SI7021-01.Temperature 00:00Z 38.2", "fan SI7021-02.Temperature 00:00Z null"]
    );
}

#[test]
fn ncd_by_configuration() {
    let readings = read(
        "topic = 'n'\nmapping = { device = 'addr', value = 'sensor_data', time = 'received' }",
        "n",
        "ncd-vibration.json",
    );
    for (axis, velocity) in [("x", 2.31), ("y", 1.84), ("z", 1.22)] {
        assert!(
            readings.contains(&format!(
                "00:00:00:00:00:00:00:07 {axis}_velocity_mm_sec 00:00Z {velocity}"
            )),
            "{readings:?}"
        );
    }
}

#[test]
fn ncd_waveforms_have_their_rate_and_the_right_rms() {
    use offkilter::rows::features::spectrum::{Spectrum, SpectrumSettings};
    let folder = Folder::new();
    let monitor =
        "topic = 'n'\nmapping = { device = 'mac_address' }\nwaveform = { rate_field = 'odr' }";
    folder.write(
        "offkilter.toml",
        format!("[mqtt]\nurl = 'mqtt://127.0.0.1'\n[[monitor]]\nmodel = 'none'\n{monitor}"),
    );
    let readings = json_lines(
        &folder.ok(&format!("decode --config offkilter.toml {EXAMPLES}/waveform-ncd-raw.json")),
    );
    let mut spectrum = Spectrum::new(SpectrumSettings::default(), 3200.0).unwrap();
    let names = spectrum.channels("w");
    for (axis, rms) in [("data.x", 0.35355), ("data.y", 0.25), ("data.z", 0.35355)] {
        let reading = readings.iter().find(|reading| reading["channel"] == axis).unwrap();
        assert_eq!(reading["sample_rate"], json!(3200.0));
        let mut features = vec![0.0; names.len()];
        spectrum.features(
            &serde_json::from_value::<Vec<f32>>(reading["value"].clone()).unwrap(),
            &mut features,
        );
        let measured = features[names.iter().position(|channel| channel.name == "w rms").unwrap()];
        assert!((measured - rms).abs() < 1e-4, "{axis}: {measured}");
    }
}

#[test]
fn ifm_hex_process_data_by_configuration() {
    let monitor = "topic = 'ifm'\nmapping = { each = 'data.payload.*', name = '$key', value = 'data', quality = 'code', good = [200] }\n\
                   [monitor.binary]\nfield = '/iolinkmaster/port[2]/iolinkdevice/pdin'\nencoding = 'hex'\nbyte_order = 'big'\n\
                   axes = ['vib_x', 'temp']\nscale = [0.01, 0.1]";
    assert_eq!(read(monitor, "ifm", "ifm-iolink.json"), ["ifm vib_x - 2.31", "ifm temp - -12.5"]);
}

#[test]
fn base64_blocks_of_every_type() {
    for (number, order, text) in [
        ("int16", "little", "AQD+/w=="),
        ("int32", "big", "AAAAAf////4="),
        ("f32", "little", "AACAPwAAAMA="),
    ] {
        let monitor = format!(
            "topic = 'w'\nbinary = {{ field = 'x', type = '{number}', byte_order = '{order}', scale = 0.5 }}"
        );
        assert_eq!(read(&monitor, "w", &format!(r#"{{"x": "{text}"}}"#)), ["w x - [0.5,-1.0]"]);
    }
}

#[test]
fn sparkplug_after_its_births() {
    let files = ["NBIRTH/gw1", "DBIRTH/gw1/pump7", "DDATA/gw1/pump7"].map(|tail| {
        format!(
            "spBv1.0/PlantA/{tail}={EXAMPLES}/sparkplug-{}.bin",
            tail.split('/').next().unwrap().to_lowercase()
        )
    });
    let readings =
        shown(&Folder::new().ok(&format!("decode --format sparkplug {}", files.join(" "))));
    let expected = [
        "Vib/X 00:01Z 2.5",
        "Temp 00:01Z -12.0",
        "Rpm 00:01Z null",
        "Amps 00:01Z null",
        "Wave 00:01Z [0.0,0.5,0.0,-0.5]",
    ];
    assert_eq!(readings[5..], expected.map(|reading| format!("PlantA/gw1/pump7 {reading}")));
    assert_has(
        &Folder::new().fails(&format!("decode --format sparkplug {}", files[2])),
        "request_rebirth",
    );
}

#[test]
fn a_bad_file_is_named_and_the_others_are_still_shown() {
    let folder = Folder::new();
    folder.write("bad", "{\"a\": ");
    folder.write("good", "{\"a\": 1}");
    let output = folder.call("decode bad good");
    assert_has(&String::from_utf8_lossy(&output.stdout), "\"value\":1.0");
    assert_has(&String::from_utf8_lossy(&output.stderr), "bad: it is not JSON");
}
