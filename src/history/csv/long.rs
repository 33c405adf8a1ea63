//! A table with one reading a row.

use std::collections::BTreeMap;

use super::{
    body::Body,
    header::bare,
    layout::Layout,
    part::{blank, channel},
};
use crate::decode::spelled::{factor, unit_of};
use crate::{
    decode::scalar::is_good_quality,
    fit::MAX_CHANNELS,
    history::{Options, Part},
    names::count,
    rows::frame::Cell,
    time::Time,
};

pub fn parts(
    body: &Body,
    times: &[Time],
    layout: &Layout,
    options: &Options,
    notes: &mut Vec<String>,
) -> Result<Vec<Part>, String> {
    let good = good_qualities(body);
    let mut suffixes = vec![Vec::new(); body.words.len()];
    for (row, _) in body.rows.iter().zip(&body.values).filter(|(_, value)| !value.is_nan()) {
        let own = &mut suffixes[row.tag as usize];
        own.extend((own.len() < 100).then_some(body.words[row.unit as usize].as_str()));
    }
    let unit = |(name, own): (&String, &Vec<_>)| {
        options.table.unit_of(options.renamed(name)).unwrap_or_else(|| unit_of(own.iter().copied()))
    };
    let units: Vec<&str> = body.words.iter().zip(&suffixes).map(unit).collect();
    let is_crowded = suffixes.iter().filter(|own| !own.is_empty()).count() > MAX_CHANNELS
        && options.target.is_none();
    let is_one_off = |tag: usize| is_crowded && suffixes[tag].len() <= 2;
    let one_offs =
        (0..suffixes.len()).filter(|&tag| is_one_off(tag) && !suffixes[tag].is_empty()).count();
    notes.extend(
        (one_offs > 0)
            .then(|| format!("Left out {} with no more than two values.", count(one_offs, "tag"))),
    );
    let mut parts: BTreeMap<u32, (Part, foldhash::HashMap<u32, u32>)> = BTreeMap::new();
    for ((row, &time), &value) in body.rows.iter().zip(times).zip(&body.values) {
        let name = body.words[row.tag as usize].as_str();
        // WinCC marks its own starts and stops with rows such as $RT_OFF$.
        if name.is_empty()
            || (name.starts_with('$') && name.ends_with('$'))
            || is_one_off(row.tag as usize)
        {
            continue;
        }
        let (part, slots) = parts
            .entry(row.device)
            .or_insert_with(|| (blank(body, row.device), Default::default()));
        let slot = *slots.entry(row.tag).or_insert(part.series.channels.len() as u32);
        if slot as usize == part.series.channels.len() {
            part.series.channels.push(channel(name, options)?);
            let unit = Some(units[row.tag as usize]).filter(|unit| !unit.is_empty());
            part.series.units.extend(unit.map(|unit| (options.renamed(name).into(), unit.into())));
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
        let unit = units[row.tag as usize];
        let mixed = || {
            format!(
                "{}: {name} is in `{own}` here, and otherwise in `{unit}`",
                layout.place(row.line, layout.values[0].index)
            )
        };
        let value =
            if usable && !is_text { value * factor(own, unit).ok_or_else(mixed)? } else { value };
        part.cells.push(Cell { time, slot, value: if usable { value } else { f64::NAN } });
    }
    if parts.is_empty() {
        return Err("its column of tag names is empty, or no name in it comes again".into());
    }
    Ok(parts.into_values().map(|(part, _)| part).collect())
}

/// Which of the body's words mean good quality. Historians disagree about codes, but in any
/// export worth reading the commonest one is good, unless it has OPC's own good codes.
fn good_qualities(body: &Body) -> Vec<bool> {
    let mut counts = vec![0_usize; body.words.len()];
    body.rows.iter().for_each(|row| counts[row.quality as usize] += 1);
    let is_opc =
        |word: usize| counts[word] > 0 && body.words[word].parse().is_ok_and(is_good_quality);
    let commonest = (0..counts.len())
        .rev()
        .max_by_key(|&word| counts[word])
        .filter(|_| !(0..counts.len()).any(is_opc));
    let is_good = |(index, word): (usize, &String)| {
        let word = bare(word);
        let says = |starts: &[&str]| starts.iter().any(|start| word.starts_with(start));
        let by_code = Some(index) == commonest || word.parse().is_ok_and(is_good_quality);
        word.is_empty() || says(&["good", "ok"]) || (by_code && !says(&["bad", "uncertain"]))
    };
    body.words.iter().enumerate().map(is_good).collect()
}
