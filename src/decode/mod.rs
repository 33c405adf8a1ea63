//! From MQTT messages to readings.

mod batch;
pub mod binary;
mod digits;
mod extract;
mod influx;
mod json;
pub mod mapping;
mod namesakes;
pub mod scalar;
mod senml;
mod source;
pub mod sparkplug;
pub(crate) mod spelled;
mod stencil;
mod times;
pub mod topic;
mod tree;

use jiff::tz::TimeZone;

pub use batch::{Batch, Notice, Reading, Span, Value};
pub use source::{Format, Sampling, Source};

use crate::{
    limits,
    names::excerpt,
    time::{Time, spelling::Calendar},
};

/// The name of a waveform that has no other.
pub const WAVE: &str = "wave";

#[derive(Clone, Copy, Debug)]
pub struct Message<'a> {
    pub topic: &'a str,
    pub payload: &'a [u8],
    pub retained: bool,
}

#[derive(Debug)]
pub struct Decoder {
    source: Source,
    zone: TimeZone,
    rules: Vec<mapping::Rule>,
    tree: tree::Tree,
    stencil: stencil::Stencil,
    sparkplug: sparkplug::Session,
    namesakes: namesakes::Namesakes,
}

impl Decoder {
    pub fn new(source: Source, zone: TimeZone) -> Self {
        let rules = match source.format {
            _ if !source.mapping.0.is_empty() => source.mapping.0.clone(),
            Format::Kepware => mapping::preset("kepware"),
            Format::Neuron => mapping::preset("neuron"),
            Format::Telegraf | Format::Influx => mapping::preset("telegraf"),
            Format::Opcua => mapping::preset("opcua"),
            Format::Thingsboard => mapping::preset("thingsboard"),
            _ => vec![mapping::Rule::default()],
        };
        Self {
            source,
            zone,
            rules,
            tree: tree::Tree::default(),
            stencil: stencil::Stencil::default(),
            sparkplug: sparkplug::Session::default(),
            namesakes: namesakes::Namesakes::default(),
        }
    }

    pub fn source(&self) -> &Source {
        &self.source
    }

    /// Takes over what `old` has learned from Sparkplug births. With `wants_values` it also asks for new
    /// ones, as only a birth repeats the values that never change.
    pub fn inherit(&mut self, old: Self, wants_values: bool) {
        (self.sparkplug, self.namesakes) = (old.sparkplug, old.namesakes);
        if wants_values {
            self.sparkplug.want_births();
        }
    }

    /// Any number of messages may have been missed.
    pub fn note_absence(&mut self) {
        self.sparkplug.note_absence();
    }

    pub fn matches(&self, topic: &str) -> bool {
        match self.source.format {
            Format::Sparkplug => sparkplug::Address::parse(topic)
                .is_some_and(|at| at.node_matches(&self.source.topic)),
            _ => self.source.topic.matches(topic),
        }
    }

    /// `zone` serves if the source names none.
    pub fn checked(source: Source, zone: &TimeZone) -> Result<Self, String> {
        source.validate()?;
        let zone = source.timezone.as_deref().map_or(Ok(zone.clone()), crate::time::time_zone)?;
        Ok(Self::new(source, zone))
    }

    /// Fills `batch`. After an error it has no readings, but may name the device and hold notices.
    pub fn decode(
        &mut self,
        message: Message<'_>,
        arrival: Option<Time>,
        batch: &mut Batch,
    ) -> Result<(), String> {
        batch.clear();
        match &self.source.device {
            Some(device) => batch.text.push_str(device),
            None => self.source.topic.device(message.topic, &mut batch.text),
        }
        batch.device = Span::new(0, batch.text.len());
        let named = !batch.device.is_empty();
        let result = self
            .read(message, arrival, batch)
            .and_then(|()| self.finish(message.topic, named, batch));
        if result.is_err() {
            batch.readings.clear();
        }
        result
    }

    fn read(
        &mut self,
        message: Message<'_>,
        arrival: Option<Time>,
        batch: &mut Batch,
    ) -> Result<(), String> {
        if message.payload.len() > limits::PAYLOAD_BYTES {
            return Err(format!("it is larger than {} MiB", limits::PAYLOAD_BYTES >> 20));
        }
        let text = || match simdutf8::basic::from_utf8(message.payload) {
            Ok(text) => Ok(text.trim_start_matches('\u{FEFF}')),
            Err(_) => Err("it is not UTF-8 text"),
        };
        let lone = |batch: &mut Batch, name: &str| Reading {
            device: Span::default(),
            channel: batch.keep(name),
            time: None,
            value: Value::BAD,
        };
        let calendar = Calendar { zone: &self.zone, order: self.source.date_order, arrival };
        self.tree.clear();
        match self.source.format {
            Format::Sparkplug => self.sparkplug.read(&self.source, message, batch),
            Format::Binary => {
                let like =
                    lone(batch, if self.source.topic.names_channel() { "value" } else { WAVE });
                self.source.binary.as_ref().unwrap_or(&binary::Binary::default()).unpack(
                    message.payload,
                    like,
                    batch,
                )
            }
            Format::Value => {
                let text = text()?.trim().trim_matches('"');
                if text.is_empty() || text.starts_with(['{', '[']) {
                    return Err(format!("{} is not a bare value", excerpt(text)));
                }
                let (parent, last) =
                    message.topic.rsplit_once('/').unwrap_or((message.topic, message.topic));
                let named = self.source.topic.names_channel();
                let reading = lone(batch, if named { "value" } else { last });
                if batch.device.is_empty() && !named {
                    batch.device = batch.keep(parent);
                }
                let value = Value::Text(batch.keep(text));
                batch.readings.push(Reading { value, ..reading });
                Ok(())
            }
            Format::Senml => {
                json::parse(text()?, batch, &mut self.tree)?;
                senml::read(&self.tree, batch, arrival)
            }
            Format::Influx => {
                influx::parse(text()?, batch, &mut self.tree)?;
                extract::read(&self.rules, &self.tree, calendar, batch)?;
                self.namesakes.part(batch)
            }
            _ => {
                let text = text()?;
                if !self.stencil.fill(text, times::Times::new(calendar), batch) {
                    let payload = Span::new(batch.text.len(), batch.text.len() + text.len());
                    json::parse(text, batch, &mut self.tree)?;
                    extract::read(&self.rules, &self.tree, calendar, batch)?;
                    self.stencil.note(&self.tree, payload, batch);
                }
                self.namesakes.part(batch)
            }
        }
    }

