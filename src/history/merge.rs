//! Puts the parts read from all inputs together, into one series for each device.

use std::{collections::BTreeMap, path::Path};

use itertools::Itertools;

use super::{Error, History, Options, Part};
use crate::{
    names::{closest, count, list},
    rows::{
        frame::{Cell, Timing},
        series::{Series, timing_of_cells, timing_of_whole_rows},
    },
    time::{SECOND, Time},
};

pub(super) fn merge(
    mut parts: Vec<Part>,
    options: &Options,
    mut notes: Vec<String>,
) -> Result<History, Error> {
    let first_path = parts.first().map(|part| part.path.clone()).unwrap_or_default();
    let failed = |why: String| Error::new(&first_path, why);
    let exists = |name: &String| {
        parts.iter().any(|part| {
            part.series.column(name).is_some()
                || part.series.waveforms.iter().any(|waveform| waveform.source == *name)
        })
    };
    if let Some((old, _)) = options.rename.iter().find(|(_, new)| !exists(new)) {
        return Err(failed(format!("it has no channel `{old}` to rename")));
    }
    count_on(&mut parts, options);
    name_devices(&mut parts, &mut notes);
    let mut devices: BTreeMap<String, Vec<Part>> = BTreeMap::new();
    for part in parts {
        devices.entry(part.series.device.clone()).or_default().push(part);
    }
    if let Some(wanted) = &options.device {
        let names: Vec<String> = devices.keys().cloned().collect();
        devices.retain(|name, _| name == wanted);
        if devices.is_empty() {
            return Err(failed(format!("there is no device `{wanted}`, only {}", list(&names))));
        }
    }
    let mut wholes = Vec::new();
    let mut lacking = Vec::new();
    for parts in devices.into_values() {
        let mut whole = combine(parts);
        match select(&mut whole, options) {
            Ok(()) => wholes.push(whole),
            Err(why) => lacking.push((whole.series.device, Error::new(&whole.path, why))),
        }
    }
    if wholes.is_empty() {
        return Err(lacking
            .into_iter()
            .next()
            .map_or_else(|| failed("it holds no data".into()), |(_, error)| error));
    }
    notes.extend(
        lacking.iter().map(|(device, error)| format!("{device} is left out: {}.", error.message)),
    );

    wholes.iter_mut().for_each(|whole| put_in_order(whole, &mut notes));
    let timing = timing(&wholes, options).map_err(failed)?;
    let mut all = Vec::new();
    for mut whole in wholes {
        if whole.timing.is_none() && (timing.resampled || timing.by_exception) {
            scatter(&mut whole);
        }
        let span = whole
            .series
            .times
            .iter()
            .copied()
            .chain(whole.cells.iter().map(|it| it.time))
            .minmax()
            .into_option();
        if !whole.cells.is_empty() {
            let joined =
                whole.series.join(&whole.cells, &timing, |time| options.window.contains(time));
            joined.map_err(|why| Error::new(&whole.path, why))?;
        }
        let mut series = whole.series;
        series.retain_rows(|series, row, _| options.window.contains(series.times[row]));
        series.breaks.extend(options.window.excluded.iter().map(|[_, end]| *end));
        series.breaks.sort();
        match span {
            _ if !series.times.is_empty() => all.push(series),
            Some((first, last)) => notes.push(format!(
                "{} has no rows in the chosen time; it runs from {first} to {last}.",
                series.device
            )),
            None => notes.push(format!("{} has no usable rows.", series.device)),
        }
    }
    if all.is_empty() {
        return Err(failed(notes.pop().unwrap_or_default()));
    }
    notes.extend(
        options.window.excluded.iter().map(|[from, to]| format!("Excluded: {from} to {to}.")),
    );
    notes.push(super::account::of_rows(&all, &timing));
    Ok(History { series: all, timing, notes })
}

/// Lays files that have no times end to end, with a break between them.
fn count_on(parts: &mut [Part], options: &Options) {
    let period = options
        .target
        .as_ref()
        .map(|target| target.timing.period.0)
        .or(options.rows.period)
        .unwrap_or(SECOND);
    let mut next = Time(0);
    for part in parts.iter_mut().filter(|part| part.untimed) {
        part.series.breaks.push(next);
        for time in &mut part.series.times {
            (*time, next) = (next, next + period);
        }
    }
}

fn stem(path: &Path) -> String {
    let absolute = std::path::absolute(path).unwrap_or_default();
    absolute.file_stem().map_or("machine".into(), |stem| stem.to_string_lossy().into())
}

