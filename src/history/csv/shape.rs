//! Sorts a table's rows into devices.

use std::collections::BTreeMap;

use super::{
    body::{Body, EMPTY},
    header::bare,
    layout::{Layout, NARROW},
    part::{blank, channel},
};
use crate::{
    history::{Options, Part},
    maths::quantile::median,
    names::list,
    rows::{frame::Cell, series::timing_of_rows},
    time::Time,
};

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
    let mut parts = match layout.is_long() {
        true => super::long::parts(&body, &times, layout, options, notes)?,
        false => wide(body, times, layout, options, notes)?,
    };
    parts.iter_mut().for_each(|part| part.series.other_columns.clone_from(&layout.names));
    Ok(parts)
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
    if layout.names.len() <= NARROW && layout.time.is_some() {
        refuse_tags(&mut body, &times, layout, options)?;
    }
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
    let units = channels.iter().zip(&layout.values).filter_map(|(channel, column)| {
        Some((channel.name.clone(), column.unit.clone().filter(|unit| !unit.is_empty())?))
    });
    let (units, mut filled): (BTreeMap<_, _>, _) = (units.collect(), BTreeMap::new());
    for part in parts.values_mut() {
        part.series.units.clone_from(&units);
        (part.series.channels, part.untimed) = (channels.clone(), layout.time.is_none());
        part.series.retain_channels(keep);
        if body.has_holes {
            let timing = options.target.as_ref().map(|profile| profile.timing);
            fill_empty_cells(
                part,
                timing.map_or(options.rows.by_exception, |it| it.by_exception),
                &mut filled,
            );
        }
    }
    let filled: Vec<String> = filled
        .into_iter()
        .filter(|it| it.1 > 0)
        .map(|(name, cells)| format!("{cells} of {name}"))
        .collect();
    notes.extend(
        (!filled.is_empty()).then(|| format!("Empty cells taken as unchanged: {}.", list(&filled))),
    );
    Ok(parts.into_values().collect())
}

/// Fails if a column may name tags: its few values each have their own run of times, where the
/// table as a whole has none, or are text that keeps changing. Any other text is missing from here on.
fn refuse_tags(
    body: &mut Body,
    times: &[Time],
    layout: &Layout,
    options: &Options,
) -> Result<(), String> {
    let width = layout.values.len();
    let disorders = times.windows(2).filter(|pair| pair[1] <= pair[0]).count();
    for (at, column) in layout.values.iter().enumerate() {
        let name = &layout.names[column.index];
        if options
            .rows
            .mode_channel
            .iter()
            .chain(&options.extra_channel)
            .any(|it| bare(it) == bare(name))
        {
            continue;
        }
        let (mut last, cells) = (BTreeMap::new(), || body.values[at..].iter().step_by(width));
        let runs_on = |(value, time): (&f64, &Time)| {
            value.fract() == 0.0
                && last.insert(*value as i64, *time).is_none_or(|it| it < *time)
                && 10 * last.len() <= times.len()
        };
        let may_name = (disorders > 0 || column.keeps_text) && cells().zip(times).all(runs_on);
        let changes = || cells().zip(cells().skip(1)).filter(|(a, b)| a != b).count();
        let is_doubtful = layout.device.is_none()
            && !options.table.wide
            && !options.is_waveform
            && width > 1
            && may_name;
        if is_doubtful && (disorders > 0 || 2 * changes() > times.len()) {
            return Err(format!(
                "column {} ({name}) may name tags or machines; give --tag-column or --device-column, or else --wide",
                column.index + 1
            ));
        } else if column.keeps_text {
            body.values[at..].iter_mut().step_by(width).for_each(|value| *value = f64::NAN);
            body.has_holes = true;
        }
    }
    Ok(())
}

/// An empty cell is a missing value, unless the table only shows what changed.
fn fill_empty_cells(
    part: &mut Part,
    by_exception: bool,
    filled_cells: &mut BTreeMap<String, usize>,
) {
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
        let held_cells = filled_cells.entry(series.channels[column].name.clone()).or_default();
        let (mut held, mut start) = (f64::NAN, 0);
        for end in filled.into_iter().chain([rows]) {
            let value = if end - start > longest { f64::NAN } else { held };
            *held_cells += if value.is_nan() { 0 } else { end - start };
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
