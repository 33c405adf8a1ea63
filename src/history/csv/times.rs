//! Finds a table's time column, and reads its cells.

use jiff::tz::{Offset, TimeZone};

use super::{
    declared::{Declared, TimeUnit},
    head::Head,
    header::{Table, bare, sounds_like_time},
    text,
};
use crate::decode::spelled::Spelled;
use crate::{
    history::Options,
    time::{
        HOUR, Length, MINUTE, Micros, SECOND, Time,
        spelling::{Day, Stamp, offset_in},
    },
};

/// Days from a spreadsheet's day 0, 1899-12-30, to 1970-01-01.
const SPREADSHEET_EPOCH: f64 = 25_569.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TimeColumn {
    Dates([usize; 1]),
    /// A date, and a time of day beside it.
    Split([usize; 2]),
    Epoch([usize; 1]),
    SpreadsheetDays([usize; 1]),
    /// Since some start, in units of this many microseconds.
    Elapsed([usize; 1], f64),
    /// It is empty, and the rows are this many microseconds apart.
    Stepped([usize; 1], f64),
}

#[derive(Clone, Copy, Debug)]
pub enum RawTime {
    Exact(Time),
    Spelled(Stamp),
}

fn number(cell: &str) -> Option<f64> {
    fast_float2::parse(cell)
        .ok()
        .or_else(|| Spelled::split(cell).filter(|cell| cell.unit.is_empty())?.value(None))
}

impl TimeColumn {
    pub fn columns(&self) -> &[usize] {
        match self {
            Self::Dates(columns)
            | Self::Epoch(columns)
            | Self::SpreadsheetDays(columns)
            | Self::Stepped(columns, _)
            | Self::Elapsed(columns, _) => columns,
            Self::Split(columns) => columns,
        }
    }

    pub fn find(
        head: &Head,
        table: &Table<'_>,
        declared: &Declared,
    ) -> Result<Option<Self>, String> {
        let named = declared.time_column.as_deref().map(|name| table.named(name)).transpose()?;
        let all = || 0..table.names.len();
        let stamped = |column: usize, test: &dyn Fn(Stamp) -> bool| {
            table.mostly(column, |cell| Stamp::parse(cell).is_some_and(test))
        };
        let dated: Vec<usize> =
            all().filter(|&column| stamped(column, &|stamp| stamp.day != Day::Absent)).collect();
        let clock = all().find(|&column| stamped(column, &|stamp| stamp.day == Day::Absent));
        let is_hinted =
            |column: usize| named == Some(column) || sounds_like_time(&table.names[column]);
        let allowed =
            |column: &usize| named.is_none_or(|named| named == *column || Some(named) == clock);

        // LabVIEW leaves its column of times empty, and states their step.
        let step = head
            .rows
            .iter()
            .find(|row| row.cell(0) == "Delta_X")
            .and_then(|row| number(row.cell(1)));
        if let Some(step) = step.filter(|step| *step > 0.0 && table.column(0).next().is_none()) {
            return Ok(Some(Self::Stepped([0], step * 1e6)));
        }
        let best = dated
            .iter()
            .copied()
            .filter(allowed)
            .rev()
            .max_by_key(|&column| (table.distinct(column), is_hinted(column)));
        let at_midnight = |stamp: Stamp| stamp.since_midnight.is_none_or(|clock| clock == 0);
        let found = match (best, clock) {
            (Some(date), Some(clock)) if stamped(date, &at_midnight) => {
                Some(Self::Split([date, clock]))
            }
            (Some(date), _) => Some(Self::Dates([date])),
            (None, clock) => {
                let counted = all().filter(allowed).find_map(|column| {
                    Self::counted(table, column, is_hinted(column), declared).transpose()
                });
                counted.transpose()?.or(clock.filter(allowed).map(|clock| Self::Dates([clock])))
            }
        };
        let example =
            |column: usize| crate::names::excerpt(table.column(column).next().unwrap_or_default());
        let failed = named.or(all().find(|&column| {
            is_hinted(column) && table.mostly(column, |cell| number(cell).is_none())
        }));
        match (found, failed) {
            (None, Some(column)) => Err(format!(
                "column {} ({}): {} is not understood as a time; write times like 2027-01-31 14:00:00",
                column + 1,
                table.names[column],
                example(column)
            )),
            _ => Ok(found),
        }
    }

    /// Where a table is like groups of columns side by side, each with its own times.
    pub fn one_for_each(table: &Table<'_>, declared: &Declared) -> Vec<Self> {
        let time = |column: usize| match table.mostly(column, |cell| Stamp::parse(cell).is_some()) {
            true => Some(Self::Dates([column])),
            false => {
                let mut words = table.names[column].split(|c: char| !c.is_alphabetic());
                let is_hinted = sounds_like_time(&table.names[column])
                    || words.any(|it| it.len() > 1 && sounds_like_time(it));
                Self::counted(table, column, is_hinted, declared)
                    .ok()
                    .flatten()
                    .filter(|_| is_hinted)
            }
        };
        let used = (0..table.names.len())
            .rfind(|&it| table.column(it).next().is_some())
            .map_or(0, |last| last + 1);
        let groups = |stride: usize| {
            let times: Vec<Self> = (0..used).step_by(stride).map(time).collect::<Option<_>>()?;
            (times.len() > 1 && used % stride != 1 && time(1).is_none()).then_some(times)
        };
        (2..=4).filter(|_| declared.time_column.is_none()).find_map(groups).unwrap_or_default()
    }

