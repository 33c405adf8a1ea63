//! The stamping-press story: a real broker, the real daemon, and two simulated presses.

use std::{net::SocketAddr, path::Path, time::Duration};

use anyhow::{Context, Result, anyhow, bail, ensure};
use itertools::Itertools;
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
    history::{self, Options, model_file},
    simulate::{Die, Stamping},
    time::{Length, MINUTE, Micros, SECOND, Time},
    train::{TrainOptions, train},
};

const SAMPLE_RATE: f64 = 5120.0;
const G_PER_COUNT: f64 = 0.001;
const TRAINING: Micros = 20 * MINUTE;
const WEAR_STARTS: Micros = 10 * MINUTE;
const FAILURE: Micros = 40 * MINUTE;
const WEAR_AT_FAILURE: f64 = 1.0;
/// What a second of the story takes.
const FAST_SECOND: Duration = Duration::from_millis(7);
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
        "Started a broker on {broker}. Training on {} of a healthy simulated press: its raw accelerometer at {SAMPLE_RATE} Hz, stroke by stroke...",
        Length(TRAINING)
    ))?;
    train_model(folder.path())?;
    let path = folder.path().join("offkilter.toml");
    let monitor = format!(
        "topic = 'plant/{{device}}/vibration'\nmodel = 'press.json'\nscores_every = '100ms'\n\
         format = 'binary'\nbinary = {{ timestamp = true, scale = {G_PER_COUNT} }}"
    );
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

/// As `train healthy.txt --strokes --sample-rate 5120 --scale 0.001` does.
fn train_model(folder: &Path) -> Result<()> {
    let (mut press, path) = (Press::new(0), folder.join("healthy.txt"));
    let mut counts = (0..TRAINING / SECOND).flat_map(|_| press.second(0.0));
    std::fs::write(&path, counts.join("\n"))?;
    let choices: TrainOptions = toml::from_str(&format!(
        "waveform = {{ strokes = true, sample_rate = {SAMPLE_RATE:.1} }}"
    ))?;
    let options = Options { rows: choices.rows(), wav_scale: G_PER_COUNT, ..Options::default() };
    let history = history::load(&history::files(&[path])?, &options, &|_| {})?;
    let mut trained =
        train(history.series, history.timing, &choices.recipe()).map_err(|why| anyhow!(why))?;
    trained.wav_scale = G_PER_COUNT;
    Ok(model_file::write(&folder.join("press.json"), &trained)?)
}

/// A press whose rate wanders between 50 and 70 strokes a minute, and its sensor.
struct Press {
    machine: Stamping,
    strokes: u32,
    unsent: Vec<f64>,
}

impl Press {
    fn new(seed: u64) -> Self {
        Self { machine: Stamping::new(seed, SAMPLE_RATE), strokes: 0, unsent: Vec::new() }
    }

    fn second(&mut self, wear: f64) -> Vec<i16> {
        while self.unsent.len() < SAMPLE_RATE as usize {
            self.strokes += 1;
            let per_minute = 60.0 + 10.0 * (f64::from(self.strokes) / 40.0).sin();
            self.unsent.extend(self.machine.stroke(per_minute, Die { wear, ..Die::default() }));
        }
        self.unsent.drain(..SAMPLE_RATE as usize).map(|g| (g / G_PER_COUNT) as i16).collect()
    }
}

/// The presses, and an operator who listens.
struct Plant {
    links: mpsc::Receiver<Link>,
    client: Option<Client>,
    presses: [Press; 2],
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
        presses: [1, 2].map(Press::new),
        start: Time((wall_time().0 - FAILURE) / SECOND * SECOND),
        daemon_is_online: false,
        unconfirmed: 0,
        events: Vec::new(),
    };
    plant.until(|plant| plant.daemon_is_online).await?;
    say(format!(
        "\nTwo presses now run for {} in fast time. After {}, press-2's die starts to wear: burrs make the stripper hit harder, 60° after the main impact.\n",
        Length(FAILURE),
        Length(WEAR_STARTS)
    ))?;
    for second in 0..FAILURE / SECOND {
        plant.publish(second * SECOND).await?;
        sleep(FAST_SECOND).await;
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
        .filter(|event| event.device == "press-1" || event.time - plant.start < WEAR_STARTS)
        .count();
    say(format!("False alarms, from press-1 or before the wear: {false_alarms}."))?;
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
    format!("{:02}:{:02} min", elapsed / MINUTE, elapsed % MINUTE / SECOND)
}

impl Plant {
    async fn publish(&mut self, elapsed: Micros) -> Result<()> {
        let worn =
            ((elapsed - WEAR_STARTS) as f64 / (FAILURE - WEAR_STARTS) as f64).clamp(0.0, 1.0);
        for (index, wear) in [0.0, WEAR_AT_FAILURE * worn].into_iter().enumerate() {
            let mut payload = (self.start + elapsed).millis().to_le_bytes().to_vec();
            payload.extend(self.presses[index].second(wear).iter().flat_map(|it| it.to_le_bytes()));
            self.until(|plant| plant.unconfirmed < 16).await?;
            let topic = format!("plant/press-{}/vibration", index + 1);
            ensure!(
                self.client.as_ref().is_some_and(|client| client.publish(
                    topic,
                    payload,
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
