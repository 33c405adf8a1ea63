//! No input makes a reader panic, and what is over a limit is refused by name.

use jiff::tz::TimeZone;
use offkilter::{
    decode::{Batch, Decoder, Format, Message, Source, Value},
    history::{self, Options},
    limits,
    time::Time,
};
use proptest::{prelude::*, test_runner::RngSeed};

use crate::{payloads::EXAMPLES, rig::assert_has};

fn examples(folder: &str) -> Vec<Vec<u8>> {
    let mut paths: Vec<_> =
        std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths.iter().filter_map(|path| std::fs::read(path).ok()).collect()
}

/// An example with a few bytes replaced, inserted or cut away.
fn damaged(examples: Vec<Vec<u8>>) -> impl Strategy<Value = Vec<u8>> {
    let byte = prop_oneof![any::<u8>(), prop::sample::select(b"\"\\{}[],:;.-eE09 \n=/".to_vec())];
    (
        prop::sample::select(examples),
        prop::collection::vec((any::<prop::sample::Index>(), byte, 0..7_u8), 0..6),
    )
        .prop_map(|(mut bytes, edits)| {
            for (place, byte, how) in edits {
                let at = place.index(bytes.len() + 1);
                match how {
                    0 => bytes.truncate(at),
                    1..=3 if at < bytes.len() => bytes[at] = byte,
                    _ => bytes.insert(at, byte),
                }
            }
            bytes
        })
}

fn decode(format: Format, payload: &[u8]) -> Result<Batch, String> {
    let (mut decoder, mut batch) =
        (Decoder::new(Source::new("#".parse().unwrap(), format), TimeZone::UTC), Batch::default());
    decoder
        .decode(
            Message { topic: "spBv1.0/g/DBIRTH/n/d", payload, retained: false },
            Some(Time(0)),
            &mut batch,
        )
        .map(|()| batch)
}

fn json_value() -> impl Strategy<Value = serde_json::Value> {
    let leaf = prop_oneof![
        prop::num::f64::NORMAL.prop_map(Into::into),
        any::<i32>().prop_map(Into::into),
        any::<Option<bool>>().prop_map(Into::into),
        "[xyz\"\\\\é\n]{1,6}".prop_map(Into::into)
    ];
    leaf.prop_recursive(3, 20, 4, |inner| {
        let members = prop::collection::btree_map("[a-cé\"]{1,12}", inner.clone(), 1..4);
        // A list that begins with an object is never taken for a waveform.
        let items = prop::collection::vec(inner, 0..3);
        prop_oneof![
            members.prop_map(|members| members.into_iter().collect()),
            items.prop_map(|items| [vec![serde_json::json!({"a": 1})], items].concat().into()),
            prop::collection::vec(any::<i16>(), 1..5).prop_map(Into::into),
        ]
    })
}

fn leaves(name: String, value: &serde_json::Value) -> Vec<(String, serde_json::Value)> {
    use serde_json::Value::{Array, Bool, Object};
    let within = |key: String, value| leaves(format!("{name}.{key}"), value);
    match value {
        Object(members) => members.iter().flat_map(|(key, it)| within(key.clone(), it)).collect(),
        Array(items) => {
            (0..).zip(items).flat_map(|(at, it): (u8, _)| within(at.to_string(), it)).collect()
        }
        Bool(holds) => vec![(name, f64::from(*holds).into())],
        _ => vec![(name, value.as_f64().map_or(value.clone(), Into::into))],
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2), failure_persistence: None, cases: 1500, ..ProptestConfig::default() })]

    #[test]
    fn no_decoder_panics_or_yields_an_infinite_number(payload in damaged(examples(EXAMPLES))) {
        for format in <Format as clap::ValueEnum>::value_variants() {
            for reading in decode(*format, &payload).iter().flat_map(|batch| &batch.readings) {
                prop_assert!(!matches!(reading.value, Value::Number(number) if number.is_infinite()));
            }
        }
    }

    #[test]
    fn the_csv_reader_gives_whole_rows_in_order_or_an_error(text in damaged(examples(&format!("{EXAMPLES}/csv")))) {
        for series in history::load_csv(&text, &Options::default()).into_iter().flat_map(|history| history.series) {
            prop_assert!(series.times.is_sorted() && series.values.len() == series.times.len() * series.channels.len());
        }
    }

    #[test]
    fn our_json_parser_agrees_with_serde(value in json_value(), pretty: bool) {
        let document = serde_json::json!({"r": value});
        let batch = decode(Format::Json, if pretty { format!("{document:#}") } else { document.to_string() }.as_bytes()).unwrap();
        let read = batch.readings.iter().flat_map(|reading| leaves(batch.text(reading.channel).into(), &match reading.value {
            Value::Number(number) => number.into(),
            Value::Text(text) => batch.text(text).into(),
            Value::Array(numbers) => batch.numbers(numbers).into(),
        }));
        prop_assert_eq!(read.collect::<Vec<_>>(), leaves("r".into(), &document["r"]));
    }
}

#[test]
fn payloads_over_a_limit_are_refused_by_name() {
    let refusal = |payload: String| decode(Format::Json, payload.as_bytes()).err().unwrap();
    assert_has(&refusal("7".repeat(limits::PAYLOAD_BYTES + 1)), "larger than 16 MiB");
    assert_has(
        &decode(Format::Sparkplug, &b"\x12\0".repeat(1_000_000)).err().unwrap(),
        "more than 200000 values",
    );
    assert_has(&refusal("[".repeat(100_000)), "deeper than 32");
    assert_has(
        &refusal(format!("[{}{{}}]", "{},".repeat(limits::MESSAGE_VALUES))),
        "more than 200000 values",
    );
    assert_has(&refusal(format!("{{\"{}\": {{\"a\": 1}}}}", "k".repeat(300))), "longer than 256");
    assert_has(&refusal(r#"{"time": 1e30, "a": 1}"#.into()), "cannot be true");
}
