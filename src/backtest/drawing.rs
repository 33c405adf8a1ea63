//! What a report draws of one device.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
};

use crate::{
    engine::{Point, Scored},
    past::{Shape, Timeline, Trend, shapes},
    rows::kept::RowFormat,
    time::Time,
};

/// Over all devices, and at least for each.
const POINTS: usize = 20_000;
const VALUES: usize = 2_000_000;
const POINTS_AT_LEAST: usize = 300;
/// Rows on each side of a call that are drawn singly, and the calls of all devices that get them.
const CLOSE_ROWS: usize = 150;
pub const CLOSE_UPS: usize = 200;
const UNBLAMED_CHANNELS: usize = 8;

#[derive(Debug, Default)]
pub struct Drawing {
    format: Option<Arc<RowFormat>>,
    timeline: Timeline,
    latest: VecDeque<Point>,
    /// Rows that the last close-up still takes.
    wanted: usize,
    close_ups: Vec<Vec<Point>>,
    /// By the id of the call.
    pub shapes: BTreeMap<String, Vec<Shape>>,
}

impl Drawing {
    /// `call` is the id of one that this row has caused.
    pub(super) fn add(
        &mut self,
        time: Time,
        scored: &Scored<'_>,
        call: Option<String>,
        devices: usize,
    ) {
        let point = Point::of(time, scored);
        self.format.get_or_insert_with(|| scored.format.clone());
        if let Some(call) = call {
            self.shapes.insert(call, shapes(scored.format, &point));
            if std::mem::replace(&mut self.wanted, CLOSE_ROWS) == 0 {
                self.close_ups.push(self.latest.drain(..).collect());
            }
        }
        match self.close_ups.last_mut().filter(|_| self.wanted > 0) {
            Some(rows) => {
                rows.push(point.clone());
                self.wanted -= 1;
            }
            None => {
                self.latest.drain(..self.latest.len().saturating_sub(CLOSE_ROWS));
                self.latest.push_back(point.clone());
            }
        }
        let room = POINTS.min(VALUES / point.values.len()) / devices;
        self.timeline.add(point, room.max(POINTS_AT_LEAST));
    }

    /// With the channels that are named, and the first few. None, if no row was scored.
    pub fn trend(&self, named: &[&str]) -> Option<Trend> {
        let (format, mut timeline) = (self.format.as_ref()?, self.timeline.clone());
        self.close_ups.iter().for_each(|rows| timeline.refine(rows.clone()));
        let channels = format.channels.iter().map(|it| it.name.as_str()).zip(0..);
        let drawn = channels.filter(|(name, at)| *at < UNBLAMED_CHANNELS || named.contains(name));
        Some(timeline.trend(format, &drawn.collect::<Vec<_>>()))
    }

    /// In seconds.
    pub fn period(&self) -> f64 {
        self.format.as_ref().map_or(1.0, |format| format.timing.period.0 as f64 / 1e6)
    }
}
