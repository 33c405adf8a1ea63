//! The engine, fed with the broker's messages, with requests and with the clocks.

use std::time::Instant;

use serde_json::json;
use tokio::sync::watch;
use tracing::{error, info, warn};

use super::{
    clock::wall_time,
    commands::Commands,
    messages::{Dispatch, Metrics, Query, Report, Request, Response},
    mqtt::{EVICTED, Link, Notice},
    outlet::Outlet,
    status::HEARTBEAT,
    subscriptions::{Answer, Subscriptions},
};
use crate::{
    alarm::{Book, Cause, Command, Event, Finding},
    config::{Config, Endpoint, Setup},
    decode::{Message, topic::without_overlap},
    engine::{Engine, Loss, Output, Part, Plan, Remembered},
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

pub struct Core {
    pub outlet: Outlet,
    engine: Engine,
    setup: Setup,
    endpoint: watch::Sender<Endpoint>,
    publisher: watch::Receiver<Report>,
    command_topic: Option<String>,
    save_every: Micros,
    started: Instant,
    /// What the wall clock showed at `started`, as of the last tick.
    wall_start: Time,
    saved: Micros,
    beaten: Micros,
    subscriptions: Subscriptions,
    has_new_store: bool,
    commands: Commands,
    /// When the Sparkplug node last had no trouble.
    node_sound: Micros,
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
        publisher: watch::Receiver<Report>,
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
            subscriptions: Subscriptions::new(&config.setup),
            has_new_store: false,
            setup: config.setup,
            endpoint,
            publisher,
            save_every: config.save_every,
            started: Instant::now(),
            wall_start: now.wall,
            saved: 0,
            beaten: 0,
            commands: Commands::default(),
            node_sound: 0,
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
                match self.command_topic.as_ref().and_then(|it| message.topic.strip_prefix(it)) {
                    Some(device) => {
                        let device = unescape(device);
                        if let Err(why) = self.commands.take(&device, message) {
                            self.on_remote_command(&device, Err(why));
                        }
                        self.ask_about_commands();
                    }
                    None if retained && self.recover(message) => {}
                    None => self.engine.handle(message, self.now(), &mut self.outlet),
                }
            }
            Link::Up(client) => {
                self.connections += 1;
                self.subscriptions.set_client(Some(client));
                self.subscribe(true);
                self.ask_about_commands();
            }
            Link::Notice(Notice::Subscribed(granted)) => {
                match self.subscriptions.take_answer(granted) {
                    Answer::Listening => {
                        if !self.listening {
                            let filters = list(&self.subscriptions.filters);
                            info!("connected to {}, watching {filters}", *self.endpoint.borrow());
                        }
                        self.set_listening(true, None);
                    }
                    Answer::Commands => {
                        for (device, command) in self.commands.release() {
                            self.on_remote_command(&device, command);
                        }
                        self.ask_about_commands();
                    }
                    Answer::Other => {}
                }
            }
            Link::Down(why) => {
                if self.link_trouble.as_ref() != Some(&why) {
                    warn!("{}", printable(&why));
                }
                if why.contains(EVICTED) {
                    self.broker_troubled = self.now().steady;
                }
                self.subscriptions.set_client(None);
                self.commands.forget_asking();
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

    fn subscribe(&mut self, is_new_connection: bool) {
        let decoders = self.engine.plan().monitors.iter().flat_map(|monitor| &monitor.decoders);
        let commands = self.command_topic.as_ref().map(|topic| format!("{topic}+"));
        let wanted =
            without_overlap(decoders.map(|it| it.source().filter()).chain(commands).collect());
        self.subscriptions.update(wanted, is_new_connection);
    }

    fn ask_about_commands(&mut self) {
        let filter = format!("{}/commands/+", self.setup.prefix);
        self.commands.ask(|| self.subscriptions.fetch_commands(filter));
    }

    /// Gives whether a retained message is an alarm's state. Ours is taken up, if the store lost it.
    fn recover(&mut self, message: Message<'_>) -> bool {
        let is_state = message.topic.starts_with(&format!("{}/alarms/", self.setup.prefix));
        let event =
            is_state.then(|| serde_json::from_slice::<Event>(message.payload).ok()).flatten();
        let is_new = self.connections == 1 && self.has_new_store;
        if let Some(event) = event.filter(|it| is_new && it.id.starts_with(&self.setup.id_mark())) {
            self.engine.inherit(event, self.now(), &mut self.outlet);
        }
        is_state
    }

    /// The broker may retain alarms that the store has lost.
    pub fn note_new_store(&mut self) {
        (self.has_new_store, self.subscriptions.recovers) = (true, true);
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
                _ = to.send(Response::Status(Box::new(self.engine.view().snapshot())))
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
                let mut outcome = self.engine.forget(&device, by.as_deref(), now, &mut self.outlet);
                let has_alarm = self.engine.book().events().any(|event| event.device == device);
                if let Err(why) = &mut outcome
                    && !has_alarm
                    && (1..=limits::NAME_BYTES).contains(&device.len())
                {
                    why.push_str("; any alarm that the broker retains under that name is removed");
                    self.outlet.pending.push(Dispatch::Unretain(device));
                }
                self.outlet.pending.push(Dispatch::Answer(
                    to,
                    outcome.map_or_else(Response::Refused, |()| Response::Done(None)),
                ));
            }
            Request::Detail(device, to) => _ = to.send(self.engine.view().detail(&device)),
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
        self.subscribe(false);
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
        if now.steady - self.beaten >= HEARTBEAT {
            self.beaten = now.steady;
            self.outlet.pending.push(Dispatch::Listening(self.listening));
        }
        self.overloaded = now.steady - self.caught_up > OVERLOAD
            || (self.overloaded && now.steady - self.behind < OVERLOAD);
        let overload = "messages come faster than they can be scored, so alarms are late and the broker may drop samples";
        self.report(Part::Load, Cause::Overload, self.overloaded.then(|| overload.into()));

        let publisher = self.publisher.borrow().clone();
        let lost = publisher.store_trouble.map(|why| {
            format!("durability is lost: alarms go on, but would not survive a restart ({why})")
        });
        self.report(Part::Store, Cause::Store, self.unread_store.clone().or(lost));
        if publisher.node_trouble.is_none() {
            self.node_sound = now.steady;
            self.report(Part::EdgeNode, Cause::Broker, None);
        } else if now.steady - self.node_sound > BROKER_GRACE && publisher.connected {
            self.report(Part::EdgeNode, Cause::Broker, publisher.node_trouble);
        }
        self.watch_broker(publisher.broker_trouble, now);
    }

    fn watch_broker(&mut self, outgoing_trouble: Option<String>, now: Now) {
        let refused = (!self.subscriptions.refused.is_empty()).then(|| {
            format!("the broker does not let us subscribe to {}", list(&self.subscriptions.refused))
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
            census: self.engine.view().census(),
            publisher: self.publisher.borrow().clone(),
            listening: self.listening,
            overloaded: self.overloaded,
            connections: self.connections,
            commands_refused: self.commands_refused,
            reloads_refused: self.reloads_refused,
        }
    }
}
