//! How the messages on one topic pattern are to be read.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{
    binary::Binary,
    mapping::{OneOrMore, Rule},
    scalar::Decimal,
    topic::{Pattern, SPARKPLUG},
};
use crate::time::spelling::DateOrder;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    #[default]
    Json,
    Value,
    Binary,
    Kepware,
    Neuron,
    Telegraf,
    Influx,
    Opcua,
    Senml,
    Thingsboard,
    Sparkplug,
}

/// Says that a source's arrays are waveforms, and how they were sampled.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Sampling {
    pub sample_rate: Option<f64>,
    /// The channel in which each message states its sample rate.
    pub rate_field: Option<String>,
    /// Each block carries on where the last one ended.
    pub continuous: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Source {
    pub topic: Pattern,
    #[serde(default)]
    pub format: Format,
    /// Replaces the format's own rules.
    #[serde(default)]
    pub mapping: OneOrMore<Rule>,
    pub binary: Option<Binary>,
    pub waveform: Option<Sampling>,
    /// The name of the one device on this topic.
    pub device: Option<String>,
    /// Splits a name such as `Line.Pump.temp` into device and channel, at the last of these.
    pub split: Option<String>,
    #[serde(default)]
    pub rename: BTreeMap<String, String>,
    /// For times that have no zone.
    pub timezone: Option<String>,
    /// For dates such as 01/02/2027, and for numbers in text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub date_order: Option<DateOrder>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decimal: Option<Decimal>,
}

impl Source {
    /// A retained message is never a sample, but on a topic of one tag it gives the value to hold.
    pub fn heeds(&self, is_retained: bool) -> bool {
        !is_retained || self.topic.names_channel() || self.format == Format::Value
    }

    pub fn new(topic: Pattern, format: Format) -> Self {
        Self {
            topic,
            format,
            mapping: OneOrMore::default(),
            binary: None,
            waveform: None,
            device: None,
            split: None,
            rename: BTreeMap::new(),
            timezone: None,
            date_order: None,
            decimal: None,
        }
    }

    /// What to subscribe to.
    pub fn filter(&self) -> String {
        let filter = self.topic.filter();
        if self.format != Format::Sparkplug {
            return filter;
        }
        // A device cannot be read without its node's births, deaths and sequence numbers.
        let level = |index: usize| {
            filter.split('/').nth(index).filter(|level| *level != "#").unwrap_or("+")
        };
        format!("{}/{}/+/{}/#", SPARKPLUG, level(1), level(3))
    }

    pub fn validate(&self) -> Result<(), String> {
        let mapped = !matches!(
            self.format,
            Format::Value | Format::Binary | Format::Senml | Format::Sparkplug
        );
        if !mapped && !self.mapping.0.is_empty() {
            return Err("this format takes no `mapping`".into());
        }
        let mut levels = self.topic.as_str().split('/');
        if self.format == Format::Sparkplug
            && !(matches!(levels.next(), Some(SPARKPLUG | "#"))
                && matches!(levels.nth(1), None | Some("+" | "#")))
        {
            return Err(
                "a Sparkplug topic is spBv1.0/GROUP/# or spBv1.0/GROUP/+/NODE/{device}".into()
            );
        }
        if self.device.is_some() && self.topic.names_device() {
            return Err("the topic already names the device; remove `device` or {device}".into());
        }
        if let Some(binary) = &self.binary {
            if binary.field.0.is_empty() == (self.format != Format::Binary) {
                return Err(
                    "`binary` needs either format = \"binary\" or a `field` that holds the text"
                        .into(),
                );
            }
            if binary.scale.0.len() > 1 && binary.scale.0.len() != binary.axes.len() {
                return Err("`scale` is one number, or one for each of `axes`".into());
            }
        }
        match self.waveform.as_ref().map(|sampling| (sampling.sample_rate, &sampling.rate_field)) {
            Some((None, None)) => Err("`waveform` needs `sample_rate` or `rate_field`".into()),
            Some((Some(rate), _)) if !(1.0..=1e8).contains(&rate) => {
                Err("`sample_rate` is in Hz, from 1".into())
            }
            _ => Ok(()),
        }
    }
}
