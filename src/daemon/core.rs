//! The engine, fed with the broker's messages, with requests and with the clocks.

use std::{collections::VecDeque, time::Instant};

use serde_json::json;
use tokio::sync::watch;
use tracing::{error, info, warn};

use super::{
    control::{Query, Request, Response},
    courier::Report,
    dispatch::{Dispatch, Outlet},
    mqtt::{Client, EVICTED, Link, Notice},
    wall_time,
};
use crate::{
    alarm::{Book, Cause, Command, Finding},
    config::{Config, Endpoint, Setup},
    decode::{Message, topic::without_overlap},
    engine::{Counts, Engine, Loss, Output, Part, Plan, Remembered, Standing},
    limits,
    names::{escape, list, printable, unescape},
    store,
    time::{Micros, Now, SECOND, Time},
};

/// A broker that is back within this time was only restarted.
const BROKER_GRACE: Micros = 10 * SECOND;
/// This long without once catching up is overload, and as long without a backlog is the end of it.
const OVERLOAD: Micros = 5 * SECOND;

/// Falling behind for longer than this does not count as anybody's silence.
const STALL: Micros = 2 * SECOND;

pub struct Metrics {
    pub counts: Counts,
    pub census: [u64; Standing::ALL.len()],
    pub courier: Report,
    pub listening: bool,
    pub overloaded: bool,
    pub connections: u64,
    pub commands_refused: u64,
    pub reloads_refused: u64,
}

pub struct Core {
    pub outlet: Outlet,
    engine: Engine,
    setup: Setup,
    endpoint: watch::Sender<Endpoint>,
    courier: watch::Receiver<Report>,
    command_topic: Option<String>,
    save_every: Micros,
    started: Instant,
    /// What the wall clock showed at `started`, as of the last tick.
    wall_start: Time,
    saved: Micros,
    client: Option<Client>,
    filters: Vec<String>,
    /// The filters of each SUBSCRIBE that has no answer yet.
    asked: VecDeque<Vec<String>>,
    refused_filters: Vec<String>,
    listening: bool,
    link_trouble: Option<String>,
    unread_store: Option<String>,
    /// When the broker last had no trouble, and when it last had some.
    broker_sound: Micros,
    broker_troubled: Micros,
    caught_up: Micros,
    behind: Micros,
    overloaded: bool,
    connections: u64,
    commands_refused: u64,
    reloads_refused: u64,
}

impl Core {
    pub fn new(
        config: Config,
        book: Book,
        devices: Vec<(String, Remembered)>,
        endpoint: watch::Sender<Endpoint>,
        courier: watch::Receiver<Report>,
    ) -> Self {
        let (mut outlet, now) = (Outlet::default(), Now { wall: wall_time(), steady: 0 });
        outlet.requests_rebirth = config.setup.sparkplug.request_rebirth;
        let mut engine = Engine::new(config.plan, book, devices, now, &mut outlet);
        engine.set_link(false, now, &mut outlet);
        Self {
            outlet,
            engine,
            command_topic: config
                .allow_commands
                .then(|| format!("{}/commands/", config.setup.prefix)),
            setup: config.setup,
            endpoint,
            courier,
            save_every: config.save_every,
            started: Instant::now(),
            wall_start: now.wall,
            saved: 0,
            client: None,
            filters: Vec::new(),
            asked: VecDeque::new(),
            refused_filters: Vec::new(),
            listening: false,
            link_trouble: None,
            unread_store: None,
            broker_sound: 0,
            broker_troubled: -BROKER_GRACE,
            caught_up: 0,
            behind: -OVERLOAD,
            overloaded: false,
            connections: 0,
            commands_refused: 0,
            reloads_refused: 0,
        }
    }

    fn now(&self) -> Now {
        let steady = self.started.elapsed().as_micros() as Micros;
        Now { wall: self.wall_start + steady, steady }
    }

    pub fn plan(&self) -> &Plan {
        self.engine.plan()
    }

    pub fn on_link(&mut self, link: Link) {
        match link {
            Link::Notice(Notice::Message { topic, payload, retained }) => {
                let message = Message {
                    topic: std::str::from_utf8(&topic).unwrap_or_default(),
                    payload: &payload,
                    retained,
                };
                match self
                    .command_topic
                    .as_ref()
                    .and_then(|commands| message.topic.strip_prefix(commands))
                {
                    Some(device) => self.on_command_message(&unescape(device), message),
                    None => self.engine.handle(message, self.now(), &mut self.outlet),
                }
            }
            Link::Up(client) => {
                (self.client, self.connections) = (Some(client), self.connections + 1);
                (self.filters, self.asked, self.refused_filters) = Default::default();
                self.subscribe();
            }
            Link::Notice(Notice::Subscribed(granted)) => {
                let answers = self.asked.pop_front().unwrap_or_default().into_iter().zip(granted);
                self.refused_filters
                    .extend(answers.filter(|(_, granted)| !granted).map(|(filter, _)| filter));
                if !self.listening {
                    info!(
                        "connected to {}, watching {}",
                        *self.endpoint.borrow(),
                        list(&self.filters)
                    );
                }
                self.set_listening(true, None);
            }
            Link::Down(why) => {
                if self.link_trouble.as_ref() != Some(&why) {
                    warn!("{}", printable(&why));
                }
                if why.contains(EVICTED) {
                    self.broker_troubled = self.now().steady;
                }
                self.client = None;
                self.set_listening(false, Some(why));
            }
            Link::Notice(_) => {}
        }
    }

