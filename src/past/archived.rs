//! A device's past, read from the gateway's archive and journal.

use std::{io, path::PathBuf, sync::Arc};

use super::{Shape, Story, Timeline, Trend, shapes};
use crate::{
    archive::Reader,
    engine::{FINE_STEP, LONG_STEP, Point, STATISTICS},
    rows::{
        frame::Timing,
        kept::{KeptRow, RowFormat, Tier},
    },
    store,
    time::{DAY, Micros, Time},
};

const POINTS: usize = 1500;
/// Of a longer view, the rest comes from the long record.
const FINE_SPAN: Micros = 2 * DAY;
const EVENTS: usize = 2000;
/// With no channel named, so many of the first are given.
const UNNAMED: usize = 2;

pub struct Archived {
    pub state_dir: PathBuf,
    pub device: String,
    /// The newest points of the fine record.
    pub unwritten: Vec<KeptRow>,
}

impl Archived {
    /// That of its last events.
    pub fn story(&self) -> io::Result<Story> {
        let events = store::journal(&self.state_dir, Some(&self.device), EVENTS);
        let mut story = Story::default();
        events.map_err(io::Error::other)?.into_iter().for_each(|event| story.add(event));
        Ok(story)
    }

    /// For so long before `to`, or before its newest point.
    pub fn trend(&self, (span, to): (Micros, Option<Time>), names: &[String]) -> io::Result<Trend> {
        let (mut timeline, mut format, mut names) =
            (Timeline::default(), None::<Arc<RowFormat>>, names.to_vec());
        let (mut places, mut placed) = (Vec::<usize>::new(), 0);
        self.backwards((span, to), |row, step| {
            let channels = &format.get_or_insert_with(|| row.format.clone()).channels;
            if names.is_empty() {
                names.extend(channels.iter().take(UNNAMED).map(|it| it.name.clone()));
            }
            if std::mem::replace(&mut placed, row.format.id) != placed {
                let place =
                    |name: &String| row.format.channels.iter().position(|it| it.name == *name);
                places = names
                    .iter()
                    .map(|name| place(name).unwrap_or(row.format.channels.len()))
                    .collect();
            }
            let whole = Point::new(row.time, row.values);
            let levels = places.iter().flat_map(|at| whole.levels(*at));
            let values = whole.values[..STATISTICS].iter().copied().chain(levels).collect();
            // At its end, so that no fault is drawn before its time.
            let time = if step == LONG_STEP { row.time + step } else { row.time };
            let mut point = Point::new(time, values);
            point.span = [row.time, row.time + step];
            timeline.add(point, POINTS);
        })?;
        let format = format
            .unwrap_or_else(|| RowFormat::new(Vec::new(), Vec::new(), Timing::every(1)).into());
        let channels: Vec<(&str, usize)> = names.iter().map(String::as_str).zip(0..).collect();
        let names = format.channels.iter().map(|it| it.name.clone()).collect();
        Ok(Trend { names, ..timeline.trend(&format, &channels) })
    }

    pub fn shapes(&self, time: Time) -> io::Result<Vec<Shape>> {
        let mut found = None;
        self.backwards((LONG_STEP, Some(time)), |row, _| _ = found.get_or_insert(row))?;
        Ok(found
            .map(|row| shapes(&row.format, &Point::new(row.time, row.values)))
            .unwrap_or_default())
    }

    /// Gives the points, newest first, each with the time that it stands for.
    fn backwards(
        &self,
        (span, to): (Micros, Option<Time>),
        mut take: impl FnMut(KeptRow, Micros),
    ) -> io::Result<()> {
        let reader = Reader::new(&self.state_dir, &self.device);
        let mut fine =
            self.unwritten.iter().rev().cloned().chain(reader.rows(Tier::Fine)?.rev()).peekable();
        let mut long = reader.rows(Tier::Long)?.rev().peekable();
        let Some(to) = to.or_else(|| Some(fine.peek().or_else(|| long.peek())?.time)) else {
            return Ok(());
        };
        let mut reached = to + LONG_STEP;
        let fine = fine.skip_while(|row| row.time > to);
        for row in fine.take_while(|row| to - row.time <= span.min(FINE_SPAN)) {
            reached = row.time;
            take(row, FINE_STEP);
        }
        if to - reached < span - LONG_STEP || reached > to {
            let long = long.skip_while(|row| row.time + LONG_STEP > reached);
            long.take_while(|row| to - row.time <= span).for_each(|row| take(row, LONG_STEP));
        }
        Ok(())
    }
}
