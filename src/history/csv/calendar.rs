//! Decides what a table's times mean, by looking at all of them.

use super::{
    body::Body,
    layout::Layout,
    times::{RawTime, TimeColumn},
};
use crate::{
    history::Options,
    time::{
        DAY, HOUR, Micros, Time,
        spelling::{DateOrder, Day, Stamp},
    },
};

/// The time of each row. A table that is newest first is turned round.
pub fn resolve(body: &mut Body, layout: &Layout, options: &Options) -> Result<Vec<Time>, String> {
    let (column, zone) = match layout.time {
        None => return Ok(vec![Time(0); body.rows.len()]),
        Some(TimeColumn::Stepped(_, step)) => {
            return Ok((0..body.rows.len())
                .map(|row| Time((row as f64 * step).round() as Micros))
                .collect());
        }
        Some(time) => (time.columns()[0], time.zone(&layout.names, options)),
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
