//! Works out from a file's first rows where its header is and what each column holds.

use std::collections::BTreeSet;

use super::{
    cell::{Decimal, Spelled, is_number},
    head::{Head, Row},
    times::TimeColumn,
};
use crate::{
    decode::scalar,
    history::Options,
    names::{excerpt, list},
};

const NAME_HEADERS: [&str; 18] = [
    "tag",
    "tagname",
    "tagpath",
    "tagid",
    "varname",
    "field",
    "name",
    "channel",
    "signal",
    "metric",
    "variable",
    "parameter",
    "item",
    "point",
    "pointname",
    "sensor",
    "key",
    "measurement",
];
const VALUE_HEADERS: [&str; 9] =
    ["value", "varvalue", "tagvalue", "floatvalue", "val", "reading", "wert", "valeur", "valor"];
const QUALITY_HEADERS: [&str; 6] =
    ["quality", "validity", "qc", "opcquality", "dataintegrity", "statuscode"];
const DEVICE_HEADERS: [&str; 10] = [
    "device",
    "deviceid",
    "devicename",
    "asset",
    "assetid",
    "assetname",
    "machine",
    "machineid",
    "machinename",
    "equipment",
];

/// A column of values.
pub struct Column {
    pub index: usize,
    pub decimal: Option<Decimal>,
    /// What cells with another prefix are converted to.
    pub unit: String,
    /// Whether its text may name a mode.
    pub keeps_text: bool,
    pub is_numeric: bool,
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
    pub values: Vec<Column>,
    /// Whether it is a time and then only values, none with a decimal comma.
    pub is_plain: bool,
}

/// A header without case, spaces and marks.
pub fn bare(header: &str) -> String {
    header.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// The data rows of the head, under their names.
pub struct Table<'a> {
    pub names: Vec<String>,
    pub rows: Vec<&'a Row>,
}

impl Table<'_> {
    pub fn column(&self, column: usize) -> impl Iterator<Item = &str> {
        self.rows.iter().map(move |row| row.cell(column)).filter(|cell| !cell.is_empty())
    }

    pub fn mostly(&self, column: usize, test: impl Fn(&str) -> bool) -> bool {
        let (passed, all) = self
            .column(column)
            .take(100)
            .fold((0, 0), |(passed, all), cell| (passed + usize::from(test(cell)), all + 1));
        all > 0 && 2 * passed >= all
    }

    pub fn distinct(&self, column: usize) -> usize {
        self.column(column).collect::<BTreeSet<_>>().len()
    }

    fn headed(&self, headers: &[&str]) -> Option<usize> {
        let names: Vec<String> = self.names.iter().map(|name| bare(name)).collect();
        headers.iter().find_map(|header| names.iter().position(|name| name == header))
    }

    pub fn named(&self, name: &str) -> Result<usize, String> {
        let found = self
            .names
            .iter()
            .position(|own| own == name)
            .or_else(|| self.names.iter().position(|own| bare(own) == bare(name)));
        found.ok_or_else(|| format!("it has no column `{name}`, only {}", list(&self.names)))
    }
}

impl Layout {
    pub fn find(head: &Head, options: &Options) -> Result<Self, String> {
        let table = table(head)?;
        let time = TimeColumn::find(&table, options)?;
        let free =
            |column: &usize| !time.as_ref().is_some_and(|time| time.columns().contains(column));
        let columns = || (0..table.names.len()).filter(free);
        let is_value = |cell: &str| is_number(cell) || scalar::number(cell).is_some();
        let texts: Vec<usize> = columns()
            .filter(|&column| {
                table.column(column).next().is_some() && !table.column(column).any(is_value)
            })
            .collect();
        let numbers: Vec<usize> =
            columns().filter(|&column| table.column(column).any(is_value)).collect();

        let mut device = match &options.device_column {
            Some(name) => Some(table.named(name)?),
            None => table.headed(&DEVICE_HEADERS).filter(free),
        };
        let others = || texts.iter().copied().filter(|column| Some(*column) != device);
        let value = table.headed(&VALUE_HEADERS).or((numbers.len() == 1).then(|| numbers[0]));
        let is_mode = |column: &usize| {
            options
                .rows
                .mode_channel
                .as_ref()
                .is_some_and(|mode| bare(mode) == bare(&table.names[*column]))
        };
        let unheaded = table.names.iter().all(|name| name.starts_with("column "));
        let tag = value.filter(|_| time.is_some()).and_then(|value| {
            let by_header =
                table.headed(&NAME_HEADERS).filter(|tag| Some(*tag) != device && *tag != value);
            by_header.or(others().find(|column| {
                !is_mode(column) && (unheaded || tells_apart(&table, time, &[], *column))
            }))
        });
        let measurement = table.headed(&["measurement"]).filter(|_| tag.is_some());
        if device.is_none() {
            device = others().find(|column| {
                ![tag, measurement].contains(&Some(*column))
                    && !is_mode(column)
                    && tells_apart(&table, time, &[tag, measurement], *column)
            });
        }
        let indexes: Vec<usize> = match tag.and(value) {
            Some(value) => vec![value],
            None => columns().filter(|column| Some(*column) != device).collect(),
        };
        let decimals = decimals(&table, &indexes, head.separator, options)?;
        if indexes.is_empty() {
            return Err("it has no column of values".into());
        }
        let is_plain = time.is_some_and(|time| time.columns() == [0])
            && indexes.len() + 1 == table.names.len()
            && tag.is_none()
            && !decimals.contains(&Some(Decimal::Comma));
        let column = |(index, decimal): (usize, Option<Decimal>)| Column {
            index,
            decimal,
            unit: if tag.is_some() { String::new() } else { commonest_unit(&table, index) },
            keeps_text: is_mode(&index) || (tag.is_some() && options.rows.mode_channel.is_some()),
            is_numeric: numbers.contains(&index),
        };
        let is_quality = |column: &usize| {
            table.mostly(*column, |cell| {
                ["good", "bad"].iter().any(|word| bare(cell).starts_with(word))
            })
        };
        Ok(Self {
            separator: head.separator,
            body_start: table.rows[0].start,
            values: indexes.iter().copied().zip(decimals).map(column).collect(),
            quality: tag
                .and(table.headed(&QUALITY_HEADERS).or(texts.iter().copied().find(is_quality))),
            names: table.names,
            is_plain,
            measurement,
            time,
            device,
            tag,
        })
    }

