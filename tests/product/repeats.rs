//! A message is read the same, whatever came before it.

use jiff::tz::TimeZone;
use offkilter::{
    decode::{Batch, Decoder, Format, Message, Source, Value},
    time::Time,
};

use crate::payloads::EXAMPLES;

/// What a quality, a time, a name or a value may turn into.
const LEAVES: [&str; 16] = [
    "0",
    "1",
    "19",
    "192",
    "-2.5",
    "2147483648",
    "1798880460000",
    "1e999",
    "true",
    "false",
    "null",
    "[1, 2]",
    "\"7\"",
    "\"Bad\"",
    "\"a\\\"b\"",
    "\"2027-01-02T09:01:00Z\"",
];

/// The JSON with about one leaf in five replaced.
fn varied(json: &serde_json::Value, random: &mut Option<fastrand::Rng>) -> String {
    match json {
        serde_json::Value::Object(members) => {
            let members =
                members.iter().map(|(key, it)| format!("{key:?}: {}", varied(it, random)));
            format!("{{{}}}", members.collect::<Vec<_>>().join(", "))
        }
        serde_json::Value::Array(items) => {
            format!("[{}]", Vec::from_iter(items.iter().map(|it| varied(it, random))).join(","))
        }
        leaf => match random.as_mut().and_then(|it| LEAVES.get(it.usize(..5 * LEAVES.len()))) {
            Some(other) => other.to_string(),
            None => leaf.to_string(),
        },
    }
}

fn second_of(format: Format, payloads: [&str; 2]) -> Result<Vec<String>, String> {
    let source = Source::new("plant/{device}".parse().unwrap(), format);
    let source =
        if format == Format::Json { source } else { Source::new("#".parse().unwrap(), format) };
    let (mut decoder, mut batch) = (Decoder::new(source, TimeZone::UTC), Batch::default());
    let mut decode = |topic, payload: &str, batch: &mut Batch| {
        let message = Message { topic, payload: payload.as_bytes(), retained: false };
        decoder.decode(message, Some(Time(1_798_880_500_000_000)), batch)
    };
    let _ = decode("plant/p", payloads[0], &mut batch);
    decode("plant/another", payloads[1], &mut batch)?;
    let shown = batch.readings.iter().map(|it| {
        let value = match it.value {
            Value::Number(number) => number.to_string(),
            Value::Text(text) => format!("{:?}", batch.text(text)),
            Value::Array(numbers) => format!("{:?}", batch.numbers(numbers)),
        };
        format!("{} {} {:?} {value}", batch.device_of(it), batch.text(it.channel), it.time)
    });
    Ok(shown.collect())
}

#[test]
fn a_message_like_the_one_before_is_read_as_if_it_were_not() {
    let examples = [
        (Format::Json, "thin-edge.json"),
        (Format::Json, "tasmota.json"),
        (Format::Json, "numbers-as-strings.json"),
        (Format::Kepware, "kepware.json"),
        (Format::Neuron, "neuron-values.json"),
        (Format::Telegraf, "telegraf-json.json"),
        (Format::Opcua, "opcua-pubsub.json"),
        (Format::Thingsboard, "thingsboard-gateway.json"),
    ];
    for (format, file) in examples {
        let json = serde_json::from_slice(&std::fs::read(format!("{EXAMPLES}/{file}")).unwrap());
        let (json, mut random) = (json.unwrap(), Some(fastrand::Rng::with_seed(1)));
        let plain = varied(&json, &mut None);
        for _ in 0..500 {
            let other = varied(&json, &mut random);
            for [first, second] in [[&plain, &other], [&other, &plain], [&other, &other]] {
                // With a space before it, the first is no stencil for the second.
                let unlike = second_of(format, [&format!(" {first}"), second]);
                assert_eq!(second_of(format, [first, second]), unlike, "{first}\n{second}");
            }
        }
    }
}

#[test]
fn an_array_with_a_word_in_it_does_not_break_up_the_next() {
    let read = second_of(Format::Json, [r#"{"wave":[1,"NaN",3]}"#, r#"{"wave":[1,2,3]}"#]);
    assert_eq!(read.unwrap(), ["another wave None [1.0, 2.0, 3.0]"]);
}
