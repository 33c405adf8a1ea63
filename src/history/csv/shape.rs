//! Sorts a table's rows into devices, as rows or as single readings.

use std::collections::BTreeMap;

use super::{
    body::{Body, EMPTY},
    layout::{Layout, bare},
};
use crate::{
    history::{Options, Part},
    limits,
    maths::quantile::median,
    names::list,
    rows::channel::{Channel, ChannelKind},
    rows::{
        align::Cell,
        series::{Series, timing_of_rows},
    },
    time::Time,
};

fn channel(name: &str, options: &Options) -> Result<Channel, String> {
    if name.len() > limits::NAME_BYTES {
        return Err(format!(
            "the name {} is longer than {} bytes",
            crate::names::excerpt(name),
            limits::NAME_BYTES
        ));
    }
    Ok(Channel { name: options.renamed(name).into(), kind: ChannelKind::Process })
}

fn is_empty(value: f64) -> bool {
    value.to_bits() == EMPTY.to_bits()
}

pub fn parts(
    body: Body,
    times: Vec<Time>,
    layout: &Layout,
    options: &Options,
    notes: &mut Vec<String>,
) -> Result<Vec<Part>, String> {
    match layout.tag {
        Some(_) => long(&body, &times, layout, options),
        None => wide(body, times, layout, options, notes),
    }
}

fn blank(body: &Body, device: u32) -> Part {
    let series = Series {
        device: body.words[device as usize].clone(),
        mode_names: body.mode_names.clone(),
        ..Series::default()
    };
    Part { series, ..Part::default() }
}

fn long(
    body: &Body,
    times: &[Time],
    layout: &Layout,
    options: &Options,
) -> Result<Vec<Part>, String> {
    let good = good_qualities(body);
    let mut units = foldhash::HashMap::<u32, &str>::default();
    let mut parts: BTreeMap<u32, (Part, foldhash::HashMap<u32, u32>)> = BTreeMap::new();
    for ((row, &time), &value) in body.rows.iter().zip(times).zip(&body.values) {
        let name = body.words[row.tag as usize].as_str();
        // WinCC marks its own starts and stops with rows such as $RT_OFF$.
        if name.is_empty() || (name.starts_with('$') && name.ends_with('$')) {
            continue;
        }
        let (part, slots) = parts
            .entry(row.device)
            .or_insert_with(|| (blank(body, row.device), Default::default()));
        let slot = *slots.entry(row.tag).or_insert(part.series.channels.len() as u32);
        if slot as usize == part.series.channels.len() {
            part.series.channels.push(channel(name, options)?);
        }
        let is_text = !body.mode_names.is_empty() && body.mode_names.contains_key(&(value as u64));
        let is_mode = || {
            options
                .rows
                .mode_channel
                .as_ref()
                .is_some_and(|mode| bare(mode) == bare(options.renamed(name)))
        };
        let usable = good[row.quality as usize] && (!is_text || is_mode()) && !value.is_nan();
        let own = body.words[row.unit as usize].as_str();
        let unit = if own.is_empty() { own } else { *units.entry(row.tag).or_insert(own) };
        let mixed = || {
            format!(
                "{}: {name} is in {own} here, and in {unit} before",
                layout.place(row.line, layout.values[0].index)
            )
        };
        let value = value * super::cell::factor(own, unit).ok_or_else(mixed)?;
        part.cells.push(Cell { time, slot, value: if usable { value } else { f64::NAN } });
    }
    if parts.is_empty() {
        return Err("its column of tag names is empty".into());
    }
    Ok(parts.into_values().map(|(part, _)| part).collect())
}

/// Which of the body's words mean good quality. Historians disagree about codes, but in any
/// export worth reading the commonest one is good.
fn good_qualities(body: &Body) -> Vec<bool> {
    let mut counts = vec![0_usize; body.words.len()];
    body.rows.iter().for_each(|row| counts[row.quality as usize] += 1);
    let commonest = (0..counts.len()).rev().max_by_key(|&word| counts[word]);
    let is_good = |(index, word): (usize, &String)| {
        let word = bare(word);
        let says = |starts: &[&str]| starts.iter().any(|start| word.starts_with(start));
        let by_code = Some(index) == commonest
            || word.parse().is_ok_and(|code: u32| (192..=219).contains(&code));
        word.is_empty() || says(&["good", "ok"]) || (by_code && !says(&["bad", "uncertain"]))
    };
    body.words.iter().enumerate().map(is_good).collect()
}

