//! Listening to the broker without a model, for `record` and `decode`.

use std::{path::PathBuf, time::Duration};

use anyhow::{Context, Result, anyhow, bail, ensure};
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::watch,
};
use tracing::{info, warn};

use super::input::Zone;
use crate::{
    config::{self, Endpoint},
    daemon::{
        mqtt::{self, Delivery, Link, Notice},
        rebirth_request, wall_time,
    },
    decode::{
        self, Batch, Decoder, Format, Message, Source,
        topic::{Pattern, without_overlap},
    },
    names::list,
    time::{Length, Time},
};

#[derive(clap::Args)]
pub struct Tap {
    /// Take the broker, topics and formats from this configuration; its models need not exist yet
    #[arg(short, long, value_name = "FILE", conflicts_with_all = ["url", "format"])]
    config: Option<PathBuf>,
    /// A broker that asks for no password, as in mqtt://127.0.0.1:1883
    #[arg(long)]
    url: Option<String>,
    /// The topic, in which {device} and {channel} may name levels
    #[arg(long)]
    pub topic: Option<Pattern>,
    /// How payloads are laid out
    #[arg(long, value_enum, default_value_t, value_name = "NAME")]
    format: Format,
    #[command(flatten)]
    pub zone: Zone,
    /// Stop after this many messages
    #[arg(long, value_name = "N")]
    count: Option<u64>,
    /// Stop after this long
    #[arg(long = "for", value_name = "LENGTH")]
    length: Option<Length>,
}

pub struct Listener {
    endpoint: Option<Endpoint>,
    requests_rebirth: bool,
    pub decoders: Vec<Decoder>,
    pub batch: Batch,
    has_advised: bool,
}

impl Tap {
    pub fn is_configured(&self) -> bool {
        self.config.is_some()
    }

    /// `pattern` serves unless there is a configuration.
    pub fn listener(&self, pattern: Option<Pattern>) -> Result<Listener> {
        if let Some(path) = &self.config {
            let (endpoint, setup, decoders) = config::load_sources(path)?;
            ensure!(!decoders.is_empty(), "{} has no [[monitor]] with a topic", path.display());
            return Ok(Listener {
                endpoint: Some(endpoint),
                requests_rebirth: setup.sparkplug.request_rebirth,
                decoders,
                batch: Batch::default(),
                has_advised: false,
            });
        }
        let source =
            Source::new(pattern.context("give --config, or --url and --topic")?, self.format);
        let decoders =
            vec![Decoder::checked(source, &self.zone.get()).map_err(|why| anyhow!(why))?];
        let endpoint =
            self.url.as_deref().map(Endpoint::open).transpose().map_err(|why| anyhow!(why))?;
        Ok(Listener {
            endpoint,
            requests_rebirth: false,
            decoders,
            batch: Batch::default(),
            has_advised: false,
        })
    }
}

impl Listener {
    /// Fills the batch.
    pub fn decode(&mut self, message: Message<'_>, arrival: Option<Time>) -> Result<(), String> {
        let decoder = self.decoders.iter_mut().find(|decoder| decoder.matches(message.topic));
        let decoder = decoder.ok_or("its topic does not fit; give one as TOPIC=FILE")?;
        decoder.decode(message, arrival, &mut self.batch)?;
        if !std::mem::replace(&mut self.has_advised, true)
            && let Some(advice) = advice(decoder.source(), message, &self.batch)
        {
            warn!("{advice}");
        }
        Ok(())
    }