    fn set_listening(&mut self, listening: bool, trouble: Option<String>) {
        self.link_trouble = trouble;
        self.engine.set_link(listening, self.now(), &mut self.outlet);
        if std::mem::replace(&mut self.listening, listening) != listening {
            self.outlet.pending.push(Dispatch::Listening(listening));
        }
    }

    /// Brings the subscriptions in line with the plan, adding before removing so that nothing is missed.
    fn subscribe(&mut self) {
        let Some(client) = &self.client else { return };
        let sources = self
            .engine
            .plan()
            .monitors
            .iter()
            .flat_map(|monitor| &monitor.decoders)
            .map(|decoder| decoder.source().filter());
        let wanted = without_overlap(
            sources.chain(self.command_topic.as_ref().map(|topic| format!("{topic}+"))).collect(),
        );
        let new: Vec<String> = wanted
            .iter()
            .filter(|filter| {
                !self.filters.contains(filter) || self.refused_filters.contains(filter)
            })
            .cloned()
            .collect();
        if !new.is_empty() && client.subscribe(&new) {
            self.asked.push_back(new);
        }
        self.filters
            .iter()
            .filter(|filter| !wanted.contains(filter))
            .for_each(|filter| _ = client.unsubscribe(filter));
        (self.filters, self.refused_filters) = (wanted, Vec::new());
    }

    fn on_command_message(&mut self, device: &str, message: Message<'_>) {
        let command = match message {
            Message { payload: [], .. } => return,
            Message { retained: true, .. } => Err("retained commands are never carried out".into()),
            _ if message.payload.len() > limits::COMMAND_BYTES => {
                Err(format!("a command has at most {} bytes", limits::COMMAND_BYTES))
            }
            _ => serde_json::from_slice(message.payload).map_err(|error| error.to_string()),
        };
        self.on_remote_command(device, command);
    }

    fn on_remote_command(&mut self, device: &str, command: Result<Command, String>) {
        let outcome = command.and_then(|mut command| {
            self.command_topic
                .as_ref()
                .ok_or("commands over MQTT are off; set `allow_commands = true` under [mqtt]")?;
            command.by.get_or_insert_with(|| "mqtt".into());
            self.engine.command(device, &command, self.now(), &mut self.outlet)
        });
        if let Err(why) = outcome {
            self.commands_refused += 1;
            self.outlet.lost(Loss::Unreadable, format_args!("a command for {device}: {why}"));
            if device.len() <= limits::NAME_BYTES {
                let topic = format!("{}/refusals/{}", self.setup.prefix, escape(device));
                self.outlet.pending.push(Dispatch::Publish(
                    topic,
                    json!({"device": device, "message": why}).to_string().into(),
                ));
            }
        }
    }

    pub fn on_request(&mut self, request: Request) {
        let now = self.now();
        match request {
            Request::Query(Query::Status, to) => {
                _ = to.send(Response::Status(Box::new(self.engine.snapshot())))
            }
            Request::Query(Query::Command { device, command }, to) => {
                let outcome = self.engine.command(&device, &command, now, &mut self.outlet);
                self.outlet.pending.push(Dispatch::Answer(
                    to,
                    outcome.map_or_else(Response::Refused, |event| {
                        Response::Done(event.map(Box::new))
                    }),
                ));
            }
            Request::Query(Query::Forget { device, by }, to) => {
                let outcome = self.engine.forget(&device, by.as_deref(), now, &mut self.outlet);
                self.outlet.pending.push(Dispatch::Answer(
                    to,
                    outcome.map_or_else(Response::Refused, |()| Response::Done(None)),
                ));
            }
            Request::Detail(device, to) => _ = to.send(self.engine.detail(&device)),
            Request::Metrics(to) => _ = to.send(self.metrics()),
            Request::Remote(device, command) => self.on_remote_command(&device, Ok(command)),
            Request::Reloaded(config) => {
                match config.map_err(|error| error.0).and_then(|config| self.reload(config)) {
                    Ok(()) => info!("reloaded the configuration and the models"),
                    Err(why) => {
                        self.reloads_refused += 1;
                        error!("the reload is refused, and nothing has changed:\n{why}");
                    }
                }
            }
            Request::Stop => {
                self.engine.finish(now, &mut self.outlet);
                self.save(now);
                self.outlet.pending.push(Dispatch::Stop);
            }
        }
    }

