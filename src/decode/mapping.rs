//! The declarative mapping: where a JSON payload keeps its records, and each record its fields.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// One value or a list of them, as a configuration may give either.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(transparent)]
pub struct OneOrMore<T>(pub Vec<T>);

impl<T> OneOrMore<T> {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl<T> Default for OneOrMore<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for OneOrMore<T> {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        use serde::de::{self, IntoDeserializer, value};

        // An untagged enum would do, but it hides the line and the key that were wrong.
        struct Visitor<T>(std::marker::PhantomData<T>);

        impl<'de, T: Deserialize<'de>> de::Visitor<'de> for Visitor<T> {
            type Value = Vec<T>;

            fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str("one value or a list")
            }
            fn visit_seq<A: de::SeqAccess<'de>>(self, list: A) -> Result<Vec<T>, A::Error> {
                Vec::deserialize(value::SeqAccessDeserializer::new(list))
            }
            fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<Vec<T>, A::Error> {
                Ok(vec![T::deserialize(value::MapAccessDeserializer::new(map))?])
            }
            fn visit_str<E: de::Error>(self, text: &str) -> Result<Vec<T>, E> {
                Ok(vec![T::deserialize(text.into_deserializer())?])
            }
            fn visit_f64<E: de::Error>(self, number: f64) -> Result<Vec<T>, E> {
                Ok(vec![T::deserialize(number.into_deserializer())?])
            }
            fn visit_i64<E: de::Error>(self, number: i64) -> Result<Vec<T>, E> {
                self.visit_f64(number as f64)
            }
        }

        deserializer.deserialize_any(Visitor(std::marker::PhantomData)).map(Self)
    }
}

/// Keys joined by dots. "." is the record itself, `\.` a dot inside a key.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub struct Path(pub Vec<String>);

impl Path {
    /// Whether it stands for the key that `*` last matched.
    pub fn is_key(&self) -> bool {
        self.0 == ["$key"]
    }
}

impl From<String> for Path {
    fn from(text: String) -> Self {
        let protected = text.replace("\\.", "\0");
        Self(
            protected
                .split('.')
                .filter(|key| !key.is_empty())
                .map(|key| key.replace('\0', "."))
                .collect(),
        )
    }
}

impl From<Path> for String {
    fn from(path: Path) -> Self {
        path.0.iter().map(|key| key.replace('.', "\\.")).collect::<Vec<_>>().join(".")
    }
}

/// Alternatives, of which the first that exists counts.
pub type Paths = OneOrMore<Path>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "a number, a word, true or false, or a range such as [192, 219]")]
pub enum Test {
    Flag(bool),
    Code(f64),
    Range([f64; 2]),
    Word(String),
}

impl Test {
    pub(super) fn passes_number(&self, number: f64) -> bool {
        match *self {
            Self::Flag(flag) => number == f64::from(u8::from(flag)),
            Self::Code(code) => number == code,
            Self::Range([low, high]) => (low..=high).contains(&number),
            Self::Word(_) => false,
        }
    }

    /// A word may have `*` at either end.
    pub(super) fn passes_text(&self, text: &str) -> bool {
        let Self::Word(word) = self else { return false };
        match (word.strip_prefix('*'), word.strip_suffix('*')) {
            (Some(_), Some(_)) => text.contains(word.trim_matches('*')),
            (Some(end), None) => text.ends_with(end),
            (None, Some(start)) => text.starts_with(start),
            (None, None) => text.eq_ignore_ascii_case(word),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Rule {
    /// Where the records are. Lists are stepped through, `*` steps through an object's members,
    /// and `[]` insists on a list.
    pub each: Paths,
    pub name: Paths,
    /// One value, or an object whose members are channels.
    pub value: Paths,
    /// The name for a member that is just called `value`.
    pub value_name: Paths,
    // These three are looked for in the record, then in what encloses it.
    pub device: Paths,
    pub time: Paths,
    pub quality: Paths,
    pub good: Vec<Test>,
    /// What the device's name is unique within. It is looked for like `device`, and goes before it.
    #[serde(skip_serializing_if = "Paths::is_empty")]
    pub scope: Paths,
    /// A record is of bad quality if one of these paths in it passes one of its tests.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub bad: BTreeMap<Path, Vec<Test>>,
    /// Members that are neither readings nor part of a name: always, or if they pass one of their tests.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub skip: BTreeMap<String, Vec<Test>>,
    /// It applies only if the rules before it have found nothing.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub otherwise: bool,
}

impl Default for Rule {
    fn default() -> Self {
        let paths =
            |texts: &[&str]| OneOrMore(texts.iter().map(|text| text.to_string().into()).collect());
        Self {
            each: paths(&["."]),
            name: paths(&[]),
            value: paths(&["."]),
            value_name: paths(&[]),
            device: paths(&[]),
            time: paths(&["time", "timestamp", "ts"]),
            quality: paths(&[]),
            good: Vec::new(),
            scope: paths(&[]),
            bad: BTreeMap::new(),
            skip: BTreeMap::new(),
            otherwise: false,
        }
    }
}

/// The rules of a vendor format.
pub fn preset(name: &str) -> Vec<Rule> {
    let mut presets: BTreeMap<String, Vec<Rule>> =
        toml::from_str(include_str!("presets.toml")).expect("the presets are tested");
    presets.remove(name).expect("every mapped format has a preset")
}
