//! The fields of the Sparkplug B 3.0 payload that we read or write. Others are skipped.

use prost::{Message, Oneof};

pub mod datatype {
    pub const INT8: u32 = 1;
    pub const INT16: u32 = 2;
    pub const INT32: u32 = 3;
    pub const INT64: u32 = 4;
    pub const UINT8: u32 = 5;
    pub const UINT16: u32 = 6;
    pub const UINT32: u32 = 7;
    pub const DOUBLE: u32 = 10;
    pub const BOOLEAN: u32 = 11;
    pub const STRING: u32 = 12;
    /// The arrays of numbers follow in the order of their scalars, up to that of doubles.
    pub const INT8_ARRAY: u32 = 22;
}

pub const REBIRTH: &str = "Node Control/Rebirth";
pub const BIRTH_SEQUENCE: &str = "bdSeq";

#[derive(Clone, PartialEq, Message)]
pub struct Payload {
    #[prost(uint64, optional, tag = "1")]
    pub timestamp: Option<u64>,
    #[prost(message, repeated, tag = "2")]
    pub metrics: Vec<Metric>,
    #[prost(uint64, optional, tag = "3")]
    pub seq: Option<u64>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Metric {
    #[prost(string, optional, tag = "1")]
    pub name: Option<String>,
    #[prost(uint64, optional, tag = "2")]
    pub alias: Option<u64>,
    #[prost(uint64, optional, tag = "3")]
    pub timestamp: Option<u64>,
    #[prost(uint32, optional, tag = "4")]
    pub datatype: Option<u32>,
    #[prost(bool, optional, tag = "5")]
    pub is_historical: Option<bool>,
    #[prost(bool, optional, tag = "7")]
    pub is_null: Option<bool>,
    #[prost(message, optional, boxed, tag = "9")]
    pub properties: Option<Box<PropertySet>>,
    #[prost(oneof = "MetricValue", tags = "10, 11, 12, 13, 14, 15, 16, 18")]
    pub value: Option<MetricValue>,
}

#[derive(Clone, PartialEq, Oneof)]
pub enum MetricValue {
    #[prost(uint32, tag = "10")]
    Int(u32),
    #[prost(uint64, tag = "11")]
    Long(u64),
    #[prost(float, tag = "12")]
    Float(f32),
    #[prost(double, tag = "13")]
    Double(f64),
    #[prost(bool, tag = "14")]
    Boolean(bool),
    #[prost(string, tag = "15")]
    Text(String),
    #[prost(bytes, tag = "16")]
    Bytes(Vec<u8>),
    #[prost(message, tag = "18")]
    Template(Template),
}

#[derive(Clone, PartialEq, Message)]
pub struct Template {
    #[prost(message, repeated, tag = "2")]
    pub metrics: Vec<Metric>,
    #[prost(bool, optional, tag = "5")]
    pub is_definition: Option<bool>,
}

#[derive(Clone, PartialEq, Message)]
pub struct PropertySet {
    #[prost(string, repeated, tag = "1")]
    pub keys: Vec<String>,
    #[prost(message, repeated, tag = "2")]
    pub values: Vec<PropertyValue>,
}

#[derive(Clone, PartialEq, Message)]
pub struct PropertyValue {
    #[prost(uint32, optional, tag = "3")]
    pub int_value: Option<u32>,
    #[prost(uint64, optional, tag = "4")]
    pub long_value: Option<u64>,
}

impl Metric {
    /// A named metric; null without a value.
    pub fn new(name: &str, datatype: u32, value: Option<MetricValue>, timestamp: u64) -> Self {
        Self {
            name: Some(name.into()),
            timestamp: Some(timestamp),
            datatype: Some(datatype),
            is_null: value.is_none().then_some(true),
            value,
            ..Self::default()
        }
    }

    pub fn has_good_quality(&self) -> bool {
        let mut properties =
            self.properties.iter().flat_map(|set| set.keys.iter().zip(&set.values));
        let quality = properties.find(|(key, _)| key.eq_ignore_ascii_case("quality"));
        quality
            .and_then(|(_, value)| value.int_value.map(u64::from).or(value.long_value))
            .is_none_or(|code| crate::decode::scalar::is_good_quality(code as f64))
    }
}

impl Payload {
    /// The command that makes an edge node repeat its births.
    pub fn rebirth_request(timestamp: u64) -> Self {
        let metric =
            Metric::new(REBIRTH, datatype::BOOLEAN, Some(MetricValue::Boolean(true)), timestamp);
        Self { timestamp: Some(timestamp), metrics: vec![metric], seq: None }
    }
}

/// How many metrics and properties `bytes` holds. Decoded, each takes fifty times its least size.
pub fn count_values(mut bytes: &[u8], depth: usize) -> usize {
    use prost::encoding::{DecodeContext, WireType, decode_key, decode_varint, skip_field};
    let mut count = 0;
    while let Ok((tag, wire_type)) = decode_key(&mut bytes) {
        let mut body = bytes;
        if skip_field(wire_type, tag, &mut bytes, DecodeContext::default()).is_err() {
            break;
        }
        body = &body[..body.len() - bytes.len()];
        // Lists of metrics or properties alternate with the metrics that hold them.
        let is_list = depth.is_multiple_of(2);
        if wire_type == WireType::LengthDelimited
            && decode_varint(&mut body).is_ok()
            && depth <= 100
        {
            count += usize::from(is_list);
            if (is_list && tag == 2) || (!is_list && matches!(tag, 9 | 18)) {
                count += count_values(body, depth + 1);
            }
        }
    }
    count
}
