//! From a message in memory to its score, for every format.

use std::time::Instant;

use base64::prelude::{BASE64_STANDARD, Engine};
use offkilter::{
    decode::sparkplug::payload::{Metric, MetricValue, Payload, datatype},
    simulate::Noise,
};
use prost::Message;

use crate::{
    data::{self, channel, join, members},
    rig::{Folder, START, vibration, virtual_time::Bench},
};

type Spell = fn(i64, &[i16]) -> Vec<u8>;
type Messages = Vec<(String, Vec<u8>)>;

const FORMATS: [&str; 10] = [
    "json",
    "value",
    "kepware",
    "neuron",
    "telegraf",
    "influx",
    "opcua",
    "senml",
    "thingsboard",
    "sparkplug",
];

/// One sample in that format.
fn encode(format: &str, number: usize, values: &[f64]) -> Messages {
    let ms = (START + number as i64) * 1000;
    let each = |spell: &dyn Fn(String, f64) -> String| {
        join(values.iter().enumerate().map(|(index, value)| spell(channel(index), *value)))
    };
    let text = match format {
        "json" => format!("{{\"ts\":{ms},{}}}", members(values)),
        "kepware" => format!(
            "{{\"timestamp\":{ms},\"values\":[{}]}}",
            each(&|name, value| format!(
                "{{\"id\":\"{name}\",\"v\":{value},\"q\":true,\"t\":{ms}}}"
            ))
        ),
        "neuron" => format!(
            "{{\"timestamp\":{ms},\"node\":\"n\",\"group\":\"g\",\"values\":{{{}}},\"errors\":{{}}}}",
            members(values)
        ),
        "telegraf" => format!(
            "{{\"fields\":{{{}}},\"name\":\"m\",\"tags\":{{\"asset\":\"a\"}},\"timestamp\":{ms}}}",
            members(values)
        ),
        "influx" => {
            format!("m,asset=a {} {ms}000000", each(&|name, value| format!("{name}={value}")))
        }
        "opcua" => {
            let time = offkilter::time::Time(ms * 1000);
            let fields = each(&|name, value| {
                format!("\"{name}\":{{\"Value\":{value},\"SourceTimestamp\":\"{time}\"}}")
            });
            format!("{{\"Messages\":[{{\"DataSetWriterId\":7,\"Payload\":{{{fields}}}}}]}}")
        }
        "senml" => format!(
            "[{{\"bt\":{}}},{}]",
            ms / 1000,
            each(&|name, value| format!("{{\"n\":\"{name}\",\"v\":{value}}}"))
        ),
        "thingsboard" => format!("{{\"d\":[{{\"ts\":{ms},\"values\":{{{}}}}}]}}", members(values)),
        "value" => {
            return values
                .iter()
                .enumerate()
                .map(|(index, value)| {
                    (format!("plant/d/{}", channel(index)), value.to_string().into())
                })
                .collect();
        }
        _ => {
            let metric = |(index, value): (usize, &f64)| Metric {
                name: (number == 0).then(|| channel(index)),
                alias: Some(index as u64),
                ..Metric::new("", datatype::DOUBLE, Some(MetricValue::Double(*value)), ms as u64)
            };
            let payload = Payload {
                timestamp: Some(ms as u64),
                metrics: values.iter().enumerate().map(metric).collect(),
                seq: Some(number as u64 % 256),
            };
            return vec![(
                format!("spBv1.0/g/N{}/d", if number == 0 { "BIRTH" } else { "DATA" }),
                payload.encode_to_vec(),
            )];
        }
    };
    vec![("plant/d/all".into(), text.into())]
}

