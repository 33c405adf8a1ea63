//! Readings that stand for a failed sensor.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::decode::scalar;

/// Such as `-9999` for every channel, or `temp=850` for one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Written", into = "String")]
pub struct ErrorCode {
    pub channel: Option<String>,
    pub value: f64,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "an error code: a number, or text such as \"temp=850\"")]
enum Written {
    Number(f64),
    Text(String),
}

impl FromStr for ErrorCode {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (channel, value) = text.rsplit_once('=').unzip();
        let value = scalar::number(value.unwrap_or(text)).filter(|value| value.is_finite());
        let value = value.ok_or("an error code is a number, or a channel, = and a number")?;
        Ok(Self { channel: channel.map(|name| name.trim().into()), value })
    }
}

impl TryFrom<Written> for ErrorCode {
    type Error = String;

    fn try_from(written: Written) -> Result<Self, String> {
        match written {
            Written::Number(value) => Ok(Self { channel: None, value }),
            Written::Text(text) => text.parse(),
        }
    }
}

impl fmt::Display for ErrorCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.channel.iter().try_for_each(|channel| write!(f, "{channel}="))?;
        write!(f, "{}", self.value)
    }
}

impl From<ErrorCode> for String {
    fn from(code: ErrorCode) -> Self {
        code.to_string()
    }
}

/// Error codes by their place in a row. They are compared in single precision, in which many
/// devices send them.
#[derive(Default)]
pub struct Mask(Vec<(usize, f32)>);

impl Mask {
    /// For rows of so many channels, given a way to find a channel.
    pub fn new<'a>(
        codes: impl IntoIterator<Item = &'a ErrorCode>,
        width: usize,
        find: impl Fn(&str) -> Result<usize, String>,
    ) -> Result<Self, String> {
        let mut places = Vec::new();
        for code in codes {
            let named = code.channel.as_deref().map(&find).transpose()?;
            places
                .extend(named.map_or(0..width, |at| at..at + 1).map(|at| (at, code.value as f32)));
        }
        Ok(Self(places))
    }

    pub fn finds_any(&self, row: &[f64]) -> bool {
        self.0.iter().any(|&(at, code)| row[at] as f32 == code)
    }

    /// Makes each code a missing value, and gives how many there were.
    pub fn apply(&self, row: &mut [f64]) -> usize {
        let mut found = 0;
        for &(at, code) in &self.0 {
            if row[at] as f32 == code {
                (row[at], found) = (f64::NAN, found + 1);
            }
        }
        found
    }
}
