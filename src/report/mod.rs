//! What people read: summaries for the terminal, and pages that work offline.

pub mod assets;
mod backtest;
mod backtest_page;
mod comparison;
mod overview;
mod training;

pub use backtest::backtest_text;
pub use backtest_page::backtest_page;
pub use comparison::Comparison;
pub use overview::Overview;
pub use training::{loadings_csv, training_page};

use jiff::{Timestamp, tz::TimeZone};

use crate::time::Time;

/// A time on the user's own clock, to the second.
pub fn local(time: Time, zone: &TimeZone) -> String {
    let stamp = Timestamp::from_microsecond(time.0).unwrap_or(Timestamp::MAX);
    zone.to_datetime(stamp).strftime("%Y-%m-%d %H:%M:%S").to_string()
}

/// As a browser knows it. One that has no name there is shown as UTC, and says so.
fn zone_id(zone: &TimeZone) -> String {
    let offset = zone.to_fixed_offset().ok().map(|it| it.seconds() / 60).filter(|it| *it != 0);
    let spelled = |minutes: i32| {
        format!(
            "{}{:02}:{:02}",
            if minutes < 0 { '-' } else { '+' },
            minutes.abs() / 60,
            minutes.abs() % 60
        )
    };
    zone.iana_name().map(String::from).or(offset.map(spelled)).unwrap_or("UTC".into())
}

fn zone_name(zone: &TimeZone) -> String {
    zone.iana_name().map_or_else(
        || zone.to_fixed_offset().map_or("local time".into(), |offset| format!("UTC{offset}")),
        String::from,
    )
}

/// JSON that cannot end the script element it stands in.
fn embedded(data: &impl serde::Serialize) -> askama::Result<String> {
    Ok(serde_json::to_string(data).map_err(askama::Error::custom)?.replace('<', "\\u003c"))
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
