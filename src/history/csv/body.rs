//! Parses the rows of a table, on every core.

use std::{
    collections::BTreeMap,
    io::Read,
    sync::{Condvar, Mutex},
};

use fearless_simd::{prelude::*, u8x64};
use foldhash::HashMap;

use super::{
    blocks::Blocks,
    cells,
    layout::{Column, Layout},
    records, text,
    times::{RawTime, TimeColumn},
};
use crate::decode::spelled::{Spelled, factor};
use crate::{
    decode::scalar,
    history::Progress,
    limits,
    maths::lanes::vectorised,
    names::{count, excerpt},
    rows::operation::mode_code,
    time::Time,
};

/// An empty cell: a NaN that can be told from a bad value.
pub const EMPTY: f64 = f64::from_bits(f64::NAN.to_bits() | 1);
const WORKERS: usize = 4;

pub struct Row {
    pub line: u64,
    pub time: RawTime,
    // Indexes into `Body::words`.
    pub device: u32,
    pub tag: u32,
    pub quality: u32,
    /// In a long table, where each tag has its own.
    pub unit: u32,
}

#[derive(Default)]
pub struct Body {
    pub rows: Vec<Row>,
    /// Row by row, for the layout's columns of values.
    pub values: Vec<f64>,
    /// The first is the empty one.
    pub words: Vec<String>,
    pub mode_names: BTreeMap<u64, String>,
    /// Whether any value is not a number.
    pub has_holes: bool,
    word_indexes: HashMap<Vec<u8>, u32>,
    skipped: usize,
    first_skipped: Option<String>,
    /// Cells with digits that are no number, as a wrong separator leaves them.
    garbled: usize,
    first_garbled: Option<String>,
}

pub fn read(
    blocks: Blocks<impl Read + Send>,
    layout: &Layout,
    progress: Progress<'_>,
) -> Result<Body, String> {
    // One more than the cores, as one mostly waits for its turn.
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let workers = if blocks.has_more() { WORKERS.min(cores + 1) } else { 1 };
    let blocks = Mutex::new(blocks);
    // The index of the block whose turn it is, and all before it.
    let (whole, turn_passed) = (Mutex::new((0, Ok(Body::new()))), Condvar::new());
    let work = || -> Option<()> {
        let (mut bytes, mut part) = (Vec::new(), Body::new());
        loop {
            let taken = blocks.lock().ok()?.take(&mut bytes);
            let block = match taken {
                Ok(block) => block?,
                Err(why) => {
                    whole.lock().ok()?.1 = Err(why);
                    return None;
                }
            };
            let parsed = part.parse(&bytes, block.first_line, layout);
            progress(bytes.len() as u64);
            let mut whole = turn_passed
                .wait_while(whole.lock().ok()?, |(turn, _)| *turn != block.index)
                .ok()?;
            if let Ok(body) = &mut whole.1
                && let Err(why) = parsed.and_then(|()| body.append(&mut part))
            {
                whole.1 = Err(why);
            }
            whole.0 += 1;
            turn_passed.notify_all();
            whole.1.as_ref().ok()?;
        }
    };
    std::thread::scope(|scope| {
        for _ in 1..workers {
            scope.spawn(work);
        }
        work();
    });
    whole.into_inner().map_err(|error| error.to_string())?.1
}

/// Adds the numbers of a text, if it holds nothing else. The separators are found first, so that
/// no number waits for the one before.
#[inline(always)]
fn numbers(simd: impl Simd, text: &[u8], separator: u8, values: &mut Vec<f64>) -> Option<()> {
    let ((blocks, rest), mut last, mut start) = (text.as_chunks(), [!separator; 64], 0);
    last[..rest.len()].copy_from_slice(rest);
    last[rest.len()] = separator;
    for index in 0..=blocks.len() {
        let block = u8x64::load_array_ref(simd, blocks.get(index).unwrap_or(&last));
        let mut separators = block.simd_eq(separator).to_bitmask();
        while separators != 0 {
            let end = 64 * index + separators.trailing_zeros() as usize;
            values.push(scalar::number_of_length(&text[start..], end - start)?);
            (start, separators) = (end + 1, separators & (separators - 1));
        }
    }
    Some(())
}

impl Body {
    fn new() -> Self {
        Self { words: vec![String::new()], ..Self::default() }
    }