    /// The zone of times that state none.
    pub fn zone(self, names: &[String], options: &Options) -> TimeZone {
        let stated = self.columns().iter().find_map(|&column| offset_in(&names[column]));
        stated
            .and_then(|it| Offset::from_seconds(it).ok())
            .map_or(options.zone.clone(), TimeZone::fixed)
    }

    pub fn describe(self, names: &[String], options: &Options) -> String {
        let zone = self.zone(names, options);
        let zone = zone
            .iana_name()
            .map(String::from)
            .or(zone.to_fixed_offset().ok().map(|it| format!("UTC{it}")));
        let zone = zone.unwrap_or("this machine's zone".into());
        match self {
            Self::Dates(_) | Self::Split(_) => {
                format!("times, in {zone} unless they say otherwise")
            }
            Self::Epoch(_) => "counts since 1970".into(),
            Self::SpreadsheetDays(_) => format!("a spreadsheet's day numbers, in {zone}"),
            Self::Elapsed(_, micros) => {
                format!("the time since a start, in units of {}", Length(micros as Micros))
            }
            Self::Stepped(_, micros) => {
                format!("no times, and the rows are {} apart", Length(micros as Micros))
            }
        }
    }

    /// A column of numbers, if they can only be times.
    fn counted(
        table: &Table<'_>,
        column: usize,
        is_hinted: bool,
        declared: &Declared,
    ) -> Result<Option<Self>, String> {
        let numbers: Vec<f64> = table.column(column).filter_map(number).collect();
        let steps = |test: fn(&f64, &f64) -> bool| {
            numbers.windows(2).filter(|pair| test(&pair[0], &pair[1])).count()
        };
        let (up, down) = (steps(f64::lt), steps(f64::gt));
        let in_order = 10 * up.min(down) <= up.max(down) && 10 * (up + down) + 1 >= numbers.len();
        let all = |test: &dyn Fn(f64) -> bool| {
            10 * numbers.iter().filter(|number| test(**number)).count() > 9 * numbers.len()
        };
        let is_recent = |number: f64| {
            Time::from_epoch(number).is_some_and(|time| {
                (9 * 100_000_000..41 * 100_000_000).contains(&(time.0 / SECOND))
            })
        };
        let name = bare(&table.names[column]);
        let endings =
            [("ms", TimeUnit::Ms), ("min", TimeUnit::Min), ("timeh", TimeUnit::H)].into_iter();
        let seconds =
            ["times", "sec", "secs", "seconds", "elapsed", "xvalue"].map(|it| (it, TimeUnit::S));
        let stated =
            endings.chain(seconds).find(|(ending, _)| name.ends_with(ending)).map(|it| it.1);
        let unit = match declared.time_unit.filter(|_| is_hinted) {
            _ if 2 * numbers.len() <= table.rows.len() => return Ok(None),
            Some(unit) => unit,
            None if all(&is_recent) && (in_order || is_hinted) => {
                return Ok(Some(Self::Epoch([column])));
            }
            None if !(in_order && is_hinted) => return Ok(None),
            None if stated.is_some() || !all(&|number| (32_000.0..73_000.0).contains(&number)) => {
                stated.unwrap_or(TimeUnit::S)
            }
            // A day's hours and minutes are no round decimals.
            None if name.starts_with("dat")
                || !all(&|it| (it * 100.0 - (it * 100.0).round()).abs() < 1e-6) =>
            {
                TimeUnit::Days
            }
            None => {
                return Err(format!(
                    "column {} ({}): {} could be a spreadsheet's day or a count of seconds; give --time-unit days or --time-unit s",
                    column + 1,
                    table.names[column],
                    numbers[0]
                ));
            }
        };
        let elapsed = |micros: Micros| Self::Elapsed([column], micros as f64);
        Ok(Some(match unit {
            TimeUnit::Ms => elapsed(1000),
            TimeUnit::S => elapsed(SECOND),
            TimeUnit::Min => elapsed(MINUTE),
            TimeUnit::H => elapsed(HOUR),
            TimeUnit::Days => Self::SpreadsheetDays([column]),
        }))
    }

    pub fn read<'a>(&self, cell: impl Fn(usize) -> &'a [u8]) -> Option<RawTime> {
        let first = text(cell(self.columns()[0]));
        Some(match *self {
            Self::Dates(_) => RawTime::Spelled(Stamp::parse(&first)?),
            Self::Split([_, clock]) => RawTime::Spelled(Stamp {
                day: Stamp::parse(&first)?.day,
                ..Stamp::parse(&text(cell(clock)))?
            }),
            Self::Stepped(..) => first.is_empty().then_some(RawTime::Exact(Time(0)))?,
            Self::Epoch(_) => RawTime::Exact(Time::from_epoch(number(&first)?)?),
            Self::Elapsed(_, micros) => RawTime::Exact(Time(
                (number(&first).filter(|n| (n * micros).abs() < 1e17)? * micros).round() as i64,
            )),
            Self::SpreadsheetDays(_) => {
                let days =
                    number(&first).filter(|days| (0.0..1e6).contains(days))? - SPREADSHEET_EPOCH;

                let local =
                    jiff::Timestamp::from_millisecond((days * 86_400e3).round() as i64).ok()?;
                let local = jiff::tz::Offset::UTC.to_datetime(local);
                let clock =
                    local.time().duration_since(jiff::civil::Time::midnight()).as_micros() as i64;
                RawTime::Spelled(Stamp {
                    day: Day::Known(local.year(), local.month(), local.day()),
                    since_midnight: Some(clock),
                    offset: None,
                })
            }
        })
    }
}