/// Parts that name no device are one machine, unless they contradict each other.
fn name_devices(parts: &mut [Part], notes: &mut Vec<String>) {
    let unnamed: Vec<usize> =
        (0..parts.len()).filter(|&index| parts[index].series.device.is_empty()).collect();
    let Some(&first) = unnamed.first() else { return };
    let clash = unnamed
        .iter()
        .any(|&a| unnamed.iter().any(|&b| a < b && contradict(&parts[a].series, &parts[b].series)));
    if clash {
        notes.push("The files give different values for the same times, so each is taken as a machine of its own.".into());
    }
    let mut named = parts.iter().map(|part| &part.series.device).filter(|name| !name.is_empty());
    let sole = named.next().filter(|first| named.all(|name| name == *first)).cloned();
    let common = sole.unwrap_or_else(|| stem(&parts[first].path));
    let stems: Vec<String> = unnamed.iter().map(|&index| stem(&parts[index].path)).collect();
    for (&index, own) in unnamed.iter().zip(&stems) {
        parts[index].series.device = match clash {
            true if stems.iter().filter(|other| *other == own).count() > 1 => {
                parts[index].path.display().to_string()
            }
            true => own.clone(),
            false => common.clone(),
        };
    }
}

/// Whether two tables cover the same time and disagree about it.
fn contradict(a: &Series, b: &Series) -> bool {
    let Some((first, last)) = b.times.first().zip(b.times.last()) else { return false };
    if a.times.first().is_none_or(|start| start > last)
        || a.times.last().is_none_or(|end| end < first)
    {
        return false;
    }
    let Some((in_a, in_b)) = a
        .channels
        .iter()
        .enumerate()
        .find_map(|(index, channel)| Some((index, b.column(&channel.name)?)))
    else {
        return false;
    };
    let within = (0..a.times.len()).filter(|&row| (*first..=*last).contains(&a.times[row]));
    let differs = |&row: &usize| {
        !b.times
            .binary_search(&a.times[row])
            .is_ok_and(|other| b.row(other)[in_b].to_bits() == a.row(row)[in_a].to_bits())
    };
    let (shared, differing) = within.take(200).fold((0, 0), |(shared, differing), row| {
        (shared + 1, differing + usize::from(differs(&row)))
    });
    shared > 10 && 2 * differing > shared
}

/// Turns a part's rows into single readings.
fn scatter(part: &mut Part) {
    let series = &mut part.series;
    for row in 0..series.times.len() {
        part.cells.extend((0..).zip(series.row(row)).map(|(slot, &value)| Cell {
            time: series.times[row],
            slot,
            value,
        }));
    }
    (series.times, series.values) = (Vec::new(), Vec::new());
}

fn combine(mut parts: Vec<Part>) -> Part {
    let mut whole = parts.remove(0);
    for mut part in parts {
        let width = whole.series.channels.len();
        let mut slots = Vec::new();
        for channel in &part.series.channels {
            slots.push(
                whole
                    .series
                    .column(&channel.name)
                    .unwrap_or(width + slots.iter().filter(|slot| **slot >= width).count()),
            );
        }
        if whole.cells.is_empty()
            && part.cells.is_empty()
            && slots.len() == width
            && slots.iter().all(|slot| *slot < width)
        {
            let start = whole.series.values.len();
            whole.series.values.resize(start + part.series.values.len(), f64::NAN);
            for (index, value) in part.series.values.iter().enumerate() {
                whole.series.values[start + index - index % width + slots[index % width]] = *value;
            }
            whole.series.times.append(&mut part.series.times);
        } else {
            scatter(&mut whole);
            scatter(&mut part);
            whole.cells.extend(
                part.cells
                    .iter()
                    .map(|cell| Cell { slot: slots[cell.slot as usize] as u32, ..*cell }),
            );
            let new = part.series.channels.iter().zip(&slots).filter(|(_, slot)| **slot >= width);
            whole.series.channels.extend(new.map(|(channel, _)| channel.clone()));
        }
        whole.by_exception |= part.by_exception || part.timing.is_some_and(|it| it.by_exception);
        whole.timing = whole.timing.filter(|_| part.timing.is_some() && whole.cells.is_empty());
        whole.series.breaks.append(&mut part.series.breaks);
        whole.series.units.append(&mut part.series.units);
        whole.series.other_columns.append(&mut part.series.other_columns);
        whole.series.mode_names.append(&mut part.series.mode_names);
        part.series.waveforms.retain(|waveform| !whole.series.waveforms.contains(waveform));
        whole.series.waveforms.append(&mut part.series.waveforms);
    }
    whole
}

