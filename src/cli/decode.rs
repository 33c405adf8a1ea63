use std::{collections::HashMap, io::Read, path::Path};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use serde::Serialize;
use tracing::{info, warn};

use super::{listen::Tap, say_json};
use crate::{
    decode::{Batch, Message, Notice, Reading, Value},
    limits,
    names::{count, printable},
    time::Time,
};

#[derive(clap::Args)]
pub struct Arguments {
    /// Each is one message; TOPIC=FILE gives one its own topic. Without any, it listens to the broker
    #[arg(value_name = "FILE")]
    files: Vec<String>,
    #[command(flatten)]
    tap: Tap,
}

#[derive(Serialize)]
struct Line<'a> {
    device: Option<&'a str>,
    channel: &'a str,
    time: Option<Time>,
    value: Option<Shown<'a>>,
    /// What stood in place of a number.
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    sample_rate: Option<f64>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    retained: bool,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Shown<'a> {
    Number(f64),
    Array(&'a [f32]),
}

pub fn run(Arguments { files, tap }: &Arguments) -> Result<()> {
    if files.is_empty() {
        let listened =
            tap.listener(tap.topic.clone())?.run(tap, |message, _, decoded, _| match decoded {
                Ok(batch) => print(batch, message.retained),
                Err(why) => {
                    warn!("{}", printable(&format!("{}: {why}", message.topic)));
                    Ok(())
                }
            });
        return listened.map(drop);
    }
    // For files, --topic is the messages' topic, unless it has wildcards.
    let (pattern, topic) = match &tap.topic {
        Some(topic) if !topic.filter().contains(['+', '#']) => (None, topic.as_str()),
        pattern => (pattern.clone(), ""),
    };
    let mut listener = tap.listener(pattern.or("#".parse().ok()))?;
    let fitting = listener.decoders[0]
        .source()
        .topic
        .as_str()
        .replace(['{', '}'], "")
        .replace(['+', '#'], "");
    let mut faults = Vec::new();
    for file in files {
        let own = file.split_once('=').filter(|_| !Path::new(file).exists());
        let (topic, path) = own.unwrap_or((if topic.is_empty() { &fitting } else { topic }, file));
        let mut payload = Vec::new();
        std::fs::File::open(path)
            .and_then(|file| file.take(limits::PAYLOAD_BYTES as u64 + 1).read_to_end(&mut payload))
            .with_context(|| path.to_string())?;
        match listener.decode(Message { topic, payload: &payload, retained: false }, None) {
            Ok(()) if listener.batch.readings.is_empty() && !topic.starts_with("spBv1.0/") => {
                faults.push(format!("{path}: this format finds no readings in it"))
            }
            Ok(()) => print(&listener.batch, false)?,
            Err(why) => faults.push(format!("{path}: {why}")),
        }
    }
    ensure!(faults.is_empty(), faults.join("\n"));
    Ok(())
}

fn print(batch: &Batch, retained: bool) -> Result<()> {
    for notice in &batch.notices {
        match notice {
            Notice::Unborn(_) => {}
            Notice::Death(device) => warn!("{} is dead", printable(device)),
            Notice::SequenceGap(node) => warn!("messages of {} are missing", printable(node)),
            Notice::NeedsBirth(_) => {}
        }
    }
    let (readings, mut values) = (&batch.readings, HashMap::new());
    for reading in
        readings.iter().filter(|it| it.time.is_some() && matches!(it.value, Value::Number(_)))
    {
        let (device, channel) = (batch.device_of(reading), batch.text(reading.channel));
        if values
            .insert((device, channel, reading.time), reading.value)
            .is_some_and(|it| it != reading.value)
        {
            warn!("{}", printable(&format!("{device} gives {channel} two values for one time")));
        }
    }
    let without = |lacks: fn(&Reading) -> bool| readings.iter().filter(|it| lacks(it)).count();
    let unread = without(|it| match it.value {
        Value::Number(number) => number.is_nan(),
        Value::Text(_) => true,
        Value::Array(_) => false,
    });
    info!(
        "{} of {} and {}; {} without a usable time, {unread} without a number",
        count(readings.len(), "reading"),
        count(readings.iter().map(|it| batch.device_of(it)).unique().count(), "device"),
        count(readings.iter().map(|it| batch.text(it.channel)).unique().count(), "channel"),
        without(|it| it.time.is_none()),
    );
    readings.iter().try_for_each(|reading| {
        let (value, text) = match reading.value {
            Value::Number(number) => (Some(Shown::Number(number)), None),
            Value::Array(span) => (Some(Shown::Array(batch.numbers(span))), None),
            Value::Text(span) => (None, Some(batch.text(span))),
        };
        say_json(&Line {
            device: Some(batch.device_of(reading)).filter(|device| !device.is_empty()),
            channel: batch.text(reading.channel),
            time: reading.time,
            sample_rate: batch.sample_rate.filter(|_| matches!(value, Some(Shown::Array(_)))),
            value,
            text,
            retained,
        })
    })
}
