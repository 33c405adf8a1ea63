//! Instants and lengths of time, in microseconds. Nothing here reads a clock.

pub mod spelling;

use std::{fmt, ops, str::FromStr};

use jiff::{SpanRelativeTo, Timestamp, tz::TimeZone};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::names::{excerpt, figure};

pub type Micros = i64;

pub const SECOND: Micros = 1_000_000;
pub const MINUTE: Micros = 60 * SECOND;
pub const HOUR: Micros = 60 * MINUTE;
pub const DAY: Micros = 24 * HOUR;

/// An instant, counted from 1970-01-01T00:00:00Z.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(pub Micros);

/// The gateway's two clocks: `wall` labels things, `steady` measures waiting.
#[derive(Clone, Copy, Debug, Default)]
pub struct Now {
    pub wall: Time,
    pub steady: Micros,
}

impl Now {
    /// Virtual time, in which both clocks show `time`.
    pub fn at(time: Time) -> Self {
        Self { wall: time, steady: time.0 }
    }
}

impl Time {
    /// Reads seconds, milliseconds, microseconds or nanoseconds, told apart by their size.
    pub fn from_epoch(count: f64) -> Option<Self> {
        let micros = match count {
            ..1e11 => count * 1e6,
            ..1e14 => count * 1e3,
            ..1e17 => count,
            _ => count / 1e3,
        };
        (0.0..1e17).contains(&micros).then_some(Self((micros + 0.5) as Micros))
    }

    /// Reads one time on its own: an epoch count, or a date whose day and month are plain.
    pub fn parse(text: &str, zone: &TimeZone) -> Result<Self, String> {
        let unknown = || format!("the time {} is not understood", excerpt(text));
        match spelling::Stamp::parse(text) {
            Some(stamp) => stamp.alone(zone).map_err(|why| format!("{}: {why}", unknown())),
            None => text.trim().parse().ok().and_then(Self::from_epoch).ok_or_else(unknown),
        }
    }

    /// Clocks that have lost their time start again from 1970, 1980, 1990 or 2000.
    pub fn if_set(self) -> Option<Self> {
        const YEAR_2001: Micros = 978_307_200 * SECOND;
        (self.0 >= YEAR_2001).then_some(self)
    }

    pub fn millis(self) -> i64 {
        self.0.div_euclid(1000)
    }
}

impl ops::Add<Micros> for Time {
    type Output = Self;
    fn add(self, length: Micros) -> Self {
        Self(self.0.saturating_add(length))
    }
}

impl ops::Sub for Time {
    type Output = Micros;
    fn sub(self, earlier: Self) -> Micros {
        self.0.saturating_sub(earlier.0)
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Timestamp::from_microsecond(self.0).unwrap_or(Timestamp::MAX).fmt(f)
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let stamp: Timestamp =
            String::deserialize(deserializer)?.parse().map_err(de::Error::custom)?;
        Ok(Self(stamp.as_microsecond()))
    }
}

/// A length of time as people write it: "30s", "1h 30m", "7d".
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Length(pub Micros);

impl FromStr for Length {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.parse::<jiff::Span>()
            .and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()))
            .ok()
            .and_then(|length| Micros::try_from(length.as_micros()).ok())
            .filter(|length| (0..=36_500 * DAY).contains(length))
            .map(Self)
            .ok_or_else(|| {
                format!("{} is not a length of time such as 30s, 5m or 7d", excerpt(text))
            })
    }
}

/// Rounded, for sentences.
impl fmt::Display for Length {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let units = [(DAY, "days"), (HOUR, "h"), (MINUTE, "min")];
        let small = if (1..SECOND).contains(&self.0) { (1000, "ms") } else { (SECOND, "s") };
        let (size, unit) = units.into_iter().find(|(size, _)| self.0 >= 2 * size).unwrap_or(small);
        f.pad(&format!("{} {unit}", figure(self.0 as f64 / size as f64, 3)))
    }
}

impl Serialize for Length {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{:#}", jiff::SignedDuration::from_micros(self.0)))
    }
}

impl<'de> Deserialize<'de> for Length {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer).map_err(|_| {
            de::Error::custom("a length of time is text with a unit, such as \"30s\"")
        })?;
        text.parse().map_err(de::Error::custom)
    }
}

pub fn time_zone(name: &str) -> Result<jiff::tz::TimeZone, String> {
    let parser = jiff::fmt::temporal::DateTimeParser::new();
    parser
        .parse_time_zone(name)
        .map_err(|_| format!("`{name}` is not a time zone such as Europe/Berlin, UTC or +01:00"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_unit_of_an_epoch_follows_from_its_size() {
        for scale in [1.0, 1e3, 1e6, 1e9] {
            let time = Time::from_epoch(1_798_880_400.5 * scale).unwrap();
            assert_eq!(time.to_string(), "2027-01-02T09:00:00.5Z");
        }
        assert_eq!([-1.0, f64::NAN, 1e30].map(Time::from_epoch), [None; 3]);
    }

    #[test]
    fn lengths_survive_being_stored() {
        for text in ["0s", "3906us", "90s", "7d"] {
            let length: Length = text.parse().unwrap();
            let stored = serde_json::to_string(&length).unwrap();
            assert_eq!(serde_json::from_str::<Length>(&stored).unwrap(), length);
        }
        assert!("30".parse::<Length>().is_err() && "-1s".parse::<Length>().is_err());
    }
}