/// Keeps only what the target model needs, and refuses a history that lacks any of it.
fn select(whole: &mut Part, options: &Options) -> Result<(), String> {
    let series = &mut whole.series;
    let mixed = series
        .waveforms
        .iter()
        .find(|a| series.waveforms.iter().any(|b| a.source == b.source && a != &b));
    if let Some(waveform) = mixed {
        return Err(format!(
            "the inputs give {} at different sample rates, or both as snapshots and as a stream",
            waveform.source
        ));
    }
    let Some(target) = &options.target else { return Ok(()) };
    let wanted = || target.inputs.names.iter().chain(&options.extra_channel);
    let missing: Vec<&String> = wanted().filter(|name| series.column(name).is_none()).collect();
    if let Some(first) = missing.first() {
        let others = series
            .channels
            .iter()
            .map(|channel| channel.name.as_str())
            .filter(|name| !wanted().any(|wanted| wanted == name));
        let hint = closest(first, others)
            .map(|other| format!(" (if `{other}` is meant, give --rename \"{other}={first}\")"));
        return Err(format!("it lacks {}{}", list(&missing), hint.unwrap_or_default()));
    }
    let mut slots = vec![None; series.channels.len()];
    wanted().filter_map(|name| series.column(name)).for_each(|column| slots[column] = Some(0));
    slots.iter_mut().flatten().zip(0..).for_each(|(slot, new)| *slot = new);
    whole
        .cells
        .retain_mut(|cell| slots[cell.slot as usize].inspect(|slot| cell.slot = *slot).is_some());
    series.retain_channels(|column| slots[column].is_some());
    Ok(())
}

fn put_in_order(whole: &mut Part, notes: &mut Vec<String>) {
    whole.cells.sort_by_key(|cell| (cell.time, cell.slot));
    whole.cells.dedup_by(|a, b| {
        (a.time, a.slot, a.value.to_bits()) == (b.time, b.slot, b.value.to_bits())
    });
    let mut clashes = whole
        .cells
        .windows(2)
        .filter(|pair| (pair[0].time, pair[0].slot) == (pair[1].time, pair[1].slot))
        .count();
    interleave_repeats(&mut whole.cells);
    let series = &mut whole.series;
    series.breaks.sort();
    if !series.times.is_sorted() {
        let mut order: Vec<usize> = (0..series.times.len()).collect();
        order.sort_by_key(|&row| series.times[row]);
        series.values = order.iter().flat_map(|&row| series.row(row)).copied().collect();
        series.times.sort();
    }
    let rows = series.times.len();
    series.retain_rows(|series, row, kept| {
        let same_time = kept > 0 && series.times[kept - 1] == series.times[row];
        let repeated = same_time
            && series
                .row(kept - 1)
                .iter()
                .zip(series.row(row))
                .all(|(a, b)| a.to_bits() == b.to_bits());
        clashes += usize::from(same_time && !repeated);
        !repeated
    });
    if series.times.len() < rows {
        notes.push(format!(
            "Left out: {} that came twice.",
            count(rows - series.times.len(), "row")
        ));
    }
    if clashes > 0 {
        notes.push(format!(
            "Taken as further samples: {} at the same time as another. That is right if the times are \
             too coarse, as when a spreadsheet drops the seconds. If clocks were set back in \
             autumn, give --timezone; if several machines are mixed, give --device-column.",
            count(clashes, "row")
        ));
    }
}

/// Where a channel has several readings at one time, puts all first readings before all second ones.
fn interleave_repeats(cells: &mut [Cell]) {
    for moment in cells
        .chunk_by_mut(|a, b| a.time == b.time)
        .filter(|moment| moment.windows(2).any(|pair| pair[0].slot == pair[1].slot))
    {
        let mut ranked: Vec<(usize, Cell)> = moment
            .chunk_by(|a, b| a.slot == b.slot)
            .flat_map(|run| run.iter().copied().enumerate())
            .collect();
        ranked.sort_by_key(|(rank, _)| *rank);
        moment.iter_mut().zip(ranked).for_each(|(place, (_, cell))| *place = cell);
    }
}

/// The target's timing, or else that of the longest history.
fn timing(wholes: &[Part], options: &Options) -> Result<Timing, String> {
    let longest = wholes.iter().max_by_key(|whole| whole.cells.len() + whole.series.values.len());
    let settled = options.target.as_ref().map(|target| target.timing);
    if let Some(timing) = settled.or(longest.and_then(|whole| whole.timing)) {
        return Ok(timing);
    }
    let own = match longest {
        Some(whole) if whole.cells.is_empty() => {
            timing_of_whole_rows(&whole.series.times, options.rows.irregular)
        }
        Some(whole) => {
            timing_of_cells(&whole.cells, &whole.series.channels, options.rows.irregular)
        }
        None => Timing::every(SECOND),
    };
    let by_exception = wholes.iter().any(|whole| whole.by_exception);
    options.rows.timing(Timing { by_exception, ..own }, wholes.iter().any(|whole| !whole.untimed))
}
