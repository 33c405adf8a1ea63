//! The bytes of a batch: a head, an index, and a block for each device. Numbers are little-endian.

use std::sync::Arc;

use bytes::{Buf, BufMut};

use crate::{
    engine::{Kept, Point},
    rows::kept::{KeptRow, RowFormat, Tier},
    time::Time,
};

/// It ends in the format's version.
const MAGIC: u32 = u32::from_le_bytes(*b"okA1");
pub(super) const HEAD_BYTES: usize = 16;
const ENTRY_BYTES: usize = 24;
/// A block of this format holds a `RowFormat`, whose id stands for the device.
pub(super) const DESCRIPTION: u64 = 0;

const AFTER_GAP: u8 = 1;
const HAS_TEXT: u8 = 2;
const IS_DOUBLE: u8 = 4;
/// From here on single precision loses whole numbers, such as a counter's.
const LARGEST_SINGLE: f64 = 16_777_216.0;

/// Rows as they came, of any devices.
#[derive(Default)]
pub struct Batch {
    bytes: Vec<u8>,
    places: Vec<Place>,
    formats: foldhash::HashMap<u64, Arc<RowFormat>>,
}

#[derive(Clone, Copy)]
struct Place {
    device: u64,
    format: u64,
    start: u32,
    end: u32,
}

impl Batch {
    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    pub fn rows(&self) -> usize {
        self.places.len()
    }

    /// Gives its rows, and keeps room for as many.
    pub fn take(&mut self) -> Self {
        let (bytes, places) = (self.bytes.len() * 17 / 16, self.places.len() * 17 / 16);
        let (bytes, places) = (Vec::with_capacity(bytes), Vec::with_capacity(places));
        std::mem::replace(self, Self { bytes, places, ..Self::default() })
    }

    pub fn push(&mut self, Kept { device, format, row, mode_text, .. }: Kept<'_>) {
        if self.places.last().is_none_or(|last| last.format != format.id) {
            self.formats.entry(format.id).or_insert_with(|| format.clone());
        }
        let (bytes, values) = (&mut self.bytes, row.values);
        let is_double =
            values.iter().fold(false, |any, value| any | (value.abs() >= LARGEST_SINGLE));
        let flags =
            [(row.after_gap, AFTER_GAP), (!mode_text.is_empty(), HAS_TEXT), (is_double, IS_DOUBLE)];
        let start = bytes.len();
        bytes.extend_from_slice(&row.time.0.to_le_bytes());
        bytes.push(flags.iter().map(|(holds, flag)| u8::from(*holds) * flag).sum());
        if !mode_text.is_empty() {
            bytes.put_u32_le(mode_text.len() as u32);
            bytes.put_slice(mode_text.as_bytes());
        }
        if is_double {
            put_all(bytes, values, f64::to_le_bytes);
        } else {
            put_all(bytes, values, |value| (value as f32).to_le_bytes());
        }
        self.places.push(Place {
            device,
            format: format.id,
            start: start as u32,
            end: bytes.len() as u32,
        });
    }

    /// One device's, in the order in which they came.
    pub fn rows_of(&self, device: &str, tier: Tier) -> Vec<KeptRow> {
        let device = crate::names::stable_hash(device.as_bytes());
        let own = self.places.iter().filter(|place| place.device == device);
        own.flat_map(|it| {
            rows(&self.bytes[it.start as usize..it.end as usize], &self.formats[&it.format], tier)
        })
        .collect()
    }