    fn parse(&mut self, bytes: &[u8], first_line: u64, layout: &Layout) -> Result<(), String> {
        let (mut reader, mut record) = (records(bytes, layout.separator), csv::ByteRecord::new());
        let mut row: Vec<&[u8]> = Vec::new();
        // Without quotes, a line is a record, and the parser's copying can be saved.
        if memchr::memchr(b'"', bytes).is_none()
            && bytes.contains(&b'\n')
            && layout.separator != b' '
        {
            let mut start = 0;
            for (line, end) in
                (first_line..).zip(memchr::memchr_iter(b'\n', bytes).chain([bytes.len()]))
            {
                let text = &bytes[std::mem::replace(&mut start, end + 1)..end];
                if !self.parse_plain(text, line, layout) {
                    row.clear();
                    row.extend(
                        text.split(|byte| *byte == layout.separator).map(<[u8]>::trim_ascii),
                    );
                    self.parse_row(&row, line, layout)?;
                }
            }
            return Ok(());
        }
        while reader.read_byte_record(&mut record).map_err(|error| error.to_string())? {
            let start = record.position().map_or(0, |position| position.byte() as usize);
            let blank_lines = bytes[start..]
                .iter()
                .take_while(|byte| matches!(byte, b'\r' | b'\n'))
                .filter(|byte| **byte == b'\n')
                .count();
            let line = first_line
                + record.position().map_or(0, |position| position.line() - 1)
                + blank_lines as u64;
            if memchr::memchr_iter(b'\n', record.as_slice()).count() > 20 {
                return Err(format!("line {line}: a quote is opened and not closed"));
            }
            self.parse_row(&cells(&record, layout.separator).collect::<Vec<_>>(), line, layout)?;
        }
        Ok(())
    }

    /// The usual line, a time and then nothing but plain numbers, in one pass.
    fn parse_plain(&mut self, line: &[u8], number: u64, layout: &Layout) -> bool {
        let Some(time) = layout.time.filter(|_| layout.is_plain) else { return false };
        let (line, before) = (line.trim_ascii_end(), self.values.len());
        let Some(first) = memchr::memchr(layout.separator, line) else { return false };
        let read = vectorised!(simd => numbers(simd, &line[first + 1..], layout.separator, &mut self.values));
        let whole = read.is_some() && self.values.len() - before == layout.values.len();
        let Some(time) = whole.then(|| time.read(|_| line[..first].trim_ascii())).flatten() else {
            self.values.truncate(before);
            return false;
        };

        self.rows.push(Row { line: number, time, device: 0, tag: 0, quality: 0, unit: 0 });
        true
    }

    fn parse_row(&mut self, row: &[&[u8]], line: u64, layout: &Layout) -> Result<(), String> {
        if row.iter().all(|cell| cell.is_empty())
            || (row[0].starts_with(b"#") && !matches!(row[0].get(1), Some(b'A'..=b'Z')))
        {
            return Ok(());
        }
        let cell = |column: usize| row.get(column).copied().unwrap_or_default();
        let is_header =
            row.iter().zip(&layout.names).filter(|(cell, name)| text(cell) == **name).count() * 2
                > layout.names.len();
        if is_header {
            return Ok(());
        } else if layout.own_times.is_empty() {
            return self.parse_reading(row, (line, layout), (layout.time, &layout.values));
        }
        let each = layout.own_times.iter().zip(layout.values.chunks(1));
        let mut filled = each.filter(|(time, _)| !cell(time.columns()[0]).is_empty());
        filled.try_for_each(|(time, values)| {
            self.parse_reading(row, (line, layout), (Some(*time), values))
        })
    }

    /// Takes what a line has in these columns as one row.
    fn parse_reading(
        &mut self,
        row: &[&[u8]],
        (line, layout): (u64, &Layout),
        (time_column, values): (Option<TimeColumn>, &[Column]),
    ) -> Result<(), String> {
        let cell = |column: usize| row.get(column).copied().unwrap_or_default();
        let time = time_column.map_or(Some(RawTime::Exact(Time(0))), |time| time.read(cell));
        let fault = match (time, time_column) {
            _ if row.iter().skip(layout.names.len()).any(|cell| !cell.is_empty()) => Some(format!(
                "line {line} has {} cells, and the header {}",
                row.len(),
                layout.names.len()
            )),
            (None, Some(time)) => Some(format!(
                "{}: {} is not a time",
                layout.place(line, time.columns()[0]),
                excerpt(&text(cell(time.columns()[0])))
            )),
            _ => None,
        };
        let Some(time) = time.filter(|_| fault.is_none()) else {
            self.skipped += 1;
            self.first_skipped = self.first_skipped.take().or(fault);
            return Ok(());
        };
        let is_null = |it: &Column| {
            [&b""[..], b"null", b"\\N"].iter().any(|null| cell(it.index).eq_ignore_ascii_case(null))
        };
        let filled =
            layout.is_long().then(|| values.iter().position(|it| !is_null(it)).unwrap_or(0));
        let values = filled.map_or(values, |at| &values[at..=at]);
        for column in values {
            let says = |word: &[u8]| {
                column
                    .quality
                    .and_then(|it| cell(it).get(..word.len()))
                    .is_some_and(|it| it.eq_ignore_ascii_case(word))
            };
            let value = match says(b"bad") || says(b"uncertain") {
                true => f64::NAN,
                false => self.value(cell(column.index), column, line, layout)?,
            };
            self.has_holes |= value.is_nan();
            self.values.push(value);
        }
        let tag =
            layout.measurement.filter(|_| layout.tag.map(cell) == Some(b"value")).or(layout.tag);
        let [device, tag, quality] = [layout.device, tag, layout.quality]
            .map(|column| self.word(column.map(cell).unwrap_or_default()));
        let tag = if layout.own_times.is_empty() {
            tag
        } else {
            self.word(layout.names[values[0].index].as_bytes())
        };
        let value = filled
            .map(|_| cell(values[0].index))
            .filter(|value| !value.last().is_some_and(u8::is_ascii_digit));
        let value = text(value.unwrap_or_default());
        let suffix = Spelled::split(&value)
            .map(|spelled| spelled.unit.as_bytes())
            .filter(|it| !it.is_empty());
        let unit = self.word(suffix.or(layout.unit.map(cell)).unwrap_or_default());
        self.rows.push(Row { line, time, device, tag, quality, unit });
        Ok(())
    }

