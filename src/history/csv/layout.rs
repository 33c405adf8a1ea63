//! Works out from a file's first rows what each column holds.

use std::collections::BTreeSet;

use rayon::prelude::*;

use super::{
    head::{Head, Row},
    header::{Table, bare, table},
    times::TimeColumn,
};
use crate::decode::spelled::{Spelled, is_number, unit_of};
use crate::{
    decode::scalar::{self, Decimal},
    history::Options,
    names::{excerpt, list},
};

// Headers without case, spaces and marks, the likeliest first.
const TAG_HEADERS: &str = "tag tagname tagpath tagid tagindex varname valuename valueid entityid nodeid field \
    name channel signal metric variable parameter item point pointname pointid sensor key measurement";
const VALUE_HEADERS: &str = "value varvalue tagvalue val reading wert valeur valor";
/// A row fills the one of its type.
const TYPED_HEADERS: &str = "floatvalue realvalue doublevalue dblv intvalue integervalue longvalue longv \
    boolvalue booleanvalue boolv stringvalue strv";
const QUALITY_HEADERS: &str = "quality validity qc opcquality dataintegrity statuscode";
const UNIT_HEADERS: &str = "unit units uom engunit engunits unitofmeasurement einheit";
const DEVICE_HEADERS: &str =
    "device deviceid devicename asset assetid assetname machine machineid machinename equipment";
/// A table of no more columns may be a long one that was taken for wide.
pub const NARROW: usize = 6;

/// A column of values.
pub struct Column {
    pub index: usize,
    pub decimal: Option<Decimal>,
    /// What cells with another prefix are converted to. In a long table each tag has its own.
    pub unit: Option<String>,
    /// Whether its text may name a mode.
    pub keeps_text: bool,
    pub is_numeric: bool,
    /// In a wide table, the column that says whether it is good.
    pub quality: Option<usize>,
}

pub struct Layout {
    pub separator: u8,
    pub names: Vec<String>,
    pub body_start: usize,
    pub time: Option<TimeColumn>,
    pub device: Option<usize>,
    /// The column of channel names, in a table with one reading a row.
    pub tag: Option<usize>,
    /// Influx's column that names a field which is just called `value`.
    pub measurement: Option<usize>,
    pub quality: Option<usize>,
    pub unit: Option<usize>,
    /// In a long table, a row's value is the first of these that it fills.
    pub values: Vec<Column>,
    /// The time of each of those, where each has its own.
    pub own_times: Vec<TimeColumn>,
    /// Whether it is a time and then only values, none with a decimal comma.
    pub is_plain: bool,
}

