//! The page's questions about a device's past.

use std::io;

use hyper::StatusCode;

use super::{JSON, Reply, Site, TEXT};
use crate::{
    daemon::messages::Request,
    names::unescape,
    past::archived::Archived,
    time::{Micros, Time},
};

const CHANNELS_AT_ONCE: usize = 8;
/// In seconds. It keeps sums of times within their range.
const FURTHEST: f64 = 1e11;

#[derive(Default)]
pub(super) struct Question {
    pub device: String,
    channels: Vec<String>,
    from: Option<Time>,
    to: Option<Time>,
    span: Option<Micros>,
}

pub(super) fn json(answer: impl serde::Serialize) -> io::Result<Vec<u8>> {
    Ok(serde_json::to_vec(&answer)?)
}

impl Question {
    pub fn of(query: &str) -> Self {
        let mut question = Self::default();
        for (key, value) in query.split('&').filter_map(|pair| pair.split_once('=')) {
            let micros =
                value.parse::<f64>().ok().map(|it| (it.clamp(0.0, FURTHEST) * 1e6) as Micros);
            match key {
                "name" => question.device = unescape(value).into(),
                "channel" => question.channels.push(unescape(value).into()),
                "from" => question.from = micros.map(Time),
                // A browser's times are cut to the millisecond.
                "to" => question.to = micros.map(|it| Time(it + 1000)),
                "span" => question.span = micros,
                _ => {}
            }
        }
        question.channels.truncate(CHANNELS_AT_ONCE);
        question
    }

    pub fn trend(&self, past: &Archived) -> io::Result<Vec<u8>> {
        let span = self.span.or(self.from.zip(self.to).map(|(from, to)| to - from));
        json(past.trend((span.unwrap_or_default(), self.to), &self.channels)?)
    }

    pub fn shapes(&self, past: &Archived) -> io::Result<Vec<u8>> {
        json(past.shapes(self.to.unwrap_or_default())?)
    }
}

impl Site {
    /// Reads on another thread, so that `/healthz` never waits for the disk.
    pub(super) async fn recall(
        &self,
        question: Question,
        answer: fn(&Question, &Archived) -> io::Result<Vec<u8>>,
    ) -> Option<Reply> {
        let (turn, device) = (self.reading.clone().lock_owned().await, question.device.clone());
        let unwritten = self.ask(|answer| Request::Unwritten(device.clone(), answer)).await?;
        let past = Archived { state_dir: self.paths.state_dir.clone(), device, unwritten };
        let read = tokio::task::spawn_blocking(move || (answer(&question, &past), turn).0);
        Some(match read.await.ok()? {
            Ok(body) => (StatusCode::OK, JSON, body.into()),
            Err(error) => (StatusCode::SERVICE_UNAVAILABLE, TEXT, format!("{error}\n").into()),
        })
    }
}