    fn value(
        &mut self,
        cell: &[u8],
        column: &Column,
        line: u64,
        layout: &Layout,
    ) -> Result<f64, String> {
        let plain = scalar::leading_number(cell).filter(|(_, length)| *length == cell.len());
        match plain {
            _ if cell.is_empty() => return Ok(EMPTY),
            Some((value, _))
                if column.decimal != Some(scalar::Decimal::Comma) || !cell.contains(&b'.') =>
            {
                return Ok(value);
            }
            _ => {}
        }
        let cell = text(cell);
        let spelled = Spelled::split(&cell)
            .filter(|spelled| spelled.unit.is_empty() || !column.keeps_text || layout.is_long());
        if let Some((spelled, value)) =
            spelled.and_then(|spelled| Some((spelled, spelled.value(column.decimal)?)))
        {
            match column.unit.as_deref().map(|unit| (unit, factor(spelled.unit, unit))) {
                None => return Ok(value),
                Some((_, Some(factor))) => return Ok(value * factor),
                // Among plain numbers, it is a cell that cannot be read.
                Some(("", None)) => {}
                Some((unit, None)) => {
                    let place = layout.place(line, column.index);
                    return Err(format!(
                        "{place}: {} is not in {unit}; if its unit is another, give --unit",
                        excerpt(&cell)
                    ));
                }
            }
        }
        if let Some(value) = scalar::number(&cell) {
            return Ok(value);
        }
        if column.keeps_text && self.mode_names.len() < limits::CHANNELS {
            self.mode_names.entry(mode_code(&cell) as u64).or_insert_with(|| cell.to_string());
            return Ok(mode_code(&cell));
        }
        if cell.contains(|c: char| c.is_numeric()) && column.is_numeric {
            self.garbled += 1;
            self.first_garbled.get_or_insert_with(|| {
                format!("{}: {}", layout.place(line, column.index), excerpt(&cell))
            });
        }
        Ok(f64::NAN)
    }

    fn word(&mut self, bytes: &[u8]) -> u32 {
        if bytes.is_empty() {
            return 0;
        } else if let Some(index) = self.word_indexes.get(bytes) {
            return *index;
        }
        self.words.push(text(bytes).into());
        *self.word_indexes.entry(bytes.into()).or_insert(self.words.len() as u32 - 1)
    }

    /// Moves all of `part` here, and leaves it empty but for its memory.
    fn append(&mut self, part: &mut Self) -> Result<(), String> {
        let words: Vec<u32> = part.words.iter().map(|word| self.word(word.as_bytes())).collect();
        part.words.truncate(1);
        part.word_indexes.clear();
        if self.words.len() > limits::CHANNELS + limits::DEVICES {
            return Err(format!(
                "it names more than {} tags or {} devices",
                limits::CHANNELS,
                limits::DEVICES
            ));
        }
        self.rows.extend(part.rows.drain(..).map(|row| {
            let [device, tag, quality, unit] =
                [row.device, row.tag, row.quality, row.unit].map(|word| words[word as usize]);
            Row { device, tag, quality, unit, ..row }
        }));
        self.values.append(&mut part.values);
        self.mode_names.append(&mut part.mode_names);
        self.has_holes |= part.has_holes;
        self.skipped += std::mem::take(&mut part.skipped);
        self.garbled += std::mem::take(&mut part.garbled);
        self.first_skipped = self.first_skipped.take().or(part.first_skipped.take());
        self.first_garbled = self.first_garbled.take().or(part.first_garbled.take());
        Ok(())
    }

    /// Notes what could not be read, and fails if that is more than a footer or a few bad lines.
    pub fn account(&self, notes: &mut Vec<String>) -> Result<(), String> {
        if let Some(first) = &self.first_skipped {
            if self.skipped > 5 + self.rows.len() / 10 || self.rows.is_empty() {
                return Err(format!("{first} ({} are like that)", count(self.skipped, "row")));
            }
            notes.push(format!("Left out {}; {first}.", count(self.skipped, "unreadable row")));
        }
        if let Some(first) = &self.first_garbled {
            notes.push(format!(
                "Taken as missing: {} with digits but no number, first at {first}.",
                count(self.garbled, "cell")
            ));
        }
        Ok(())
    }

    pub fn reverse(&mut self) {
        let width = self.values.len() / self.rows.len();
        self.rows.reverse();
        self.values.reverse();
        self.values.chunks_mut(width).for_each(<[f64]>::reverse);
    }
}
