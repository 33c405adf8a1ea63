//! A stroke, a curve or a spectrum at one moment, beside the healthy one.

use itertools::Itertools;
use serde::Serialize;

use super::Levels;
use crate::{
    engine::Point,
    rows::{channel::ChannelKind, kept::RowFormat},
};

#[derive(Clone, Debug, Serialize)]
pub struct Shape {
    title: String,
    names: Vec<String>,
    #[serde(flatten)]
    levels: Levels,
}

pub fn shapes(format: &RowFormat, point: &Point) -> Vec<Shape> {
    let sources = || format.waveforms.iter().map(|it| it.source.as_str());
    let parts = format.channels.iter().enumerate().filter_map(|(slot, channel)| {
        let source =
            sources().filter(|it| channel.name.starts_with(it)).max_by_key(|it| it.len())?;
        let name = channel.name[source.len()..].trim_start();
        let (what, name) = match channel.kind {
            ChannelKind::Position(_) => ("stroke, in dB", name.strip_prefix("at ")?),
            ChannelKind::Curve => ("curve", name.strip_prefix("at ")?),
            ChannelKind::Band => ("spectrum, in dB", name.trim_start_matches("impact ")),
            ChannelKind::Sign(fault) if fault.is_of_bearing() => (
                "envelope at the defect lines, in dB over its noise",
                name.strip_suffix(" envelope")?,
            ),
            ChannelKind::Sign(_) => ("orders of the speed, in dB", name),
            _ => return None,
        };
        Some(((source, what), name, slot))
    });
    let shape = |((source, what), parts): ((&str, &str), _)| {
        let (_, names, slots): (Vec<_>, Vec<&str>, Vec<usize>) = itertools::multiunzip(parts);
        Shape {
            title: format!("{source}: {what}"),
            names: names.into_iter().map(String::from).collect(),
            levels: slots.into_iter().map(|slot| point.levels(slot)).collect(),
        }
    };
    parts.chunk_by(|part| part.0).into_iter().map(shape).collect()
}
