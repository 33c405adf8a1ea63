//! The stamping-press story: a real broker, the real daemon, and two simulated presses.

use std::{fmt::Write, net::SocketAddr, time::Duration};

use anyhow::{Context, Result, anyhow, bail, ensure};
use tokio::{
    sync::{mpsc, watch},
    time::{sleep, timeout},
};

use super::say;
use crate::{
    alarm::{Event, Kind},
    config::{self, Endpoint},
    daemon::{
        Daemon, broker,
        messages::Request,
        mqtt::{self, Client, Delivery, Link, Notice},
        wall_time,
    },
    detect::Severity,
    history::model_file,
    rows::channel::{Channel, ChannelKind},
    rows::{align::Timing, series::Series},
    simulate::Press,
    time::{HOUR, Length, MINUTE, Micros, SECOND, Time},
    train::{Recipe, train},
};

const DESIGN: u64 = 7;
const TRAINING_ROWS: i64 = 100_000;
const DRIFT_STARTS: Micros = HOUR;
const FAILURE: Micros = 4 * HOUR;
const WEAR_AT_FAILURE: f64 = 3.0;
/// Seconds of the story that are published in one go, and the pause after them.
const BURST: i64 = 20;
const PAUSE: Duration = Duration::from_millis(25);
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
pub struct Arguments {
    /// Exit at the end of the story, instead of leaving the live page up
    #[arg(long)]
    once: bool,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let broker = broker::start().context("the embedded broker")?;
    say(format!(
        "Started a broker on {broker}. Training on {TRAINING_ROWS} samples of a healthy simulated press, 128 vibration bands each..."
    ))?;
    let trained = train(vec![healthy_history()], Timing::every(SECOND), &Recipe::default())
        .map_err(|why| anyhow!(why))?;
    model_file::write(&folder.path().join("press.json"), &trained)?;
    let path = folder.path().join("offkilter.toml");
    let monitor =
        "topic = \"plant/{device}/vibration\"\nmodel = \"press.json\"\nscores_every = \"100ms\"";
    std::fs::write(
        &path,
        format!(
            "instance = \"demo\"\n[mqtt]\nurl = \"mqtt://{broker}\"\n[http]\nlisten = \"127.0.0.1:0\"\n[[monitor]]\n{monitor}\n"
        ),
    )?;
    let daemon = Daemon::prepare(config::load(&path)?, &path)?;
    say(format!(
        "Live page: http://{}/#device=press-2",
        daemon.http_address().context("no page")?
    ))?;

    let (requests, once) = (daemon.requests(), arguments.once);
    let (outcome, ended) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        let _ = outcome.send(mqtt::block_on(story(broker, once)));
        let _ = requests.blocking_send(Request::Stop);
    });
    daemon.run()?;
    // After Ctrl-C the story has no outcome.
    ended.try_recv().map_or(Ok(()), |outcome| outcome?)
}

fn healthy_history() -> Series {
    let channels: Vec<Channel> = Press::channels()
        .into_iter()
        .map(|name| Channel { name, kind: ChannelKind::Process })
        .collect();
    let (mut press, mut values) =
        (Press::new(DESIGN, 0), vec![0.0; TRAINING_ROWS as usize * channels.len()]);
    values.chunks_mut(channels.len()).for_each(|row| press.sample(0.0, row));
    Series {
        times: (0..TRAINING_ROWS).map(|row| Time(row * SECOND)).collect(),
        channels,
        values,
        ..Series::default()
    }
}

/// The presses, and an operator who listens.
struct Plant {
    links: mpsc::Receiver<Link>,
    client: Option<Client>,
    presses: [Press; 2],
    bands: Vec<String>,
    start: Time,
    daemon_is_online: bool,
    unconfirmed: usize,
    events: Vec<Event>,
}