    /// Writes it, after those of its formats that `is_new`, as head and index, and then the blocks.
    pub(super) fn encode(
        mut self,
        mut is_new: impl FnMut(u64) -> bool,
        [index, body]: &mut [Vec<u8>; 2],
    ) {
        index.clear();
        index.resize(HEAD_BYTES, 0);
        body.clear();
        let mut close = |(device, format): (u64, u64), block: &[u8]| {
            index.put_u64_le(device);
            index.put_u64_le(format);
            index.put_u32_le(block.len() as u32);
            index.put_u32_le(crc32fast::hash(block));
        };
        for format in self.formats.values().filter(|format| is_new(format.id)) {
            let description = format.to_json();
            close((format.id, DESCRIPTION), &description);
            body.extend(description);
        }
        self.places.sort_by_key(|place| place.device);
        for rows in self.places.chunk_by(|a, b| (a.device, a.format) == (b.device, b.format)) {
            let start = body.len();
            rows.iter().for_each(|it| {
                body.extend_from_slice(&self.bytes[it.start as usize..it.end as usize])
            });
            close((rows[0].device, rows[0].format), &body[start..]);
        }
        let (mut head, entries) = index.split_at_mut(HEAD_BYTES);
        for word in [MAGIC, entries.len() as u32, body.len() as u32, crc32fast::hash(entries)] {
            head.put_u32_le(word);
        }
    }
}

/// Unlike `extend`, this vectorises.
fn put_all<const N: usize>(bytes: &mut Vec<u8>, values: &[f64], encode: impl Fn(f64) -> [u8; N]) {
    let start = bytes.len();
    bytes.resize(start + N * values.len(), 0);
    let places = bytes[start..].as_chunks_mut().0.iter_mut();
    places.zip(values).for_each(|(place, value)| *place = encode(*value));
}

pub(super) struct Head {
    pub index_bytes: u64,
    pub body_bytes: u64,
    checksum: u32,
}

/// Where a block lies in its segment.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub device: u64,
    pub format: u64,
    pub start: u64,
    pub bytes: u32,
    pub checksum: u32,
}

impl Head {
    pub fn read(mut bytes: &[u8]) -> Option<Self> {
        let [magic, index, body, checksum] = [(); 4].map(|()| bytes.get_u32_le());
        (magic == MAGIC).then_some(Self {
            index_bytes: index.into(),
            body_bytes: body.into(),
            checksum,
        })
    }

    /// None, if the index is damaged. The first block is at `start`.
    pub fn entries(&self, index: &[u8], mut start: u64) -> impl Iterator<Item = Entry> {
        let index = if crc32fast::hash(index) == self.checksum { index } else { &[] };
        index.chunks_exact(ENTRY_BYTES).map(move |mut entry| {
            let (device, format) = (entry.get_u64_le(), entry.get_u64_le());
            let (bytes, checksum) = (entry.get_u32_le(), entry.get_u32_le());
            start += u64::from(bytes);
            Entry { device, format, start: start - u64::from(bytes), bytes, checksum }
        })
    }
}

pub(super) fn rows(mut block: &[u8], format: &Arc<RowFormat>, tier: Tier) -> Vec<KeptRow> {
    let channels = format.channels.len();
    let width = if tier.holds_points() { Point::width(channels) } else { channels };
    let mut digits = ryu::Buffer::new();
    let row = || {
        let (time, flags) = (Time(block.try_get_i64_le().ok()?), block.try_get_u8().ok()?);
        let length = if flags & HAS_TEXT == 0 { 0 } else { block.try_get_u32_le().ok()? };
        let mode_text = String::from_utf8_lossy(block.split_off(..length as usize)?).into();
        let value = |_| match flags & IS_DOUBLE {
            0 if tier.holds_points() => block.try_get_f32_le().ok().map(f64::from),
            // Through its shortest digits, a value of up to six or seven comes back as it was sent.
            0 => fast_float2::parse(digits.format(block.try_get_f32_le().ok()?)).ok(),
            _ => block.try_get_f64_le().ok(),
        };
        let values = (0..width).map(value).collect::<Option<_>>()?;
        Some(KeptRow {
            format: format.clone(),
            time,
            after_gap: flags & AFTER_GAP != 0,
            values,
            mode_text,
        })
    };
    std::iter::from_fn(row).collect()
}
