//! The engine, fed with the broker's messages, with requests and with the clocks.

mod requests;

use std::{collections::HashMap, time::Instant};

use tokio::sync::watch;
use tracing::{info, warn};

use super::{
    archivist::Archivist,
    clock::wall_time,
    commands::Commands,
    messages::{Dispatch, Metrics, Report},
    mqtt::{EVICTED, Link, Notice},
    outlet::Outlet,
    status::HEARTBEAT,
    subscriptions::{Answer, Subscriptions},
    workshop::Workshop,
};
use crate::{
    alarm::{AlarmTable, Cause, Event, Finding},
    config::{Config, Endpoint, Setup},
    decode::{Message, topic::without_overlap},
    engine::{Engine, Part, Plan, Remembered},
    names::{list, printable, unescape},
    store::{self, versions::Versions},
    time::{MINUTE, Micros, Now, SECOND, Time},
};

/// A broker that is back within this time was only restarted.
const BROKER_GRACE: Micros = 10 * SECOND;
/// This long without once catching up is overload, and as long without a backlog is the end of it.
const OVERLOAD: Micros = 5 * SECOND;

/// The rows that a power cut may cost the archive.
const ARCHIVE_SYNC: Micros = MINUTE;

/// Falling behind for longer than this does not count as anybody's silence.
const STALL: Micros = 2 * SECOND;

pub struct Core {
    pub outlet: Outlet,
    engine: Engine,
    workshop: Workshop,
    synced: Micros,
    unread_models: Option<String>,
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
        mut config: Config,
        (alarm_table, devices): (AlarmTable, Vec<(String, Remembered)>),
        (archivist, workshop): (Archivist, Workshop),
        endpoint: watch::Sender<Endpoint>,
        publisher: watch::Receiver<Report>,
    ) -> Self {
        let (mut outlet, now) = (Outlet::new(archivist), Now { wall: wall_time(), steady: 0 });
        outlet.requests_rebirth = config.setup.sparkplug.request_rebirth;
        let (mut untold, mut unread_models) = (Vec::new(), None);
        let told: HashMap<_, _> = devices.iter().map(|(name, it)| (name, it.fingerprint)).collect();
        for versions in Versions::all(&config.setup.state_dir) {
            match versions.and_then(|it| Ok((it.last()?, it.device))) {
                Ok((Some(change), device)) => {
                    let Some(model) = change.model.clone() else { continue };
                    // Power failed between the change and its event.
                    if told.get(&device).is_some_and(|it| *it != model.fingerprint) {
                        untold.push((device.clone(), model.file, change));
                    }
                    config.plan.own_models.insert(device, model);
                }
                Ok((None, _)) => {}
                Err(why) => {
                    unread_models = Some(format!(
                        "a device's own model is not in force: {why}; restore a backup, or remove that folder, and restart"
                    ))
                }
            }
        }
        let mut engine = Engine::new(config.plan, alarm_table, devices, now, &mut outlet);
        for (device, made_from, change) in untold {
            let mut upkeep = engine.upkeep(now, &mut outlet);
            if upkeep.file(&device).is_ok_and(|file| file == made_from) {
                upkeep.change_model(&device, change);
            }
        }
        engine.set_link(false, now, &mut outlet);
        Self {
            outlet,
            engine,
            workshop,
            synced: 0,
            unread_models,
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
            Link::Notice(Notice::Message { topic, payload, retained, .. }) => {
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
        self.outlet.archivist.set_budget(config.archive);
        self.outlet.pending.push(Dispatch::Receivers(config.receivers));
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
        self.tend_archive(now);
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
        self.report(Part::Overload, Cause::Overload, self.overloaded.then(|| overload.into()));

        let publisher = self.publisher.borrow().clone();
        let lost = publisher.store_trouble.map(|why| {
            format!("durability is lost: alarms go on, but would not survive a restart ({why})")
        });
        self.report(
            Part::Store,
            Cause::Store,
            self.unread_store.clone().or(lost).or(self.unread_models.clone()),
        );
        self.report(Part::Notify, Cause::Notify, publisher.webhook_trouble);
        if publisher.node_trouble.is_none() {
            self.node_sound = now.steady;
            self.report(Part::EdgeNode, Cause::Broker, None);
        } else if now.steady - self.node_sound > BROKER_GRACE && publisher.connected {
            self.report(Part::EdgeNode, Cause::Broker, publisher.node_trouble);
        }
        self.watch_broker(publisher.broker_trouble, now);
    }

    fn tend_archive(&mut self, now: Now) {
        let Outlet { archivist, lessons, calls, .. } = &mut self.outlet;
        lessons.drain(..).for_each(|lesson| self.workshop.train(lesson, archivist));
        calls
            .drain(..)
            .for_each(|(device, time)| self.workshop.keep_episode(device, time, archivist));
        if now.steady - self.synced >= ARCHIVE_SYNC {
            self.synced = now.steady;
            archivist.sync();
        }
        let trouble = archivist.report().trouble;
        let message = trouble.map(|why| format!("alarms go on, but no history is kept: {why}"));
        self.report(Part::Archive, Cause::Store, message);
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
            archive: self.outlet.archivist.report(),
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