async fn story(broker: SocketAddr, once: bool) -> Result<()> {
    let endpoint = Endpoint::open(&format!("mqtt://{broker}")).map_err(|why| anyhow!(why))?;
    let mut plant = Plant {
        links: mqtt::spawn(
            watch::channel(endpoint).1,
            mqtt::Session::clean("demo-plant".into()),
            || None,
        ),
        client: None,
        presses: [1, 2].map(|seed| Press::new(DESIGN, seed)),
        bands: Press::channels(),
        start: Time((wall_time().0 - FAILURE) / SECOND * SECOND),
        daemon_is_online: false,
        unconfirmed: 0,
        events: Vec::new(),
    };
    plant.until(|plant| plant.daemon_is_online).await?;
    say(format!(
        "\nTwo presses now run for {} in fast time. After {}, some of press-2's bands start to rise and others to fall, each within its noise.\n",
        Length(FAILURE),
        Length(DRIFT_STARTS)
    ))?;
    for second in 0..FAILURE / SECOND {
        plant.publish(second * SECOND).await?;
        if second % BURST == 0 {
            sleep(PAUSE).await;
        }
    }
    let raised = |plant: &Plant, severity| {
        plant
            .events
            .iter()
            .find(|event| event.device == "press-2" && event.severity == severity)
            .map(|event| event.time)
    };
    plant.until(|plant| plant.unconfirmed == 0 && raised(plant, Severity::Alarm).is_some()).await?;
    let lead = |severity| {
        raised(&plant, severity)
            .map(|time| Length(plant.start + FAILURE - time))
            .context("there was no warning")
    };
    say(format!("  {}  press-2 fails\n", clock(FAILURE)))?;
    say(format!(
        "The warning came {} before the failure, and the alarm {} before it.",
        lead(Severity::Warning)?,
        lead(Severity::Alarm)?
    ))?;
    let false_alarms = plant
        .events
        .iter()
        .filter(|event| event.device == "press-1" || event.time - plant.start < DRIFT_STARTS)
        .count();
    say(format!("False alarms, from press-1 or before the drift: {false_alarms}."))?;
    if !once {
        say("\nThe presses keep running, for the live page. Ctrl-C ends the demo.")?;
        for second in FAILURE / SECOND.. {
            plant.publish(second * SECOND).await?;
            sleep(Duration::from_secs(1)).await;
        }
    }
    Ok(())
}

fn clock(elapsed: Micros) -> String {
    format!("{}:{:02} h", elapsed / HOUR, elapsed % HOUR / MINUTE)
}

impl Plant {
    async fn publish(&mut self, elapsed: Micros) -> Result<()> {
        let drift =
            ((elapsed - DRIFT_STARTS) as f64 / (FAILURE - DRIFT_STARTS) as f64).clamp(0.0, 1.0);
        let mut values = vec![0.0; self.bands.len()];
        for (index, wear) in [0.0, WEAR_AT_FAILURE * drift].into_iter().enumerate() {
            self.presses[index].sample(wear, &mut values);
            let mut payload = format!("{{\"time\":{}", (self.start + elapsed).millis());
            self.bands
                .iter()
                .zip(&values)
                .try_for_each(|(band, value)| write!(payload, ",\"{band}\":{value:.3}"))?;
            payload.push('}');
            self.until(|plant| plant.unconfirmed < 16).await?;
            let topic = format!("plant/press-{}/vibration", index + 1);
            ensure!(
                self.client.as_ref().is_some_and(|client| client.publish(
                    topic,
                    payload.into(),
                    Delivery::Confirmed
                )),
                "cannot publish"
            );
            self.unconfirmed += 1;
        }
        while let Ok(link) = self.links.try_recv() {
            self.hear(link)?;
        }
        Ok(())
    }

    async fn until(&mut self, done: impl Fn(&Self) -> bool) -> Result<()> {
        while !done(self) {
            let link = timeout(PATIENCE, self.links.recv())
                .await
                .ok()
                .flatten()
                .context("the daemon did not answer as expected")?;
            self.hear(link)?;
        }
        Ok(())
    }

    fn hear(&mut self, link: Link) -> Result<()> {
        match link {
            Link::Up(client) => {
                _ = self
                    .client
                    .insert(client)
                    .subscribe(&["offkilter/events/+".into(), "offkilter/status/+".into()])
            }
            Link::Down(why) => bail!(why),
            Link::Notice(Notice::Acknowledged(..)) => self.unconfirmed -= 1,
            Link::Notice(Notice::Message { topic, .. })
                if topic.starts_with(b"offkilter/status") =>
            {
                self.daemon_is_online = true
            }
            Link::Notice(Notice::Message { payload, .. }) => {
                let event: Event = serde_json::from_slice(&payload)?;
                let what = if event.active {
                    format!("{:?}", event.severity).to_uppercase()
                } else {
                    "cleared".into()
                };
                say(format!(
                    "  {}  {} {what}: {}",
                    clock(event.time - self.start),
                    event.device,
                    event.message
                ))?;
                self.events.extend(
                    Some(event).filter(|event| event.active && event.alarm == Kind::Condition),
                );
            }
            Link::Notice(_) => {}
        }
        Ok(())
    }
}