    fn reload(&mut self, config: Config) -> Result<(), String> {
        let (old, new) = (&self.setup, &config.setup);
        let fixed = [
            ("state_dir", old.state_dir != new.state_dir),
            ("instance", old.instance != new.instance),
            ("prefix", old.prefix != new.prefix),
            ("url", self.endpoint.borrow().to_string() != config.endpoint.to_string()),
            ("[http]", old.http != new.http),
            ("the Sparkplug node", old.sparkplug.node() != new.sparkplug.node()),
        ];
        if let Some((what, _)) = fixed.iter().find(|(_, changed)| *changed) {
            return Err(format!("changing {what} takes a restart"));
        }
        self.endpoint.send_replace(config.endpoint);
        self.outlet.requests_rebirth = new.sparkplug.request_rebirth;
        self.command_topic = config.allow_commands.then(|| format!("{}/commands/", new.prefix));
        self.save_every = config.save_every;
        self.engine.reconfigure(config.plan, self.now(), &mut self.outlet);
        self.subscribe();
        Ok(())
    }

    fn save(&mut self, now: Now) {
        let devices = self.engine.remember(std::mem::replace(&mut self.saved, now.steady));
        self.outlet
            .pending
            .extend(devices.map(|(name, remembered)| Dispatch::Device(name, Some(remembered))));
    }

    /// A damaged store has been replaced. One that was out of reach still holds alarms that only a
    /// restart can bring back.
    pub fn note_unread_store(&mut self, trouble: &store::Error) {
        let message =
            format!("durability was lost: the earlier alarm state cannot be read ({trouble})");
        self.unread_store = matches!(trouble, store::Error::Unavailable(_))
            .then(|| format!("{message}; mend that, and restart"));
        self.report(Part::Store, Cause::Store, self.unread_store.clone().or(Some(message)));
    }

    fn report(&mut self, part: Part, cause: Cause, message: Option<String>) {
        let finding = message.map(|message| Finding::data(cause, message, Vec::new()));
        self.engine.report(part, finding, self.now(), &mut self.outlet);
    }

    /// `caught_up` says that there has been time to spare since the last tick.
    pub fn tick(&mut self, caught_up: bool) {
        self.wall_start = wall_time() + -self.now().steady;
        let now = self.now();
        if caught_up {
            // The broker may still hold a backlog that it hands out a window at a time.
            let behind = now.steady - std::mem::replace(&mut self.caught_up, now.steady);
            if behind > STALL {
                self.engine.excuse(behind, now);
            }
            self.engine.tick(now, &mut self.outlet);
        } else {
            self.behind = now.steady;
        }
        self.engine.expire_shelves(now, &mut self.outlet);
        if now.steady - self.saved >= self.save_every {
            self.save(now);
        }
        self.overloaded = now.steady - self.caught_up > OVERLOAD
            || (self.overloaded && now.steady - self.behind < OVERLOAD);
        let overload = "messages come faster than they can be scored, so alarms are late and the broker may drop samples";
        self.report(Part::Load, Cause::Overload, self.overloaded.then(|| overload.into()));

        let courier = self.courier.borrow().clone();
        let lost = courier.store_trouble.map(|why| {
            format!("durability is lost: alarms go on, but would not survive a restart ({why})")
        });
        self.report(Part::Store, Cause::Store, self.unread_store.clone().or(lost));
        self.watch_broker(courier.broker_trouble, now);
    }

    fn watch_broker(&mut self, outgoing_trouble: Option<String>, now: Now) {
        let refused = (!self.refused_filters.is_empty()).then(|| {
            format!("the broker does not let us subscribe to {}", list(&self.refused_filters))
        });
        let is_evicted = now.steady - self.broker_troubled < BROKER_GRACE;
        let at_once = refused.or(is_evicted.then(|| EVICTED.into()));
        match (at_once, self.link_trouble.clone().or(outgoing_trouble)) {
            (Some(why), _) => self.report(Part::Broker, Cause::Broker, Some(why)),
            (None, Some(why)) if now.steady - self.broker_sound > BROKER_GRACE => {
                self.report(Part::Broker, Cause::Broker, Some(why))
            }
            (None, None) if self.listening => {
                self.broker_sound = now.steady;
                self.report(Part::Broker, Cause::Broker, None);
            }
            _ => {}
        }
    }

    fn metrics(&self) -> Metrics {
        Metrics {
            counts: self.engine.counts().clone(),
            census: self.engine.census(),
            courier: self.courier.borrow().clone(),
            listening: self.listening,
            overloaded: self.overloaded,
            connections: self.connections,
            commands_refused: self.commands_refused,
            reloads_refused: self.reloads_refused,
        }
    }
}