/// Microseconds for each of `samples`, at the best of three runs, and how many rows were scored.
fn time(model: &Folder, monitor: &str, samples: &[Messages]) -> (f64, usize) {
    let run = |_| {
        let folder = Folder::new();
        folder.write("model.json", model.read("model.json"));
        let mut bench = Bench::new(folder, &format!("model = 'model.json'\n{monitor}"));
        let began = Instant::now();
        for messages in samples {
            messages.iter().for_each(|(topic, payload)| bench.deliver(topic, payload, false));
            bench.now = offkilter::time::Now::at(bench.now.wall + 1_000_000);
        }
        assert!(
            bench.heard.scores.len() + 10 >= samples.len(),
            "{monitor} scored {}",
            bench.heard.scores.len()
        );
        (began.elapsed().as_secs_f64() * 1e6 / samples.len() as f64, bench.heard.scores.len())
    };
    (0..3).map(run).min_by(|a, b| a.0.total_cmp(&b.0)).unwrap()
}

pub fn payloads() {
    let models = [8, 128].map(|width| (width, data::trained(width)));
    println!("  µs a sample    8 channels  128 channels");
    for format in FORMATS {
        let costs = models.each_ref().map(|(width, model)| {
            let mut noise = Noise::new(2);
            let samples: Vec<Messages> = (0..400_000 / width)
                .map(|number| encode(format, number, &data::row(&mut noise, *width)))
                .collect();
            let topic = if format == "sparkplug" { "spBv1.0/#" } else { "plant/{device}/+" };
            time(model, &format!("topic = '{topic}'\nformat = '{format}'"), &samples).0
        });
        println!("  {format:12} {:12.2} {:13.2}", costs[0], costs[1]);
    }
}

pub fn waveforms() {
    for (continuous, length) in [(true, 2560), (false, 4096)] {
        let model = data::trained_on_waves(continuous);
        let mut noise = Noise::new(2);
        let blocks: Vec<(i64, Vec<i16>)> = (0..500)
            .map(|block| {
                (
                    START * 1000 + block * if continuous { 100 } else { 60_000 },
                    vibration::samples(&mut noise, 0..length, 0.0),
                )
            })
            .collect();
        let spellings: [(&str, &str, Spell); 3] = [
            ("binary", "format = 'binary'\nbinary = { timestamp = true }", vibration::block),
            ("base64", "binary = { field = 'wave' }", |ms, samples| {
                format!(
                    "{{\"ts\":{ms},\"wave\":\"{}\"}}",
                    BASE64_STANDARD.encode(&vibration::block(0, samples)[8..])
                )
                .into()
            }),
            ("JSON array", "", |ms, samples| {
                format!("{{\"ts\":{ms},\"wave\":{samples:?}}}").into()
            }),
        ];
        for (name, monitor, spell) in spellings {
            let samples: Vec<Messages> = blocks
                .iter()
                .map(|(ms, samples)| vec![("plant/d".into(), spell(*ms, samples))])
                .collect();
            let (cost, rows) =
                time(&model, &format!("topic = 'plant/{{device}}'\n{monitor}"), &samples);
            let kind = if continuous { "stream" } else { "snapshot" };
            println!(
                "  {kind} of {length} points as {name}: {cost:.0} µs a block, {:.1} µs a row",
                cost * 500.0 / rows as f64
            );
        }
    }
}

pub fn envelopes() {
    [25_600, 256_000].into_iter().for_each(envelope);
}

fn envelope(points: usize) {
    let (folder, mut noise) = (Folder::new(), Noise::new(1));
    let mut snapshot = || vibration::samples(&mut noise, 0..points, 0.0);
    for index in 0..400 {
        vibration::write_wav(&folder, &format!("waves/{index}.wav"), vibration::RATE, &snapshot());
    }
    let samples: Vec<Messages> = (0..300)
        .map(|it| vec![("plant/d".into(), vibration::block((START + it) * 1000, &snapshot()))])
        .collect();
    let [plain, full] = ["", "--rpm 1480 --bearing 9,7.94,39.04"].map(|options| {
        folder.ok(&format!("train waves --output model.json {options}"));
        let monitor = "topic = 'plant/{device}'\nformat = 'binary'\nbinary = { timestamp = true }";
        time(&folder, monitor, &samples).0
    });
    println!(
        "  a snapshot of {points} points: {plain:.0} µs plain, {full:.0} µs with orders and envelope, {:.1} times",
        full / plain
    );
}