impl Layout {
    pub fn find(head: &Head, options: &Options) -> Result<Self, String> {
        let declared = &options.table;
        let table = table(head, declared.header_line)?;
        let groups = TimeColumn::one_for_each(&table, declared);
        let time = groups
            .first()
            .map_or_else(|| TimeColumn::find(head, &table, declared), |it| Ok(Some(*it)))?;
        let free = |column: &usize| {
            !time.iter().chain(&groups).any(|time| time.columns().contains(column))
        };
        let columns = || (0..table.names.len()).filter(free);
        let is_value = |cell: &str| is_number(cell) || scalar::number(cell).is_some();
        let (numbers, texts): (Vec<usize>, Vec<usize>) = columns()
            .filter(|&column| table.column(column).next().is_some())
            .partition(|&column| table.column(column).any(is_value));
        let named =
            |name: &Option<String>| name.as_deref().map(|name| table.named(name)).transpose();
        let is_mode = |column: &usize| {
            options.rows.mode_channel.iter().any(|it| bare(it) == bare(&table.names[*column]))
        };

        let mut device =
            named(&declared.device_column)?.or(table.headed(DEVICE_HEADERS).filter(free));
        let others =
            || texts.iter().copied().filter(|column| Some(*column) != device && !is_mode(column));
        let mut tag = named(&declared.tag_column)?;
        let mut values: Vec<usize> =
            declared.value_column.iter().map(|it| table.named(it)).collect::<Result<_, _>>()?;
        if values.is_empty() {
            values.extend(table.headed(VALUE_HEADERS));
            values
                .extend(TYPED_HEADERS.split_whitespace().filter_map(|header| table.headed(header)));
            let sole: Vec<usize> =
                numbers.iter().copied().filter(|it| ![tag, device].contains(&Some(*it))).collect();
            let state = table.headed("entityid").and(table.headed("state"));
            values
                .extend(state.or((sole.len() == 1).then(|| sole[0])).filter(|_| values.is_empty()));
        }
        if tag.is_none()
            && !values.is_empty()
            && time.is_some()
            && groups.is_empty()
            && !declared.wide
        {
            let unheaded = table.names.iter().all(|name| name.starts_with("column "));
            let by_header = table
                .headed(TAG_HEADERS)
                .filter(|tag| Some(*tag) != device && !values.contains(tag));
            tag = by_header
                .or(others().find(|column| unheaded || tells_apart(&table, time, &[], *column)));
        }
        match tag {
            Some(_) if values.is_empty() => {
                return Err("give the column of its values with --value-column".into());
            }
            None if !declared.value_column.is_empty() => {
                return Err("give the column of its tags with --tag-column".into());
            }
            _ => {}
        }
        let measurement = table.headed("measurement").filter(|_| tag.is_some());
        if device.is_none() && groups.is_empty() {
            let keys = [tag, measurement];
            device = others().find(|it| {
                !keys.contains(&Some(*it))
                    && !values.contains(it)
                    && tells_apart(&table, time, &keys, *it)
            });
        }
        if tag.is_none() {
            values = columns()
                .filter(|it| Some(*it) != device && (groups.is_empty() || numbers.contains(it)))
                .collect();
        }
        let decimals = decimals(&table, &values, head.separator, options)?;
        if values.is_empty() {
            return Err("it has no column of values".into());
        }
        let is_plain = time.is_some_and(|time| time.columns() == [0])
            && values.len() + 1 == table.names.len()
            && tag.is_none()
            && !decimals.contains(&Some(Decimal::Comma));
        // A waveform's axes are sampled together.
        let is_apart = !groups.is_empty() && !options.is_waveform;
        let own_time =
            |column: &usize| groups.iter().rfind(|time| time.columns()[0] < *column).copied();
        let is_quality = |column: &usize| {
            table.mostly(*column, |cell| {
                ["good", "bad"].iter().any(|word| bare(cell).starts_with(word))
            })
        };
        let column = |(&index, decimal): (&usize, Option<Decimal>)| {
            let suffixes = table.column(index).filter_map(Spelled::split).map(|cell| cell.unit);
            let unit = declared
                .unit_of(options.renamed(&table.names[index]))
                .unwrap_or_else(|| unit_of(suffixes));
            Column {
                index,
                decimal,
                unit: (tag.is_none() && !is_apart).then(|| unit.into()),
                // A narrow table's text may turn out to name tags.
                keeps_text: is_mode(&index)
                    || (tag.is_some() && options.rows.mode_channel.is_some())
                    || (tag.is_none() && table.names.len() <= NARROW && texts.contains(&index)),
                is_numeric: numbers.contains(&index),
                quality: Some(index + 1).filter(|next| {
                    tag.is_none()
                        && texts.contains(next)
                        && is_quality(next)
                        && is_about(&table.names[*next], &table.names[index])
                }),
            }
        };
        Ok(Self {
            separator: head.separator,
            body_start: table.rows[0].start,
            own_times: values.iter().filter(|_| is_apart).filter_map(own_time).collect(),
            values: values.par_iter().zip(decimals).map(column).collect(),
            quality: tag
                .and(table.headed(QUALITY_HEADERS).or(texts.iter().copied().find(is_quality))),
            unit: tag
                .and(table.headed(UNIT_HEADERS))
                .filter(|it| ![tag, device].contains(&Some(*it))),
            names: table.names,
            is_plain,
            measurement,
            time,
            device,
            tag,
        })
    }

