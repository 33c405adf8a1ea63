//! What each feature costs: `MOSQUITTO=/usr/sbin/mosquitto cargo bench [-- CASE...]`.
//!
//! `soak` runs only when it is named.

mod data;
mod files;
mod formats;
mod live;
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/product/rig/mod.rs"]
mod rig;
mod upkeep;

fn main() {
    let cases: [(&str, fn()); 14] = [
        ("formats", formats::payloads),
        ("waveforms", formats::waveforms),
        ("envelopes", formats::envelopes),
        ("files", files::run),
        ("fleet", live::fleet),
        ("tls", live::tls),
        ("streams", live::streams),
        ("strokes", live::strokes),
        ("latency", live::latency),
        ("overload", live::overload),
        ("archive", upkeep::archive),
        ("learning", upkeep::learning),
        ("pages", upkeep::pages),
        ("soak", live::soak),
    ];
    let named: Vec<String> =
        std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    for (name, case) in cases {
        if named.iter().any(|word| word == name) || (named.is_empty() && name != "soak") {
            println!("\n{name}");
            case();
        }
    }
}
