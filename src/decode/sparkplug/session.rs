//! What births have said about each edge node, and the readings of its messages.

use std::collections::BTreeSet;

use foldhash::HashMap;
use prost::Message as _;

use super::{
    Address,
    payload::{BIRTH_SEQUENCE, Metric, MetricValue, Payload, count_values, datatype},
};
use crate::{
    decode::{
        Batch, Message, Notice, Reading, Source, Span, Value,
        binary::{ByteOrder, Number},
        scalar::finite,
        tree::too_many,
    },
    limits,
    time::Time,
};

#[derive(Debug, Default)]
pub struct Session {
    nodes: HashMap<String, Node>,
    /// Names remembered over all nodes.
    known: usize,
}

#[derive(Debug, Default)]
struct Node {
    /// Whether its births, and everything since, have been seen.
    born: bool,
    birth_sequence: Option<u64>,
    next_sequence: Option<u64>,
    /// We were not listening for a time since its last message.
    was_unheard: bool,
    aliases: HashMap<u64, (String, u32)>,
    /// By device, then metric.
    datatypes: HashMap<String, HashMap<String, u32>>,
    /// Our names for the devices heard from.
    devices: BTreeSet<String>,
    known: usize,
}

impl Session {
    pub fn want_births(&mut self) {
        self.nodes.values_mut().for_each(|node| node.born = false);
    }

    pub fn note_absence(&mut self) {
        self.nodes.values_mut().for_each(|node| node.was_unheard = true);
    }

    pub fn read(
        &mut self,
        source: &Source,
        message: Message<'_>,
        batch: &mut Batch,
    ) -> Result<(), String> {
        let at = Address::parse(message.topic)
            .ok_or("its topic is not spBv1.0/GROUP/TYPE/NODE[/DEVICE]")?;
        if message.retained
            || !matches!(at.kind, "NBIRTH" | "DBIRTH" | "NDATA" | "DDATA" | "NDEATH" | "DDEATH")
        {
            batch.device = Span::default();
            return Ok(());
        }
        let id = format!("{}/{}", at.group, at.node);
        if !source.topic.matches(message.topic) {
            batch.device = Span::default();
        } else if batch.device.is_empty() {
            batch.device =
                batch.keep(&at.device.map_or(id.clone(), |device| format!("{id}/{device}")));
        }
        if message.payload.len() > 2 * limits::MESSAGE_VALUES
            && count_values(message.payload, 0) > limits::MESSAGE_VALUES
        {
            return Err(too_many());
        }
        let payload = Payload::decode(message.payload)
            .map_err(|error| format!("it is not Sparkplug B: {error}"))?;
        if !self.nodes.contains_key(&id) && self.nodes.len() >= limits::DEVICES {
            return Err(format!("there are more than {} edge nodes", limits::DEVICES));
        }
        let node = self.nodes.entry(id.clone()).or_default();
        self.known -= node.known;
        let result = node.read(
            &id,
            at,
            &payload,
            limits::SPARKPLUG_METRICS.saturating_sub(self.known),
            batch,
        );
        self.known += node.known;
        result
    }
}

impl Node {
    fn read(
        &mut self,
        id: &str,
        at: Address<'_>,
        payload: &Payload,
        room: usize,
        batch: &mut Batch,
    ) -> Result<(), String> {
        let birth_sequence = || {
            let metric = payload
                .metrics
                .iter()
                .find(|metric| metric.name.as_deref() == Some(BIRTH_SEQUENCE))?;
            number(metric.value.as_ref()?, 0).map(|number| number as u64)
        };
        match at.kind {
            "NDEATH" => {
                // The will of an earlier connection can arrive after the next birth.
                if self.birth_sequence.zip(birth_sequence()).is_none_or(|(born, died)| born == died)
                {
                    batch
                        .notices
                        .extend(std::mem::take(self).devices.into_iter().map(Notice::Death));
                }
                return Ok(());
            }
            "NBIRTH" => {
                let devices = std::mem::take(&mut self.devices);
                batch.notices.extend(devices.iter().cloned().map(Notice::Unborn));
                *self = Self {
                    born: true,
                    birth_sequence: birth_sequence(),
                    known: devices.len(),
                    devices,
                    ..Self::default()
                };
            }
            _ if self
                .next_sequence
                .zip(payload.seq)
                .is_some_and(|(next, seq)| next != seq % 256) =>
            {
                // A birth starts again at 0, and may have given the aliases to other metrics.
                let passed_zero = self
                    .next_sequence
                    .zip(payload.seq)
                    .is_some_and(|(next, seq)| seq % 256 < next || (next == 0 && seq % 256 > 1));
                if passed_zero || self.was_unheard {
                    self.aliases.clear();
                }
                self.born = false;
                batch
                    .notices
                    .extend([Notice::SequenceGap(id.into()), Notice::NeedsBirth(id.into())]);
            }
            _ if !self.born => batch.notices.push(Notice::NeedsBirth(id.into())),
            _ => {}
        }
        self.was_unheard = false;
        self.next_sequence = payload.seq.map(|seq| (seq % 256 + 1) % 256);
        let device = batch.text(batch.device);
        if device.is_empty() {
            return Ok(());
        }
        if at.kind == "DDEATH" {
            batch.notices.push(Notice::Death(device.into()));
            return Ok(());
        }
        if self.known > room {
            return Err(format!(
                "births have named more than {} metrics",
                limits::SPARKPLUG_METRICS
            ));
        }
        if !self.devices.contains(device) {
            self.devices.insert(device.into());
            self.known += 1;
        }
        let mut reader = Reader {
            node: self,
            device: at.device.unwrap_or_default(),
            birth: at.kind.ends_with("BIRTH"),
            sent: payload.timestamp,
            unknown_alias: false,
            batch,
        };
        reader.metrics(&payload.metrics, Span::default())?;
        if reader.unknown_alias {
            batch.notices.push(Notice::NeedsBirth(id.into()));
            return Err(format!(
                "it uses aliases, and no birth from {id} that explains them was seen; set \
                 `request_rebirth = true` under [sparkplug], or make that edge node reconnect"
            ));
        }
        Ok(())
    }
}

