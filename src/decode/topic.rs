//! Topic patterns: MQTT filters in which `{device}` and `{channel}` name a level.

use serde::{Deserialize, Serialize};

use crate::names::is_same;

/// The first level of every Sparkplug B topic.
pub const SPARKPLUG: &str = "spBv1.0";

#[derive(Clone, Debug, PartialEq)]
enum Level {
    Literal(String),
    Any,
    Rest,
    Device,
    Channel,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Pattern {
    text: String,
    levels: Vec<Level>,
}

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if text.starts_with("$share/") {
            return Err(
                "a shared subscription deals one device's samples out in turn, which corrupts \
                        the lag window; divide devices between instances by topic instead"
                    .into(),
            );
        }
        if text.is_empty() || text.len() > 1024 || text.contains(char::is_control) {
            return Err("a topic has 1 to 1024 bytes and no control characters".into());
        }
        let last = text.split('/').count() - 1;
        let levels = text.split('/').enumerate().map(|(index, level)| match level {
            "+" => Ok(Level::Any),
            "#" if index == last => Ok(Level::Rest),
            "{device}" => Ok(Level::Device),
            "{channel}" => Ok(Level::Channel),
            _ if level.contains(['+', '#', '{', '}']) => Err(format!(
                "`{level}` cannot be a topic level: +, {{device}} and {{channel}} each fill a whole \
                 level, and # comes last"
            )),
            _ => Ok(Level::Literal(level.into())),
        });
        Ok(Self { levels: levels.collect::<Result<_, _>>()?, text })
    }
}

impl From<Pattern> for String {
    fn from(pattern: Pattern) -> Self {
        pattern.text
    }
}

impl std::str::FromStr for Pattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.to_string().try_into()
    }
}

impl Pattern {
    pub fn as_str(&self) -> &str {
        &self.text
    }

    pub fn filter(&self) -> String {
        self.text.replace("{device}", "+").replace("{channel}", "+")
    }

    pub fn names_device(&self) -> bool {
        self.levels.contains(&Level::Device)
    }

    pub fn names_channel(&self) -> bool {
        self.levels.contains(&Level::Channel)
    }

    pub fn matches(&self, topic: &str) -> bool {
        // Bytes, because this runs for every message and `split` costs three times as much.
        let mut rest = Some(topic.as_bytes());
        for level in &self.levels {
            let text = match (level, rest) {
                (Level::Rest, _) => return true,
                (_, None) => return false,
                (_, Some(text)) => text,
            };
            let end = match level {
                Level::Literal(literal) => literal.len().min(text.len()),
                _ => level_length(text),
            };
            if let Level::Literal(literal) = level
                && !(is_same(literal.as_bytes(), &text[..end])
                    && text.get(end).is_none_or(|it| *it == b'/'))
            {
                return false;
            }
            rest = text.get(end + 1..);
        }
        rest.is_none()
    }

    /// Appends the levels of `topic` that stand under `{device}`, joined by slashes.
    pub fn device(&self, topic: &str, into: &mut String) {
        self.capture(&Level::Device, topic, into);
    }

    pub fn channel(&self, topic: &str, into: &mut String) {
        self.capture(&Level::Channel, topic, into);
    }

    fn capture(&self, wanted: &Level, topic: &str, into: &mut String) {
        let start = into.len();
        let (mut rest, last) = (topic, self.levels.iter().rposition(|level| level == wanted));
        for level in &self.levels[..last.map_or(0, |last| last + 1)] {
            let end = level_length(rest.as_bytes());
            if level == wanted {
                into.push_str(if into.len() > start { "/" } else { "" });
                into.push_str(&rest[..end]);
            }
            let Some(next) = rest.get(end + 1..) else { return };
            rest = next;
        }
    }
}

#[inline(always)]
fn level_length(topic: &[u8]) -> usize {
    topic.iter().position(|&byte| byte == b'/').unwrap_or(topic.len())
}

/// The filters without those that another covers, as brokers deliver once for each match.
pub fn without_overlap(mut filters: Vec<String>) -> Vec<String> {
    filters.sort();
    filters.dedup();
    let covers = |wide: &str, narrow: &str| {
        wide != narrow
            && (wide.ends_with('#') || !narrow.ends_with('#'))
            && wide.starts_with('$') == narrow.starts_with('$')
            && wide.parse().is_ok_and(|wide: Pattern| wide.matches(narrow))
            && (!narrow.ends_with('#') || wide.split('/').count() <= narrow.split('/').count())
    };
    filters
        .iter()
        .filter(|narrow| !filters.iter().any(|wide| covers(wide, narrow)))
        .cloned()
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_match_as_mqtt_filters_do() {
        let pattern: Pattern = "te/device/{device}///m/#".parse().unwrap();
        assert!(
            pattern.matches("te/device/p7///m/vibration") && pattern.matches("te/device/p7///m")
        );
        assert!(!pattern.matches("te/device/p7/m/vibration"));
        assert!(!pattern.matches("te/devices/p7///m") && !pattern.matches("te/dev"));
        let pattern: Pattern = "{device}/{device}/+".parse().unwrap();
        assert!(!pattern.matches("a/b") && !pattern.matches("a/b/c/d"));
        let mut device = String::new();
        pattern.device("line1/pump7/x", &mut device);
        assert_eq!(device, "line1/pump7");
    }

    #[test]
    fn unsound_patterns_are_refused() {
        for text in ["$share/group/plant/#", "a/#/b", "pump{device}", "{machine}", ""] {
            assert!(text.parse::<Pattern>().is_err(), "{text}");
        }
    }

    #[test]
    fn covered_filters_are_not_subscribed_twice() {
        let filters = ["a/+/c", "a/b/c", "a/b/c", "b/#", "b/+", "b/+/#", "c/+"].map(String::from);
        assert_eq!(without_overlap(filters.to_vec()), ["a/+/c", "b/#", "c/+"]);
    }
}
