//! What people read: summaries for the terminal, and pages that work offline.

pub mod assets;
mod backtest;
mod overview;
mod training;

pub use backtest::{backtest_page, backtest_text, comparison_text};
pub use overview::Overview;
pub use training::{loadings_csv, training_page};

use jiff::{Timestamp, tz::TimeZone};

use crate::time::Time;

/// A time on the user's own clock, to the second.
pub fn local(time: Time, zone: &TimeZone) -> String {
    let stamp = Timestamp::from_microsecond(time.0).unwrap_or(Timestamp::MAX);
    zone.to_datetime(stamp).strftime("%Y-%m-%d %H:%M:%S").to_string()
}

/// Seconds that a chart, which draws in UTC, will show as the user's own clock.
fn chart_time(time: Time, zone: &TimeZone) -> f64 {
    let stamp = Timestamp::from_microsecond(time.0).unwrap_or(Timestamp::MAX);
    time.0 as f64 / 1e6 + f64::from(zone.to_offset(stamp).seconds())
}

fn zone_name(zone: &TimeZone) -> String {
    zone.iana_name().map_or_else(
        || zone.to_fixed_offset().map_or("local time".into(), |offset| format!("UTC{offset}")),
        String::from,
    )
}

/// JSON that cannot end the script element it stands in.
fn embedded(data: &serde_json::Value) -> String {
    data.to_string().replace('<', "\\u003c")
}

/// Four digits are all that a chart can show, and a third of the bytes.
fn rounded(value: f32) -> Option<f64> {
    let scale = 10_f64.powi(3 - f64::from(value).abs().max(1e-6).log10().floor() as i32);
    value.is_finite().then(|| (f64::from(value) * scale).round() / scale)
}

fn percent(share: f64) -> String {
    format!("{}%", crate::names::figure(100.0 * share, if share > 0.1 { 3 } else { 2 }))
}

/// For a rule that warns so often in an hour.
pub fn press_words(rate: f64) -> String {
    let (rate, span) = if rate < 1.0 { (24.0 * rate, "a day") } else { (rate, "an hour") };
    format!(
        "with trend = \"press\", expect about {} warnings {span} from the healthy machine",
        crate::names::figure(rate, 2)
    )
}
