//! A device's points over time, thinned so that the worst of every stretch stays, and no gap is bridged.

use serde::Serialize;

use super::{Levels, rounded};
use crate::{
    engine::{LEVELS, Point, STATISTICS},
    rows::kept::RowFormat,
    time::{Micros, Time},
};

#[derive(Clone, Debug, Default)]
pub struct Timeline {
    points: Vec<Point>,
    /// A point stands for 2 to this power of microseconds.
    coarseness: u32,
}

/// Columns for charts.
#[derive(Debug, Serialize)]
pub struct Trend {
    /// In epoch seconds.
    pub times: Vec<f64>,
    pub statistics: Vec<Vec<f32>>,
    pub channels: Vec<NamedLevels>,
    /// Of the channels that can be asked for.
    pub names: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct NamedLevels {
    pub name: String,
    #[serde(flatten)]
    pub levels: Levels,
}

impl Timeline {
    /// Keeps at most `room` points.
    pub fn add(&mut self, point: Point, room: usize) {
        let stretch = |time: Time| time.0 >> self.coarseness;
        match self.points.last_mut().filter(|last| stretch(last.span[0]) == stretch(point.span[0]))
        {
            Some(last) => last.absorb(&point),
            None => self.points.push(point),
        }
        while self.points.len() > room && self.coarseness < Micros::BITS - 1 {
            self.coarseness += 1;
            std::mem::take(&mut self.points).into_iter().for_each(|it| self.add(it, usize::MAX));
        }
    }

    /// Puts a run of single rows in place of the points that cover them.
    pub fn refine(&mut self, rows: Vec<Point>) {
        if let (Some(first), Some(last)) = (rows.first(), rows.last()) {
            self.points.retain(|point| !(first.time..=last.time).contains(&point.time));
        }
        self.points.extend(rows);
    }

    /// With these channels, each of which has a name and a place in the points.
    pub fn trend(&self, format: &RowFormat, channels: &[(&str, usize)]) -> Trend {
        let mut points: Vec<&Point> = self.points.iter().collect();
        points.sort_by_key(|point| point.time);
        let (mut rows, mut reached) = (Vec::<(Time, Option<&Point>)>::new(), None::<(Time, Time)>);
        let longest_step = format.timing.gap.0.max(1 << self.coarseness.min(62));
        for point in points {
            let gap = reached.filter(|(_, end)| point.span[0] - *end > longest_step);
            rows.extend(gap.map(|(time, _)| (time + (point.time - time) / 2, None)));
            rows.push((point.time, Some(point)));
            reached =
                Some((point.time, reached.map_or(point.span[1], |it| it.1.max(point.span[1]))));
        }
        let statistic = |at: usize| {
            rows.iter().map(|row| row.1.map_or(f32::NAN, |it| rounded(it.values[at]))).collect()
        };
        let channel = |(name, at): &(&str, usize)| NamedLevels {
            name: name.to_string(),
            levels: rows
                .iter()
                .map(|row| row.1.map_or([f64::NAN; LEVELS], |it| it.levels(*at)))
                .collect(),
        };
        Trend {
            times: rows.iter().map(|(time, _)| time.millis() as f64 / 1e3).collect(),
            statistics: (0..STATISTICS).map(statistic).collect(),
            channels: channels.iter().map(channel).collect(),
            names: channels.iter().map(|(name, _)| name.to_string()).collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{rows::frame::Timing, time::SECOND};

    #[test]
    fn a_spike_keeps_its_time_and_a_gap_stays_open() {
        let mut timeline = Timeline::default();
        for second in (0..200_000).filter(|it| !(50_000..60_000).contains(it)) {
            let [health, t2] = if second == 154_321 { [3.0, 50.0] } else { [99.0, 0.5] };
            let values = vec![health, t2, 0.5, 0.1, 0.1, f64::NAN, 7.0, 6.0, 1.0];
            timeline.add(Point::new(Time(second * SECOND), values), 1000);
        }
        let format = RowFormat::new(Vec::new(), Vec::new(), Timing::every(SECOND));
        let Trend { times, statistics, channels, .. } = timeline.trend(&format, &[("a", 0)]);
        let when = |holds: fn(f32) -> bool| {
            times
                .iter()
                .zip(&statistics[1])
                .filter(|it| holds(*it.1))
                .map(|it| *it.0)
                .collect::<Vec<_>>()
        };
        assert!((500..=1001).contains(&times.len()) && channels[0].levels.actual[9] == 7.0);
        assert_eq!(when(|t2| t2 > 1.0), [154_321.0]);
        assert!(matches!(when(f32::is_nan)[..], [50_000.0..60_000.0]));
    }
}