    /// Passes on each message, with its batch or its fault, and whether more are waiting. Ends when
    /// `tap` says so, or on Ctrl-C, and returns how many there were.
    pub fn run(
        &mut self,
        tap: &Tap,
        mut take: impl FnMut(Message<'_>, Time, Result<&Batch, String>, bool) -> Result<()>,
    ) -> Result<u64> {
        let endpoint = self.endpoint.clone().context("give --url or --config to reach a broker")?;
        let filters = without_overlap(
            self.decoders.iter().map(|decoder| decoder.source().filter()).collect(),
        );
        mqtt::block_on(async {
            // An id of its own, so that it never evicts the daemon.
            let id = format!("offkilter-listen-{:08x}", fastrand::u32(..));
            let mut links =
                mqtt::spawn(watch::channel(endpoint).1, mqtt::Session::clean(id), || None);
            let (mut interrupt, mut terminate) =
                (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
            let mut end = std::pin::pin!(tokio::time::sleep(
                tap.length.map_or(Duration::MAX, |length| Duration::from_micros(length.0 as u64))
            ));
            let (mut client, mut received, mut asked) = (None, 0, std::collections::HashMap::new());
            while tap.count.is_none_or(|count| received < count) {
                let link = tokio::select! {
                    Some(link) = links.recv() => link,
                    _ = interrupt.recv() => break,
                    _ = terminate.recv() => break,
                    () = &mut end => break,
                };
                match link {
                    Link::Up(connected) => {
                        filters
                            .chunks(mqtt::FILTERS_A_REQUEST)
                            .for_each(|it| _ = connected.subscribe(it));
                        client = Some(connected);
                    }
                    Link::Down(why) if client.is_none() => bail!(why),
                    Link::Down(why) => warn!("{why}"),
                    Link::Notice(Notice::Subscribed(granted)) if granted.contains(&false) => {
                        bail!("the broker refuses a subscription to {}", list(&filters))
                    }
                    Link::Notice(Notice::Subscribed(_)) => info!("listening to {}", list(&filters)),
                    Link::Notice(Notice::Message { topic, payload, retained, .. }) => {
                        let (topic, arrival) = (String::from_utf8_lossy(&topic), wall_time());
                        let message = Message { topic: &topic, payload: &payload, retained };
                        if !self.decoders.iter().any(|decoder| decoder.matches(&topic)) {
                            continue;
                        }
                        let decoded = self.decode(message, Some(arrival));
                        for notice in self.batch.notices.iter().filter(|_| self.requests_rebirth) {
                            if let decode::Notice::NeedsBirth(node) = notice
                                && asked
                                    .get(node)
                                    .is_none_or(|at| arrival - *at > crate::time::MINUTE)
                                && let Some((client, (topic, payload))) =
                                    client.as_ref().zip(rebirth_request(node))
                            {
                                client.publish(topic, payload, Delivery::Once);
                                asked.insert(node.clone(), arrival);
                            }
                        }
                        received += 1;
                        take(message, arrival, decoded.map(|()| &self.batch), !links.is_empty())?;
                    }
                    Link::Notice(_) => {}
                }
            }
            if received == 0 {
                warn!("no message came on {}", list(&filters));
            }
            Ok(received)
        })?
    }
}

/// Almost anything reads as plain JSON, so a forgotten format gives nonsense and no error.
fn advice(source: &Source, message: Message<'_>, batch: &Batch) -> Option<String> {
    let is_lone_value =
        matches!(&batch.readings[..], [reading] if batch.text(reading.channel) == "value");
    if is_lone_value && source.topic.as_str().contains(['+', '#']) && source.topic.as_str() != "#" {
        return Some("each topic is taken for a device with one channel; if each is a tag, mark its level with {channel}".into());
    }
    let channels = |batch: &Batch| -> Vec<String> {
        batch.readings.iter().map(|reading| batch.text(reading.channel).into()).collect()
    };
    let plain = channels(batch);
    let fits = |format: &Format| {
        let (mut other, mut batch) = (
            Decoder::new(Source::new(source.topic.clone(), *format), jiff::tz::TimeZone::UTC),
            Batch::default(),
        );
        other.decode(message, None, &mut batch).is_ok()
            && batch.readings.iter().any(|reading| reading.time.is_some())
            && channels(&batch) != plain
    };
    let vendors = [
        Format::Kepware,
        Format::Opcua,
        Format::Telegraf,
        Format::Senml,
        Format::Neuron,
        Format::Thingsboard,
    ];
    let fitting = vendors
        .into_iter()
        .filter(|_| source.format == Format::Json && source.mapping.0.is_empty())
        .find(fits)?;
    Some(format!("this looks like --format {}", format!("{fitting:?}").to_lowercase()))
}
