//! A backtest as a page.

use std::collections::BTreeMap;

use askama::Template;
use jiff::tz::TimeZone;
use serde::Serialize;

use super::{
    Comparison, assets,
    backtest::{DEVICES_SHOWN, extent, figures, headline, verdict, worst_first},
    embedded, zone_id, zone_name,
};
use crate::{
    backtest::{Backtest, CLOSE_UPS, Track},
    past::{Shape, Story, Trend},
    time::Time,
};

#[derive(Template)]
#[template(path = "backtest.html")]
struct Page<'a> {
    name: &'a str,
    backtest: &'a Backtest,
    comparison: Option<&'a Comparison>,
    tracks: Vec<&'a Track>,
    zone: &'a TimeZone,
    data: String,
}

#[derive(Serialize)]
struct TrackData<'a> {
    story: &'a Story,
    trend: Option<Trend>,
    shapes: &'a BTreeMap<String, Vec<Shape>>,
    faults: &'a [[Time; 2]],
    period: f64,
}

pub fn backtest_page(
    name: &str,
    (backtest, comparison): (&Backtest, Option<&Comparison>),
    zone: &TimeZone,
) -> askama::Result<String> {
    let tracks = worst_first(backtest);
    let drawn =
        tracks.iter().take(DEVICES_SHOWN).map(|Track { story, drawing, faults, .. }| {
            let stages = story.episodes.iter().flat_map(|episode| &episode.stages);
            let blamed =
                stages.flat_map(|it| it.contributors.iter().take(3).filter(|it| it.share > 0.1));
            let trend = drawing.trend(&blamed.map(|it| it.channel.as_str()).collect::<Vec<_>>());
            TrackData { story, trend, shapes: &drawing.shapes, faults, period: drawing.period() }
        });
    let data = embedded(&drawn.collect::<Vec<_>>())?;
    Page { name, backtest, comparison, tracks, zone, data }.render()
}
