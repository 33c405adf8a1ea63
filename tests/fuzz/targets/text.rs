//! The small parsers: times, numbers, topic patterns, run conditions and names.
#![no_main]

use offkilter::{
    decode::{scalar::leading_number, topic::Pattern},
    names::{escape, unescape},
    rows::operation::RunCondition,
    time::{Length, Time},
};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let _ = Time::parse(text, &jiff::tz::TimeZone::UTC).map(|time| time.to_string());
    let _ = (text.parse::<Length>().map(|length| length.to_string()), text.parse::<RunCondition>());
    if let Some((number, length)) =
        leading_number(text.as_bytes()).filter(|(number, _)| !number.is_nan())
    {
        assert_eq!(text[..length].parse(), Ok(number));
    }
    if let Ok(pattern) = text.parse::<Pattern>() {
        assert!(pattern.matches(&pattern.filter()));
    }
    assert_eq!(unescape(&escape(text)), text);
});
