//! The first rows of a file, and the separator that divides them.

use super::{cells, records, text};
use crate::limits;

const ROWS: usize = 500;
/// In order of precedence, as commas and spaces also occur inside numbers and times.
const SEPARATORS: [u8; 5] = *b"\t;|, ";

pub struct Row {
    pub cells: Vec<String>,
    /// The offset at which it starts.
    pub start: usize,
    pub line: usize,
}

impl Row {
    pub fn cell(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", String::as_str)
    }

    pub fn filled(&self) -> impl Iterator<Item = &str> {
        self.cells.iter().map(String::as_str).filter(|cell| !cell.is_empty())
    }
}

pub struct Head {
    pub separator: u8,
    /// Without the empty ones.
    pub rows: Vec<Row>,
}

impl Head {
    pub fn read(bytes: &[u8]) -> Result<Self, String> {
        if bytes[..bytes.len().min(512)].contains(&0) {
            return Err("it is not text; save it as CSV".into());
        }
        let divides_the_table = |separator: &u8| {
            let (mut reader, mut record) = (records(bytes, *separator), csv::ByteRecord::new());
            let mut widths = Vec::new();
            while widths.len() < ROWS / 2 && reader.read_byte_record(&mut record).unwrap_or(false) {
                let is_filled =
                    cells(&record, *separator).any(|cell| !trimmed(&text(cell)).is_empty());
                widths.extend(is_filled.then(|| cells(&record, *separator).take(2).count()));
            }
            let later = &widths[widths.len() / 2..];
            2 * later.iter().filter(|width| **width > 1).count() >= later.len().max(1)
        };
        let separator = SEPARATORS.into_iter().find(divides_the_table).unwrap_or(b',');
        let rows = rows(bytes, separator);
        match rows.iter().map(|row| row.cells.len()).max() {
            None => Err("it is empty".into()),
            Some(width) if width > limits::CHANNELS => {
                Err(format!("it has more than {} columns", limits::CHANNELS))
            }
            Some(_) => Ok(Self { separator, rows }),
        }
    }
}

fn trimmed(cell: &str) -> &str {
    cell.trim_matches(|c: char| c.is_whitespace() || c == '\u{FEFF}' || c == '\u{200B}')
}

fn rows(bytes: &[u8], separator: u8) -> Vec<Row> {
    // The parser counts a record from the empty lines before it.
    let line = |at: &csv::Position| {
        let blank =
            bytes[at.byte() as usize..].iter().take_while(|byte| matches!(byte, b'\r' | b'\n'));
        at.line() as usize + blank.filter(|byte| **byte == b'\n').count()
    };
    let row = |record: csv::ByteRecord| Row {
        line: record.position().map_or(0, line),
        cells: cells(&record, separator).map(|cell| trimmed(&text(cell)).into()).collect(),
        start: record.position().map_or(0, |position| position.byte() as usize),
    };
    records(bytes, separator)
        .into_byte_records()
        .flatten()
        .map(row)
        .filter(|row| row.filled().next().is_some())
        .take(ROWS)
        .collect()
}