    /// "line 7, column 3 (temp)".
    pub fn place(&self, line: u64, column: usize) -> String {
        format!("line {line}, column {} ({})", column + 1, self.names[column])
    }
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

/// Finds the header and the data below it, past titles, comments and a row of units.
fn table(head: &Head) -> Result<Table<'_>, String> {
    let rows = &head.rows;
    let is_stamp = |cell: &str| crate::time::spelling::Stamp::parse(cell).is_some();
    let is_comment = |row: &Row| row.cell(0).starts_with('#') || row.cell(0).starts_with("//");
    let candidates: Vec<&Row> = rows
        .iter()
        .filter(|row| {
            !is_comment(row) && row.filled().any(|cell| is_number(cell) || is_stamp(cell))
        })
        .collect();
    let later = Table { names: Vec::new(), rows: candidates[candidates.len() / 2..].to_vec() };
    let mut widths: Vec<usize> = later.rows.iter().map(|row| row.cells.len()).collect();
    widths.sort_unstable();
    let width = *widths.get(widths.len() / 2).ok_or("it holds no numbers")?;
    let stamped = (0..width).find(|&column| later.mostly(column, is_stamp));
    let counted: Vec<usize> = (0..width)
        .filter(|&column| later.rows.iter().all(|row| is_number(row.cell(column))))
        .collect();
    let is_data = |row: &&Row| match stamped {
        _ if is_comment(row) || 2 * row.cells.len() <= width => false,
        Some(column) => is_stamp(row.cell(column)),
        None if counted.is_empty() => row.filled().any(is_number),
        None => {
            is_number(row.cell(counted[0]))
                && 2 * counted.iter().filter(|&&column| is_number(row.cell(column))).count()
                    > counted.len()
        }
    };
    let distinct = |row: &Row| row.filled().collect::<BTreeSet<_>>().len();
    let used = (0..width).filter(|&column| later.column(column).next().is_some()).count();
    let is_header =
        |row: &Row| !is_data(&row) && 2 * distinct(row) > used && 2 * row.cells.len() > width;
    // A line such as "Exported,2027-01-02" can pass for data, but then a header follows it.
    let begins = |index: &usize| {
        is_data(&&rows[*index])
            && !rows.iter().skip(index + 1).take(3).any(|row| {
                is_header(row)
                    && !is_comment(row)
                    && distinct(row) >= used
                    && !row.filled().any(is_number)
                    && rows[..*index].iter().all(|above| distinct(above) < used)
            })
    };
    let first = (0..rows.len()).find(begins).ok_or("it holds no rows of data")?;
    let above = rows[..first]
        .iter()
        .rev()
        .skip_while(|row| !is_header(row))
        .take_while(|row| is_header(row));
    // Of a row of names and a row of units, the names differ more, and come first.
    let header = above.take(4).max_by_key(|row| (!is_comment(row), distinct(row)));
    Ok(Table {
        names: names(header, width, head.separator),
        rows: rows[first..].iter().filter(is_data).collect(),
    })
}

fn names(header: Option<&Row>, width: usize, separator: u8) -> Vec<String> {
    let mut given = header.map(|header| header.cells.clone()).unwrap_or_default();
    if let Some(first) = given.first_mut() {
        *first = first.trim_start_matches('#').trim().into();
    }
    // A space also divides a date from its time, which then share one header.
    if separator == b' ' && given.len() + 1 == width {
        given.insert(0, String::new());
    }
    given.resize(width.max(given.len()), String::new());
    let mut seen = BTreeSet::new();
    let unique = |(index, name): (usize, String)| match seen.insert(name.clone()) {
        _ if name.is_empty() => format!("column {}", index + 1),
        true => name,
        false => format!("{name} (column {})", index + 1),
    };
    given.into_iter().enumerate().map(unique).collect()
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
        .iter()
        .map(|&column| options.decimal.or_else(|| spelled(column).find_map(|cell| cell.proves())))
        .collect();
    let of_file = proven.iter().flatten().next().copied();
    if of_file.is_none() && separator != b';' {
        for &column in columns {
            if let Some(cell) = table
                .column(column)
                .find(|cell| Spelled::split(cell).is_some_and(|cell| cell.hinges_on_comma()))
            {
                return Err(format!(
                    "column {} ({}): the comma in {} could mark decimals or thousands; give --decimal comma or --decimal point",
                    column + 1,
                    table.names[column],
                    excerpt(cell)
                ));
            }
        }
    }
    Ok(proven.into_iter().map(|own| own.or(of_file)).collect())
}

fn commonest_unit(table: &Table<'_>, column: usize) -> String {
    let mut units: Vec<&str> = table
        .column(column)
        .take(100)
        .filter_map(Spelled::split)
        .map(|cell| cell.unit)
        .filter(|unit| !unit.is_empty())
        .collect();
    units.sort_unstable();
    units
        .chunk_by(|a, b| a == b)
        .max_by_key(|run| run.len())
        .map_or_else(String::new, |run| run[0].into())
}
