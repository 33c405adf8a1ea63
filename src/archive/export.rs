//! A device's kept rows as CSV.

use std::io::{self, Write};

use itertools::{EitherOrBoth, Itertools};

use super::Reader;
use crate::{
    engine::Point,
    history::Window,
    names::spreadsheet_text,
    rows::{
        channel::Channel,
        kept::{KeptRow, Tier},
    },
};

/// Every sample that is kept, in time order. Gives their number.
pub fn samples(reader: &Reader, window: &Window, out: impl Write) -> io::Result<usize> {
    let channels = channels(reader, &[Tier::Learning, Tier::Episodes, Tier::Recent])?;
    let sorted = |tier| io::Result::Ok(reader.rows(tier)?.sorted_by_key(|row| row.time));
    // Episodes that follow each other closely share rows.
    let episodes = sorted(Tier::Episodes)?.dedup_by(|a, b| a.time == b.time);
    let rows = union(union(reader.rows(Tier::Recent)?, sorted(Tier::Learning)?), episodes);
    let names = channels.iter().map(|channel| channel.name.clone()).collect();
    write(rows.filter(|row| window.contains(row.time)), names, out, |row| {
        row.format.places(&channels)
    })
}

/// The long record. Gives the number of its rows.
pub fn long(reader: &Reader, window: &Window, out: impl Write) -> io::Result<usize> {
    let channels = channels(reader, &[Tier::Long])?;
    let pairs = channels.iter().flat_map(|it| [it.name.clone(), format!("{} expected", it.name)]);
    let names = ["health".into()].into_iter().chain(pairs).collect();
    write(reader.rows(Tier::Long)?.filter(|row| window.contains(row.time)), names, out, |row| {
        let places = row.format.places(&channels).into_iter().map(|at| at.map(Point::width));
        [Some(0)].into_iter().chain(places.flat_map(|at| [at, at.map(|at| at + 1)])).collect()
    })
}

fn union(
    a: impl Iterator<Item = KeptRow>,
    b: impl Iterator<Item = KeptRow>,
) -> impl Iterator<Item = KeptRow> {
    a.merge_join_by(b, |a, b| a.time.cmp(&b.time)).map(|it: EitherOrBoth<_, _>| it.into_left())
}

fn channels(reader: &Reader, tiers: &[Tier]) -> io::Result<Vec<Channel>> {
    let formats: Vec<_> =
        tiers.iter().map(|tier| reader.formats(*tier)).flatten_ok().try_collect()?;
    let all = formats.iter().flat_map(|format| &format.channels);
    Ok(all.unique_by(|channel| &channel.name).cloned().collect())
}

/// `places` says where each column's value lies in rows of this one's format.
fn write(
    rows: impl Iterator<Item = KeptRow>,
    names: Vec<String>,
    out: impl Write,
    places: impl Fn(&KeptRow) -> Vec<Option<usize>>,
) -> io::Result<usize> {
    let (mut out, mut digits) = (csv::Writer::from_writer(out), ryu::Buffer::new());
    out.write_field("time")?;
    out.write_record(names.iter().map(|name| spreadsheet_text(name).into_owned()))?;
    let (mut count, mut format, mut columns) = (0, 0, Vec::new());
    for row in rows {
        if std::mem::replace(&mut format, row.format.id) != format {
            columns = places(&row);
        }
        out.write_field(row.time.to_string())?;
        for value in columns.iter().map(|at| at.map_or(f64::NAN, |at| row.values[at])) {
            match value {
                _ if row.is_mode(value) => out.write_field(&*spreadsheet_text(&row.mode_text))?,
                _ if value.is_finite() && f64::from(value as f32) == value && value.abs() < 1e7 => {
                    out.write_field(digits.format_finite(value as f32))?
                }
                _ if value.is_finite() => out.write_field(digits.format_finite(value))?,
                _ => out.write_field("")?,
            }
        }
        out.write_record(None::<&[u8]>)?;
        count += 1;
    }
    out.flush().map(|()| count)
}
