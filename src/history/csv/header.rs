//! Finds a table's names and first rows of data among its titles, comments and units.

use std::collections::BTreeSet;

use rayon::prelude::*;

use super::head::{Head, Row};
use crate::decode::spelled::is_number;
use crate::names::list;

/// A header without case, spaces and marks.
pub fn bare(header: &str) -> String {
    header.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

pub fn sounds_like_time(name: &str) -> bool {
    const WORDS: &str =
        "time timestamp tstamp datetime date t ts zeit datum epoch elapsed seconds secs xvalue";
    let bare = bare(name.split(" (column").next().unwrap_or(name));
    let is_word = |stem: &str, unit: &str| {
        WORDS.split(' ').any(|word| word == stem) && (stem != "t" || unit.len() < 2)
    };
    let has_unit = |unit: &&str| bare.strip_suffix(unit).is_some_and(|stem| is_word(stem, unit));
    ["", "s", "sec", "ms", "min", "h", "utc"].iter().any(has_unit)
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

    pub fn headed(&self, headers: &str) -> Option<usize> {
        let names: Vec<String> = self.names.iter().map(|name| bare(name)).collect();
        headers.split_whitespace().find_map(|header| names.iter().position(|name| name == header))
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

/// Finds the header and the data below it, past titles, comments and a row of units.
pub fn table(head: &Head, header_line: Option<usize>) -> Result<Table<'_>, String> {
    let given = header_line.map(|line| head.rows.partition_point(|row| row.line <= line));
    let rows = &head.rows[given.unwrap_or(0)..];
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
        .into_par_iter()
        .filter(|&column| later.rows.iter().all(|row| is_number(row.cell(column))))
        .collect();
    let unused: Vec<usize> =
        (0..width).filter(|&column| later.column(column).next().is_none()).collect();
    // A logger's settings have their names where the data has nothing.
    let is_setting = |row: &Row| {
        unused.first() == Some(&0) && !row.cell(0).is_empty() && !row.cell(0).starts_with('#')
    };
    let is_data = |row: &&Row| match stamped {
        _ if is_setting(row) => false,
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
    let used = width - unused.len();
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
    // Beside a logger's own line or a row of units, the names have one for the time, fit the
    // table's width, differ more, and come first.
    let fits =
        |row: &Row| row.filled().count() <= width + 1 && !row.filled().skip(1).all(is_number);
    let is_timed = |row: &Row| {
        row.cells.iter().take(width).any(|it| sounds_like_time(it)) && !is_stamp(row.cell(1))
    };
    // Above a single column, only this tells a title from a name.
    let is_title = |row: &Row| {
        let is_apart = rows[..=first].iter().all(|next| next.line != row.line + 1);
        width == 1 && (is_apart || row.cell(0).starts_with("sep="))
    };
    let guessed = above.take(6).max_by_key(|row| {
        (!is_comment(row), !is_title(row), fits(row), is_timed(row), distinct(row))
    });
    let header = header_line.map_or(guessed, |line| head.rows.iter().find(|row| row.line == line));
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
