//! Every payload format. Sparkplug reads the bytes as a birth, and then as data.
#![no_main]

use std::sync::{LazyLock, Mutex};

use offkilter::decode::{Batch, Decoder, Format, Message, Source, Value};

static DECODERS: LazyLock<Mutex<Vec<Decoder>>> = LazyLock::new(|| {
    let formats = <Format as clap::ValueEnum>::value_variants().iter();
    let decoder = |format: &Format| {
        Decoder::new(Source::new("#".parse().unwrap(), *format), jiff::tz::TimeZone::UTC)
    };
    Mutex::new(formats.map(decoder).collect())
});

libfuzzer_sys::fuzz_target!(|payload: &[u8]| {
    let mut batch = Batch::default();
    for decoder in DECODERS.lock().unwrap().iter_mut() {
        for topic in ["spBv1.0/g/NBIRTH/n", "spBv1.0/g/DDATA/n/d"] {
            let _ = decoder.decode(
                Message { topic, payload, retained: false },
                Some(Default::default()),
                &mut batch,
            );
            for reading in &batch.readings {
                // These panic if a span is out of bounds, or cuts a character.
                let _ = (batch.device_of(reading), batch.text(reading.channel));
                assert!(!matches!(reading.value, Value::Number(number) if number.is_infinite()));
            }
        }
    }
});
