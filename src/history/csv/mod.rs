//! CSV as historians and spreadsheets write it.

mod blocks;
mod body;
mod calendar;
mod declared;
mod head;
mod header;
mod layout;
mod long;
mod part;
mod shape;
mod times;

use std::io::Read;

pub use declared::{Declared, TimeUnit};

use super::{Options, Part, Progress};

pub(super) fn read(
    input: impl Read + Send,
    options: &Options,
    progress: Progress<'_>,
    notes: &mut Vec<String>,
) -> Result<Vec<Part>, String> {
    let text = encoding_rs_io::DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(input);
    let mut blocks = blocks::Blocks::new(text);
    let first = blocks.peek()?;
    let head = head::Head::read(first)?;
    let layout = layout::Layout::find(&head, options)?;
    blocks.skip(layout.body_start);
    let mut body = body::read(blocks, &layout, progress)?;
    body.account(notes)?;
    let times = calendar::resolve(&mut body, &layout, options)?;
    if layout.time.is_none() {
        notes.push("No column holds times, so the rows are counted. If one does, name it with --time-column.".into());
    }
    let parts = shape::parts(body, times, &layout, options, notes)?;
    notes.push(layout.describe(options));
    Ok(parts)
}

/// A cell's text. Windows programs write their own code page unless told otherwise.
fn text(bytes: &[u8]) -> std::borrow::Cow<'_, str> {
    std::str::from_utf8(bytes)
        .map_or_else(|_| encoding_rs::WINDOWS_1252.decode_without_bom_handling(bytes).0, Into::into)
}

fn records(bytes: &[u8], separator: u8) -> ::csv::Reader<&[u8]> {
    ::csv::ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .from_reader(bytes)
}

/// A record's cells, trimmed. Columns lined up with spaces have no empty cells.
fn cells(record: &::csv::ByteRecord, separator: u8) -> impl Iterator<Item = &[u8]> {
    let cells = record
        .iter()
        .filter(move |cell| separator != b' ' || !cell.is_empty())
        .map(<[u8]>::trim_ascii);
    // Quotes after a space, and a spreadsheet's ="…", are not quotes to a CSV parser.
    cells.map(|cell| match cell {
        [b'"', inner @ .., b'"'] | [b'=', b'"', inner @ .., b'"'] | [b'\'', inner @ .., b'\''] => {
            inner
        }
        _ => cell,
    })
}
