//! Recordings: raw messages with their times of arrival, one JSON line each.
//!
//! A line is whole or it is skipped, so a recording survives its writer being killed.

use std::{
    borrow::Cow,
    fs::{File, OpenOptions},
    io::{self, BufRead, BufReader, BufWriter, Read, Write},
    os::unix::fs::OpenOptionsExt,
    path::Path,
};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};

use super::{Options, Progress};
use crate::{
    decode::{Decoder, Message, Source},
    limits,
    time::Time,
};

const MARK: &str = "\"offkilter_recording\"";
const FORMAT_VERSION: u32 = 1;
/// Escaping makes a payload at most six times as long.
const LINE_BYTES: u64 = 7 * limits::PAYLOAD_BYTES as u64;

#[derive(Serialize, Deserialize)]
struct Header<S> {
    offkilter_recording: u32,
    sources: S,
}

#[derive(Serialize, Deserialize)]
struct Line<'a> {
    arrival: Time,
    #[serde(borrow)]
    topic: Cow<'a, str>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    retained: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    base64: Option<String>,
}

/// A message's own quotes are escaped, so none can pass for a header.
pub(super) fn is_header(bytes: &[u8]) -> bool {
    let is_message = bytes.starts_with(b"{\"arrival\"") && !bytes.trim_ascii_end().contains(&b'\n');
    !is_message && memchr::memmem::find(bytes, MARK.as_bytes()).is_some()
}

pub struct Writer(BufWriter<File>);

impl Writer {
    /// Starts a recording, or carries on with one.
    pub fn open(path: &Path, sources: &[Source]) -> io::Result<Self> {
        let mut file =
            OpenOptions::new().read(true).append(true).create(true).mode(0o600).open(path)?;
        let mut start = Vec::new();
        (&mut file).take(4096).read_to_end(&mut start)?;
        if !start.is_empty() && !is_header(&start) {
            return Err(io::Error::other("it exists and is not a recording"));
        }
        let mut writer = Self(BufWriter::with_capacity(1 << 16, file));
        if !start.is_empty() {
            // Its last line may have been cut short.
            writer.0.write_all(b"\n")?;
        }
        writer.line(&Header { offkilter_recording: FORMAT_VERSION, sources })?;
        writer.flush().map(|()| writer)
    }

    pub fn write(&mut self, message: Message<'_>, arrival: Time) -> io::Result<()> {
        let text = std::str::from_utf8(message.payload).ok().filter(|text| !text.contains('\0'));
        let base64 = text.is_none().then(|| BASE64_STANDARD.encode(message.payload));
        self.line(&Line {
            arrival,
            topic: message.topic.into(),
            retained: message.retained,
            text: text.map(Cow::from),
            base64,
        })
    }

    fn line(&mut self, line: &impl Serialize) -> io::Result<()> {
        serde_json::to_writer(&mut self.0, line)?;
        self.0.write_all(b"\n")
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

pub enum Entry<'a> {
    /// How to read the messages from here on.
    Sources(Vec<Decoder>),
    Message(Message<'a>, Time),
}

/// Passes each entry to `take`, and adds a note if lines had to be skipped.
pub fn read(
    input: impl Read,
    options: &Options,
    progress: Progress<'_>,
    notes: &mut Vec<String>,
    mut take: impl FnMut(Entry<'_>) -> Result<(), String>,
) -> Result<(), String> {
    let (mut input, mut bytes, mut damaged) =
        (BufReader::with_capacity(1 << 16, input), Vec::new(), Vec::new());
    // One that was merely cut short has no messages under it.
    let mut bad_header = None;
    for number in 1_u64.. {
        bytes.clear();
        if (&mut input)
            .take(LINE_BYTES)
            .read_until(b'\n', &mut bytes)
            .map_err(|error| error.to_string())?
            == 0
        {
            break;
        }
        progress(bytes.len() as u64);
        if is_header(&bytes) {
            match serde_json::from_slice::<Header<serde_json::Value>>(
                bytes.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(&bytes),
            ) {
                Ok(header) => {
                    let decoders = decoders(header, options);
                    take(Entry::Sources(decoders.map_err(|why| format!("line {number}: {why}"))?))?;
                    bad_header = None;
                    continue;
                }
                Err(why) => {
                    bad_header = Some(format!("line {number}: the header is damaged: {why}"))
                }
            }
        }
        let line = serde_json::from_slice::<Line<'_>>(&bytes).ok();
        let payload = line.as_ref().and_then(|line| match (&line.text, &line.base64) {
            (Some(text), _) => Some(Cow::from(text.as_bytes())),
            (None, encoded) => BASE64_STANDARD.decode(encoded.as_ref()?).ok().map(Cow::from),
        });
        match line.as_ref().zip(payload) {
            Some((line, payload)) => {
                bad_header.take().map_or(Ok(()), Err)?;
                take(Entry::Message(
                    Message { topic: &line.topic, payload: &payload, retained: line.retained },
                    line.arrival,
                ))?;
            }
            None if bytes.trim_ascii().is_empty() => {}
            None => damaged.push(number.to_string()),
        }
    }
    if !damaged.is_empty() {
        notes.push(format!(
            "Left out lines that are cut short or damaged: {}.",
            crate::names::list(&damaged)
        ));
    }
    Ok(())
}

fn decoders(header: Header<serde_json::Value>, options: &Options) -> Result<Vec<Decoder>, String> {
    if header.offkilter_recording != FORMAT_VERSION {
        let version = header.offkilter_recording;
        return Err(format!(
            "it has format version {version}, and this offkilter reads {FORMAT_VERSION}; upgrade offkilter"
        ));
    }
    let recorded = || serde_json::from_value(header.sources).map_err(|error| error.to_string());
    let sources: Vec<Source> = options.sources.clone().map_or_else(recorded, Ok)?;
    let decoder = |mut source: Source| {
        source.rename.values_mut().for_each(|name| *name = options.renamed(name).into());
        source.rename = options.rename.clone().into_iter().chain(source.rename).collect();
        Decoder::checked(source, &options.zone)
    };
    sources.into_iter().map(decoder).collect()
}