fn wide(
    mut body: Body,
    times: Vec<Time>,
    layout: &Layout,
    options: &Options,
    notes: &mut Vec<String>,
) -> Result<Vec<Part>, String> {
    let channels = layout
        .values
        .iter()
        .map(|column| channel(&layout.names[column.index], options))
        .collect::<Result<Vec<_>, _>>()?;
    let mut parts: BTreeMap<u32, Part> = BTreeMap::new();
    let mut has_numbers = vec![!body.has_holes; channels.len()];
    for row in body.values.chunks(channels.len()).take_while(|_| body.has_holes) {
        has_numbers.iter_mut().zip(row).for_each(|(has, value)| *has |= !value.is_nan());
    }
    if let (None, Some(first)) = (layout.device, body.rows.first()) {
        let mut part = blank(&body, first.device);
        (part.series.times, part.series.values) = (times, std::mem::take(&mut body.values));
        parts.insert(0, part);
    } else {
        for ((row, time), values) in
            body.rows.iter().zip(times).zip(body.values.chunks(channels.len()))
        {
            let series =
                &mut parts.entry(row.device).or_insert_with(|| blank(&body, row.device)).series;
            series.times.push(time);
            series.values.extend_from_slice(values);
        }
    }
    // For a model they stay, as channels that are missing throughout.
    let keep = |column: usize| has_numbers[column] || options.target.is_some();
    let unused: Vec<&str> = (0..channels.len())
        .filter(|&column| !keep(column))
        .map(|column| channels[column].name.as_str())
        .collect();
    if unused.len() == channels.len() {
        return Err("none of its columns holds numbers".into());
    }
    let named: Vec<&str> = unused.into_iter().filter(|name| !name.starts_with("column ")).collect();
    notes.extend(
        (!named.is_empty()).then(|| format!("Left out columns without numbers: {}.", list(&named))),
    );
    for part in parts.values_mut() {
        (part.series.channels, part.untimed) = (channels.clone(), layout.time.is_none());
        part.series.retain_channels(keep);
        if body.has_holes {
            let timing = options.target.as_ref().map(|profile| profile.timing);
            settle_empty_cells(
                part,
                timing.map_or(options.rows.by_exception, |it| it.by_exception),
            );
        }
    }
    Ok(parts.into_values().collect())
}

/// An empty cell is a missing value, unless the table only shows what changed.
fn settle_empty_cells(part: &mut Part, by_exception: bool) {
    let series = &mut part.series;
    let (width, rows) = (series.channels.len(), series.times.len());
    let mut empties = vec![0; width];
    for row in series.values.chunks(width) {
        empties
            .iter_mut()
            .zip(row)
            .for_each(|(empties, value)| *empties += usize::from(is_empty(*value)));
    }
    let is_sparse = |empties: &usize| 4 * empties > rows && *empties < rows;
    let period = timing_of_rows(&series.times).period.0;
    let on_the_beat = series
        .times
        .windows(2)
        .filter(|pair| (pair[1] - pair[0] - period).abs() <= period / 10)
        .count();
    let is_regular = part.untimed || 10 * on_the_beat >= 8 * rows.saturating_sub(1);
    if !is_regular && 2 * empties.iter().filter(|empties| is_sparse(empties)).count() >= width {
        for (&time, row) in series.times.iter().zip(series.values.chunks(width)) {
            part.cells.extend(
                (0..).zip(row).filter(|(_, value)| !is_empty(**value)).map(|(slot, &value)| Cell {
                    time,
                    slot,
                    value,
                }),
            );
        }
        (series.times, series.values) = (Vec::new(), Vec::new());
    }
    let rows = series.times.len();
    for column in (0..width).filter(|&column| empties[column] > 0) {
        let cell = |row: usize| row * width + column;
        let filled: Vec<usize> =
            (0..rows).filter(|&row| !is_empty(series.values[cell(row)])).collect();
        let longest = match is_sparse(&empties[column]) {
            true if by_exception => usize::MAX,
            true => longest_hold(&filled),
            false => 0,
        };
        let (mut held, mut start) = (f64::NAN, 0);
        for end in filled.into_iter().chain([rows]) {
            let value = if end - start > longest { f64::NAN } else { held };
            (start..end).for_each(|row| series.values[cell(row)] = value);
            (held, start) = (series.values.get(cell(end)).copied().unwrap_or(f64::NAN), end + 1);
        }
    }
}

/// The most empty rows over which a column with values in these rows keeps its last one. A channel
/// that is read on a beat and then falls silent is out, however long that lasts.
fn longest_hold(filled: &[usize]) -> usize {
    const BEATS: usize = 20;
    let steps = || filled.windows(2).map(|pair| pair[1] - pair[0]);
    let usual = median(steps().map(|step| step as f64)) as usize;
    let on_the_beat = steps().filter(|step| step.abs_diff(usual) <= usual / 2).count();
    if on_the_beat >= BEATS.max(filled.len() * 9 / 10) { BEATS * usual } else { usize::MAX }
}