struct Reader<'a> {
    node: &'a mut Node,
    device: &'a str,
    birth: bool,
    sent: Option<u64>,
    unknown_alias: bool,
    batch: &'a mut Batch,
}

impl Reader<'_> {
    fn metrics(&mut self, metrics: &[Metric], parent: Span) -> Result<(), String> {
        for metric in metrics {
            let named = metric.name.as_deref().filter(|name| !name.is_empty());
            let aliased = metric.alias.and_then(|alias| self.node.aliases.get(&alias));
            let (channel, declared) = match (named, aliased) {
                (Some(name), _) if name.len() > limits::NAME_BYTES => continue,
                (Some(name), _) => {
                    let name = self.batch.keep(name);
                    let channel = self.batch.join(parent, "/", name)?;
                    let types = self.node.datatypes.get(self.device);
                    (channel, types.and_then(|types| types.get(self.batch.text(channel))).copied())
                }
                (None, Some((name, datatype))) => (self.batch.keep(name), Some(*datatype)),
                (None, None) => {
                    self.unknown_alias = true;
                    continue;
                }
            };
            let datatype =
                metric.datatype.filter(|datatype| *datatype != 0).or(declared).unwrap_or(0);
            if self.birth {
                self.remember(channel, metric.alias, datatype);
            }
            let name = self.batch.text(channel);
            let is_plumbing = name == BIRTH_SEQUENCE
                || name.starts_with("Node Control/")
                || name.starts_with("Device Control/");
            if is_plumbing || metric.is_historical() {
                continue;
            }
            let value = match &metric.value {
                Some(MetricValue::Template(template)) => {
                    if !template.is_definition() {
                        self.metrics(&template.metrics, channel)?;
                    }
                    continue;
                }
                Some(value) if !metric.is_null() && metric.has_good_quality() => {
                    self.value(value, datatype)
                }
                _ => Value::BAD,
            };
            // A birth's metrics may bear the time of their last change, long ago.
            let stamp = if self.birth {
                self.sent.or(metric.timestamp)
            } else {
                metric.timestamp.or(self.sent)
            };
            let time = stamp.and_then(|millis| Time::from_epoch(millis as f64));
            self.batch.readings.push(Reading { device: Span::default(), channel, time, value });
        }
        Ok(())
    }

    fn remember(&mut self, channel: Span, alias: Option<u64>, datatype: u32) {
        let (node, name) = (&mut *self.node, self.batch.text(channel));
        let new_name = node
            .datatypes
            .entry(self.device.into())
            .or_default()
            .insert(name.into(), datatype)
            .is_none();
        let new_alias = alias
            .is_some_and(|alias| node.aliases.insert(alias, (name.into(), datatype)).is_none());
        node.known += usize::from(new_name || new_alias);
    }

    fn value(&mut self, value: &MetricValue, datatype: u32) -> Value {
        use Number::{F32, F64, Int8, Int16, Int32, Int64, Uint8, Uint16, Uint32, Uint64};
        const ELEMENTS: [Number; 10] =
            [Int8, Int16, Int32, Int64, Uint8, Uint16, Uint32, Uint64, F32, F64];
        let element = ELEMENTS.get(datatype.wrapping_sub(datatype::INT8_ARRAY) as usize);
        match (value, element) {
            (MetricValue::Text(text), _) => Value::Text(self.batch.keep(text)),
            (MetricValue::Bytes(bytes), Some(element)) if bytes.len() % element.size() == 0 => {
                let (start, numbers) = (self.batch.numbers.len(), &mut self.batch.numbers);
                element.unpack(ByteOrder::Little, bytes, 1, |number| numbers.push(number as f32));
                Value::Array(Span::new(start, numbers.len()))
            }
            _ => Value::Number(number(value, datatype).map_or(f64::NAN, finite)),
        }
    }
}

/// Signed integers travel in unsigned fields, and clients differ in how far they extend the sign.
fn number(value: &MetricValue, datatype: u32) -> Option<f64> {
    let bits = match *value {
        MetricValue::Int(bits) if datatype == datatype::INT64 => i64::from(bits as i32) as u64,
        MetricValue::Int(bits) => u64::from(bits),
        MetricValue::Long(bits) => bits,
        MetricValue::Float(number) => return Some(number.into()),
        MetricValue::Double(number) => return Some(number),
        MetricValue::Boolean(flag) => return Some(u8::from(flag).into()),
        _ => return None,
    };
    Some(match datatype {
        datatype::INT8 => (bits as i8).into(),
        datatype::INT16 => (bits as i16).into(),
        datatype::INT32 => (bits as i32).into(),
        datatype::INT64 => bits as i64 as f64,
        datatype::UINT8 => (bits as u8).into(),
        datatype::UINT16 => (bits as u16).into(),
        datatype::UINT32 => (bits as u32).into(),
        _ => bits as f64,
    })
}