    /// Whether each row of its body is one reading.
    pub fn is_long(&self) -> bool {
        self.tag.is_some() || !self.own_times.is_empty()
    }

    pub fn describe(&self, options: &Options) -> String {
        let name = |column: usize| format!("`{}`", self.names[column]);
        let values = list(&self.values.iter().map(|column| name(column.index)).collect::<Vec<_>>());
        let shape = match self.tag {
            Some(tag) => format!("a long table, with tags in {} and values in {values}", name(tag)),
            None if self.is_long() => "a table with a column of times for each channel".into(),
            None => "a wide table".into(),
        };
        let others =
            [("devices", self.device), ("quality", self.quality), ("units", self.unit)].into_iter();
        let others: String =
            others.filter_map(|(what, it)| Some(format!(", {what} in {}", name(it?)))).collect();
        let time = self.time.map(|time| {
            format!("; {} has {}", name(time.columns()[0]), time.describe(&self.names, options))
        });
        format!("Read as {shape}{others}{}.", time.unwrap_or_default())
    }

    /// "line 7, column 3 (temp)".
    pub fn place(&self, line: u64, column: usize) -> String {
        format!("line {line}, column {} ({})", column + 1, self.names[column])
    }
}

/// Whether a column of qualities is that of the channel before it, and not of the whole row.
fn is_about(header: &str, channel: &str) -> bool {
    let stem = bare(channel);
    bare(header).starts_with(stem.strip_suffix("value").unwrap_or(&stem))
}

/// Whether a time, with its `keys`, comes again and again, but never twice for one
/// value of `column`.
fn tells_apart(
    table: &Table<'_>,
    time: Option<TimeColumn>,
    keys: &[Option<usize>],
    column: usize,
) -> bool {
    let Some(time) = time else { return false };
    let stamp = |row: &Row| {
        time.columns()
            .iter()
            .chain(keys.iter().flatten())
            .map(|&column| row.cell(column).to_string())
            .collect::<Vec<_>>()
    };
    let times: BTreeSet<_> = table.rows.iter().map(|row| stamp(row)).collect();
    let pairs: BTreeSet<_> = table.rows.iter().map(|row| (stamp(row), row.cell(column))).collect();
    4 * times.len() <= 3 * table.rows.len()
        && 10 * pairs.len() >= 9 * table.rows.len()
        && 2 * table.distinct(column) <= table.rows.len()
}

/// Each column's decimal mark: what its own cells prove, or else what the file's do.
fn decimals(
    table: &Table<'_>,
    columns: &[usize],
    separator: u8,
    options: &Options,
) -> Result<Vec<Option<Decimal>>, String> {
    let spelled = |column: usize| table.column(column).filter_map(Spelled::split);
    let proven: Vec<Option<Decimal>> = columns
        .par_iter()
        .map(|&column| {
            options.table.decimal.or_else(|| spelled(column).find_map(|cell| cell.proves()))
        })
        .collect();
    let of_file = proven.iter().flatten().next().copied();
    let hinges = |cell: &&str| Spelled::split(cell).is_some_and(|cell| cell.hinges_on_comma());
    let unclear = |&column: &usize| Some((column, table.column(column).find(hinges)?));
    if of_file.is_none()
        && separator != b';'
        && let Some((column, cell)) = columns.par_iter().find_map_first(unclear)
    {
        return Err(format!(
            "column {} ({}): the comma in {} could mark decimals or thousands; give --decimal comma or --decimal point",
            column + 1,
            table.names[column],
            excerpt(cell)
        ));
    }
    Ok(proven.into_iter().map(|own| own.or(of_file)).collect())
}
