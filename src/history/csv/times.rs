//! Finds a table's time column, and settles what its cells mean by looking at all of them.

use super::{
    body::Body,
    cell::Spelled,
    layout::{Layout, Table, bare},
    text,
};
use crate::{
    history::Options,
    time::{
        DAY, HOUR, SECOND, Time,
        spelling::{DateOrder, Day, Stamp},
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

fn sounds_like_time(name: &str) -> bool {
    let words = [
        "time",
        "timestamp",
        "tstamp",
        "datetime",
        "date",
        "t",
        "ts",
        "zeit",
        "datum",
        "epoch",
        "elapsed",
        "seconds",
        "secs",
    ];
    let bare = bare(name);
    ["", "s", "sec", "ms", "min", "h", "utc"].iter().any(|unit| {
        bare.strip_suffix(unit)
            .is_some_and(|stem| words.contains(&stem) && (stem != "t" || unit.len() < 2))
    })
}

impl TimeColumn {
    pub fn columns(&self) -> &[usize] {
        match self {
            Self::Dates(columns)
            | Self::Epoch(columns)
            | Self::SpreadsheetDays(columns)
            | Self::Elapsed(columns, _) => columns,
            Self::Split(columns) => columns,
        }
    }

    pub fn find(table: &Table<'_>, options: &Options) -> Result<Option<Self>, String> {
        let named = options.time_column.as_deref().map(|name| table.named(name)).transpose()?;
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

        let side_by_side = dated.len() > 1
            && dated.iter().enumerate().all(|(pair, column)| *column == dated[0] + 2 * pair);
        if side_by_side
            && named.is_none()
            && table.rows.iter().any(|row| row.cell(dated[0]) != row.cell(dated[1]))
        {
            return Err("each channel has a time column of its own; export them on one time column, or one reading a row".into());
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
                let counted = all()
                    .filter(allowed)
                    .find_map(|column| Self::counted(table, column, is_hinted(column)));
                counted.or(clock.filter(allowed).map(|clock| Self::Dates([clock])))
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

    /// A column of numbers, if they can only be times.
    fn counted(table: &Table<'_>, column: usize, is_hinted: bool) -> Option<Self> {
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
        if 2 * numbers.len() <= table.rows.len() {
            None
        } else if all(&is_recent) && (in_order || is_hinted) {
            Some(Self::Epoch([column]))
        } else if !(in_order && is_hinted) {
            None
        } else if all(&|number| (32_000.0..73_000.0).contains(&number))
            && (numbers[0] - numbers[numbers.len() - 1]).abs() < 0.1 * numbers.len() as f64
        {
            Some(Self::SpreadsheetDays([column]))
        } else {
            let units = [("ms", 1e3), ("min", 6e7), ("timeh", 3.6e9)];
            let unit =
                units.into_iter().find(|(ending, _)| bare(&table.names[column]).ends_with(ending));
            Some(Self::Elapsed([column], unit.map_or(1e6, |(_, micros)| micros)))
        }
    }

    pub fn read<'a>(&self, cell: impl Fn(usize) -> &'a [u8]) -> Option<RawTime> {
        let first = text(cell(self.columns()[0]));
        Some(match *self {
            Self::Dates(_) => RawTime::Spelled(Stamp::parse(&first)?),
            Self::Split([_, clock]) => RawTime::Spelled(Stamp {
                day: Stamp::parse(&first)?.day,
                ..Stamp::parse(&text(cell(clock)))?
            }),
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

/// The time of each row. A table that is newest first is turned round.
pub fn resolve(body: &mut Body, layout: &Layout, options: &Options) -> Result<Vec<Time>, String> {
    let Some(column) = layout.time.map(|time| time.columns()[0]) else {
        return Ok(vec![Time(0); body.rows.len()]);
    };
    let order = date_order(body, layout, column, options)?;
    let candidates = |body: &Body, row: usize| match body.rows[row].time {
        RawTime::Exact(time) => Ok([time; 2]),
        RawTime::Spelled(stamp) => stamp.instants(order, &options.zone).map_err(|why| {
            format!(
                "{}: {why}{}",
                layout.place(body.rows[row].line, column),
                if why.contains("zone") { "; give --timezone" } else { "" }
            )
        }),
    };
    let mut all =
        (0..body.rows.len()).map(|row| candidates(body, row)).collect::<Result<Vec<_>, _>>()?;
    let steps = |test: fn(&Time, &Time) -> bool| {
        all.windows(2).filter(|pair| test(&pair[0][0], &pair[1][0])).count()
    };
    if steps(Time::gt) > 2 * steps(Time::lt) {
        body.reverse(layout.values.len());
        all.reverse();
    }
    let mut previous = foldhash::HashMap::<[u32; 2], Time>::default();
    let needs_previous = |row: &super::body::Row, [early, late]: [Time; 2]| {
        early != late || matches!(row.time, RawTime::Spelled(Stamp { day: Day::Absent, .. }))
    };
    let times = body.rows.iter().zip(all).map(|(row, [early, late])| {
        if !needs_previous(row, [early, late]) {
            return early;
        }
        let before = previous.entry([row.device, row.tag]).or_insert(early + -1);
        *before = match early == late {
            // A time of day alone: the date turns at midnight.
            true => early + (*before - early + 12 * HOUR).div_euclid(DAY).max(0) * DAY,
            // The hour that comes twice in autumn: the second time round, times start again.
            false if early <= *before && late >= *before => late,
            false => early,
        };
        *before
    });
    Ok(times.collect())
}

fn date_order(
    body: &Body,
    layout: &Layout,
    column: usize,
    options: &Options,
) -> Result<DateOrder, String> {
    let open = || {
        body.rows.iter().filter_map(|row| match row.time {
            RawTime::Spelled(stamp @ Stamp { day: Day::Either(_, first, second), .. })
                if first != second =>
            {
                Some((row.line, stamp))
            }
            _ => None,
        })
    };
    let proof =
        |order| open().find(|(_, stamp)| stamp.order() == Some(order)).map(|(line, _)| line);
    let Some((line, _)) = open().next().filter(|_| options.date_order.is_none()) else {
        return Ok(options.date_order.unwrap_or(DateOrder::DayFirst));
    };
    match (proof(DateOrder::DayFirst), proof(DateOrder::MonthFirst)) {
        (Some(_), None) => return Ok(DateOrder::DayFirst),
        (None, Some(_)) => return Ok(DateOrder::MonthFirst),
        (Some(day), Some(month)) => {
            return Err(format!(
                "{} has the day first, but line {month} the month",
                layout.place(day, column)
            ));
        }
        (None, None) => {}
    }
    // Read the wrong way round, consecutive days lie a month apart.
    let span = |order| {
        let times = body.rows.iter().filter_map(|row| match row.time {
            RawTime::Spelled(stamp) => {
                stamp.instants(order, &jiff::tz::TimeZone::UTC).ok().map(|[time, _]| time)
            }
            RawTime::Exact(_) => None,
        });
        times.clone().max().zip(times.min()).map_or(0, |(last, first)| last - first)
    };
    match (span(DateOrder::DayFirst), span(DateOrder::MonthFirst)) {
        (day, month) if 5 * day < month => Ok(DateOrder::DayFirst),
        (day, month) if 5 * month < day => Ok(DateOrder::MonthFirst),
        _ => Err(format!(
            "{}: day and month could be either way round; give --date-order dmy or --date-order mdy",
            layout.place(line, column)
        )),
    }
}
