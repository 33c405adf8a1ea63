//! Finds a table's time column, and settles what its cells mean by looking at all of them.

use jiff::tz::{Offset, TimeZone};

use super::{
    body::Body,
    declared::{Declared, TimeUnit},
    head::Head,
    header::{Table, bare, sounds_like_time},
    layout::Layout,
    text,
};
use crate::decode::spelled::Spelled;
use crate::{
    history::Options,
    time::{
        DAY, HOUR, Length, MINUTE, Micros, SECOND, Time,
        spelling::{DateOrder, Day, Stamp, offset_in},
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
    fn zone(self, layout: &Layout, options: &Options) -> TimeZone {
        let stated = self.columns().iter().find_map(|&column| offset_in(&layout.names[column]));
        stated
            .and_then(|it| Offset::from_seconds(it).ok())
            .map_or(options.zone.clone(), TimeZone::fixed)
    }

    pub fn describe(self, layout: &Layout, options: &Options) -> String {
        let zone = self.zone(layout, options);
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

/// The time of each row. A table that is newest first is turned round.
pub fn resolve(body: &mut Body, layout: &Layout, options: &Options) -> Result<Vec<Time>, String> {
    let (column, zone) = match layout.time {
        None => return Ok(vec![Time(0); body.rows.len()]),
        Some(TimeColumn::Stepped(_, step)) => {
            return Ok((0..body.rows.len())
                .map(|row| Time((row as f64 * step).round() as Micros))
                .collect());
        }
        Some(time) => (time.columns()[0], time.zone(layout, options)),
    };
    let order = date_order(body, layout, column, options)?;
    let candidates = |body: &Body, row: usize| match body.rows[row].time {
        RawTime::Exact(time) => Ok([time; 2]),
        RawTime::Spelled(stamp) => stamp.instants(order, &zone).map_err(|why| {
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
        body.reverse();
        all.reverse();
    }
    // Minutes and seconds alone turn over each hour.
    let turn = if all.iter().all(|[time, _]| time.0 < HOUR) { HOUR } else { DAY };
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
            true => early + (*before - early + turn / 2).div_euclid(turn).max(0) * turn,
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
    let Some((line, _)) = open().next().filter(|_| options.table.date_order.is_none()) else {
        return Ok(options.table.date_order.unwrap_or(DateOrder::DayFirst));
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
