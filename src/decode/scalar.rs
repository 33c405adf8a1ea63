//! A single value written as text.

pub use super::digits::{finite, leading_number, number_of_length};

const TRUE: [&str; 6] = ["true", "on", "yes", "open", "running", "run"];
const FALSE: [&str; 6] = ["false", "off", "no", "closed", "stopped", "stop"];

/// The number that `text` stands for; NaN if it spells an infinite or undefined one.
pub fn number(text: &str) -> Option<f64> {
    let text = text.trim();
    let among = |words: [&str; 6]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
    match fast_float2::parse(text) {
        Ok(number) => Some(finite(number)),
        Err(_) if among(TRUE) => Some(1.0),
        Err(_) if among(FALSE) => Some(0.0),
        Err(_) => None,
    }
}

/// OPC's classic codes, which Ignition's and most historians' follow.
pub fn is_good_quality(code: f64) -> bool {
    (192.0..=219.0).contains(&code)
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, serde::Serialize, serde::Deserialize,
)]
#[serde(rename_all = "lowercase")]
pub enum Decimal {
    Point,
    Comma,
}
