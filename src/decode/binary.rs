//! Packed numbers: a whole payload, or base64 or hex text inside one.

use base64::Engine;
use serde::{Deserialize, Serialize};

use super::{
    batch::{Batch, Reading, Value},
    mapping::OneOrMore,
    scalar::finite,
};
use crate::time::Time;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Number {
    Int8,
    Uint8,
    #[default]
    Int16,
    Uint16,
    Int32,
    Uint32,
    Int64,
    Uint64,
    #[serde(alias = "float32")]
    F32,
    #[serde(alias = "float64")]
    F64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ByteOrder {
    #[default]
    Little,
    Big,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Encoding {
    #[default]
    Base64,
    Hex,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Binary {
    /// The channels whose text is packed numbers. Not used by the `binary` format.
    pub field: OneOrMore<String>,
    pub encoding: Encoding,
    #[serde(rename = "type")]
    pub number: Number,
    pub byte_order: ByteOrder,
    /// Bytes to pass over at the start.
    pub skip: usize,
    /// Whether a 64-bit epoch time comes next.
    pub timestamp: bool,
    /// Names for interleaved values.
    pub axes: Vec<String>,
    /// One factor, or one for each axis.
    pub scale: OneOrMore<f64>,
}

impl Number {
    pub fn size(self) -> usize {
        match self {
            Self::Int8 | Self::Uint8 => 1,
            Self::Int16 | Self::Uint16 => 2,
            Self::Int32 | Self::Uint32 | Self::F32 => 4,
            Self::Int64 | Self::Uint64 | Self::F64 => 8,
        }
    }

    /// Passes every `stride`th number in `bytes` to `take`.
    pub fn unpack(self, order: ByteOrder, bytes: &[u8], stride: usize, mut take: impl FnMut(f64)) {
        macro_rules! unpack {
            ($number:ty) => {
                for &chunk in bytes.as_chunks().0.iter().step_by(stride) {
                    take(match order {
                        ByteOrder::Little => <$number>::from_le_bytes(chunk),
                        ByteOrder::Big => <$number>::from_be_bytes(chunk),
                    } as f64);
                }
            };
        }
        match self {
            Self::Int8 => unpack!(i8),
            Self::Uint8 => unpack!(u8),
            Self::Int16 => unpack!(i16),
            Self::Uint16 => unpack!(u16),
            Self::Int32 => unpack!(i32),
            Self::Uint32 => unpack!(u32),
            Self::Int64 => unpack!(i64),
            Self::Uint64 => unpack!(u64),
            Self::F32 => unpack!(f32),
            Self::F64 => unpack!(f64),
        }
    }
}

impl Binary {
    /// Adds a reading like `like` for each axis: an array, or a number if there is only one.
    pub(super) fn unpack(
        &self,
        bytes: &[u8],
        mut like: Reading,
        batch: &mut Batch,
    ) -> Result<(), String> {
        let (axes, size) = (self.axes.len().max(1), self.number.size());
        let header = self.skip.saturating_add(if self.timestamp { 8 } else { 0 });
        let Some(body) =
            bytes.get(header..).filter(|body| !body.is_empty() && body.len() % (axes * size) == 0)
        else {
            return Err(format!(
                "{} bytes are not a header of {header} and whole frames of {axes} × {size}",
                bytes.len()
            ));
        };
        if self.timestamp {
            Number::Int64.unpack(self.byte_order, &bytes[self.skip..header], 1, |count| {
                like.time = Time::from_epoch(count)
            });
            like.time.ok_or("its time cannot be true")?;
        }
        for axis in 0..axes {
            let scale = *self.scale.0.get(axis).or(self.scale.0.first()).unwrap_or(&1.0);
            let (start, mut last) = (batch.numbers.len(), 0.0);
            self.number.unpack(self.byte_order, &body[axis * size..], axes, |number| {
                last = number * scale;
                batch.numbers.push(last as f32);
            });
            let numbers = super::Span::new(start, batch.numbers.len());
            let value = if numbers.len() == 1 {
                Value::Number(finite(last))
            } else {
                Value::Array(numbers)
            };
            let mut channel = self.axes.get(axis).map_or(like.channel, |name| batch.keep(name));
            // Each field has the same axes.
            if self.field.0.len() > 1 && !self.axes.is_empty() {
                channel = batch.join(like.channel, ".", channel)?;
            }
            batch.readings.push(Reading { channel, value, ..like });
        }
        Ok(())
    }

    /// Replaces the readings named in `field` by the numbers in their text.
    pub(super) fn unpack_fields(&self, batch: &mut Batch) -> Result<(), String> {
        for reading in std::mem::take(&mut batch.readings) {
            match reading.value {
                Value::Text(text)
                    if self.field.0.iter().any(|name| name == batch.text(reading.channel)) =>
                {
                    let bytes = match self.encoding {
                        Encoding::Base64 => {
                            base64::prelude::BASE64_STANDARD.decode(batch.bytes(text)).ok()
                        }
                        Encoding::Hex => hex::decode(batch.bytes(text)).ok(),
                    };
                    let wrong = || {
                        format!("{} is not {:?} text", batch.text(reading.channel), self.encoding)
                    };
                    self.unpack(&bytes.ok_or_else(wrong)?, reading, batch)?;
                }
                _ => batch.readings.push(reading),
            }
        }
        Ok(())
    }
}