    /// What all formats share: packed fields, numbers in text, names, and the sample rate.
    fn finish(&self, topic: &str, device_is_named: bool, batch: &mut Batch) -> Result<(), String> {
        let source = &self.source;
        if let Some(binary) = source.binary.as_ref().filter(|binary| !binary.field.0.is_empty()) {
            binary.unpack_fields(batch)?;
        }
        let start = batch.text.len();
        if source.topic.names_channel() {
            source.topic.channel(topic, &mut batch.text);
        }
        let topic_channel = Span::new(start, batch.text.len());
        let split = source.split.as_deref().or((source.format == Format::Kepware).then_some("."));
        let split =
            split.filter(|mark| !mark.is_empty() && (!device_is_named || source.split.is_some()));
        let renames = !topic_channel.is_empty() || split.is_some() || !source.rename.is_empty();
        let (mut all_have_devices, mut any_has_device) = (true, false);
        let is_plain = |reading: &Reading| matches!(reading.value, Value::Number(_));
        if renames || source.format == Format::Opcua || !batch.readings.iter().all(is_plain) {
            for index in 0..batch.readings.len() {
                batch.readings[index].value = self.value(batch.readings[index].value, batch);
                if renames {
                    batch.readings[index] =
                        self.renamed(batch.readings[index], topic_channel, split, batch)?;
                }
            }
        }
        for Reading { device, time, .. } in &mut batch.readings {
            time.take_if(|time| time.if_set().is_none());
            if device_is_named {
                *device = Span::default();
            }
            all_have_devices &= !device.is_empty();
            any_has_device |= !device.is_empty();
        }
        batch.names_devices = any_has_device;
        if batch.device.is_empty() && !all_have_devices {
            // Its topic is then all that tells one machine from another.
            let levels = source.topic.as_str().split('/').chain(std::iter::repeat(""));
            let kept = topic.split('/').zip(levels).filter(|(_, level)| *level != "{channel}");
            batch.device = batch.keep(&kept.map(|(text, _)| text).collect::<Vec<_>>().join("/"));
        }
        if let Some(sampling) = &source.waveform {
            batch.sample_rate = sampling
                .rate_field
                .as_ref()
                .and_then(|field| stated_rate(field, batch))
                .or(sampling.sample_rate);
        }
        Ok(())
    }

    /// A number, if it stands for one.
    fn value(&self, value: Value, batch: &Batch) -> Value {
        let Source { decimal, format, .. } = self.source;
        match value {
            Value::Text(text) if decimal == Some(scalar::Decimal::Comma) => {
                let plain =
                    spelled::Spelled::split(batch.text(text)).filter(|it| it.unit.is_empty());
                let number = plain.and_then(|it| it.value(decimal));
                number.map_or_else(|| batch.value_of(text), Value::Number)
            }
            Value::Text(text) => batch.value_of(text),
            Value::Number(code) if format == Format::Opcua && is_bad_status(code) => Value::BAD,
            value => value,
        }
    }

    fn renamed(
        &self,
        mut reading: Reading,
        topic_channel: Span,
        split: Option<&str>,
        batch: &mut Batch,
    ) -> Result<Reading, String> {
        if !topic_channel.is_empty() {
            reading.channel = match batch.text(reading.channel) {
                "value" => topic_channel,
                _ => batch.join(topic_channel, ".", reading.channel)?,
            };
        }
        if let Some((device, channel)) =
            split.and_then(|mark| batch.text(reading.channel).rsplit_once(mark))
        {
            let whole = reading.channel.range();
            reading.device = Span::new(whole.start, whole.start + device.len());
            reading.channel = Span::new(whole.end - channel.len(), whole.end);
        }
        if let Some(name) = self.source.rename.get(batch.text(reading.channel)) {
            reading.channel = batch.keep(name);
        }
        Ok(reading)
    }
}

/// Some publishers send one of OPC UA's bad StatusCodes as a bare number.
fn is_bad_status(number: f64) -> bool {
    (f64::from(0x8000_0000u32)..f64::from(0x8200_0000u32)).contains(&number)
        && number % 65_536.0 == 0.0
}

/// Takes the rate out of the readings; it may carry a unit, as in "12800Hz".
fn stated_rate(field: &str, batch: &mut Batch) -> Option<f64> {
    let index = batch.readings.iter().position(|reading| batch.text(reading.channel) == field)?;
    match batch.readings.remove(index).value {
        Value::Number(rate) => Some(rate),
        Value::Text(text) => {
            let (rate, length) = scalar::leading_number(batch.bytes(text))?;
            let in_kilohertz =
                batch.bytes(text)[length..].trim_ascii().eq_ignore_ascii_case(b"khz");
            Some(if in_kilohertz { rate * 1000.0 } else { rate })
        }
        Value::Array(_) => None,
    }
}
