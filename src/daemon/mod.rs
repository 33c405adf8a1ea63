//! The daemon. One thread receives and scores, one commits and publishes, one serves the web.

mod archivist;
mod backlog;
#[cfg(feature = "demo")]
pub mod broker;
mod clock;
mod commands;
pub mod control;
mod core;
mod edge_node;
pub mod messages;
pub mod mqtt;
mod outbox;
mod outlet;
mod publisher;
mod status;
mod subscriptions;
mod web;
pub mod webhooks;
mod workshop;

use std::{
    cell::RefCell,
    io,
    net::{SocketAddr, TcpListener},
    path::{Path, PathBuf},
    rc::Rc,
    thread,
    time::{Duration, Instant},
};

use sd_notify::NotifyState;
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::{mpsc, watch},
    task::spawn_local,
    time::sleep,
};
use tracing::warn;

pub use clock::wall_time;
pub use outlet::rebirth_request;
pub use workshop::Lesson;

use self::core::Core;
use crate::{
    alarm::AlarmTable,
    config::{self, Config},
    store::{Opened, Store},
};
use backlog::Backlog;
use control::Home;
use messages::{Dispatch, Report, Request};

const TICK: Duration = Duration::from_millis(250);

/// Batches that may wait for the publisher. When they are full the engine stops reading.
const DISPATCH_BATCHES: usize = 1024;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("another offkilter is using {}; give each its own `state_dir`", .0.display())]
    Locked(PathBuf),
    #[error("{0}: {1}")]
    Unavailable(String, String),
    #[error(transparent)]
    Io(#[from] io::Error),
}

pub struct Daemon {
    config: Config,
    config_path: PathBuf,
    home: Home,
    opened: Opened,
    http: Option<TcpListener>,
    requests: (mpsc::Sender<Request>, mpsc::Receiver<Request>),
}

impl Daemon {
    /// Takes the state folder and the ports, but does not connect yet.
    pub fn prepare(config: Config, config_path: &Path) -> Result<Self, Error> {
        let folder = &config.setup.state_dir;
        let unavailable = |why: &dyn std::fmt::Display| {
            Error::Unavailable(folder.display().to_string(), why.to_string())
        };
        let home = Home::take(folder).map_err(|error| match error.kind() {
            io::ErrorKind::WouldBlock => Error::Locked(folder.clone()),
            _ => unavailable(&error),
        })?;
        let opened = Store::open(folder, wall_time()).map_err(|error| unavailable(&error))?;
        let listen = |http: &config::Http| {
            TcpListener::bind(http.listen).map_err(|error| {
                Error::Unavailable(format!("cannot listen on {}", http.listen), error.to_string())
            })
        };
        let http = config.setup.http.as_ref().map(listen).transpose()?;
        Ok(Self {
            config,
            config_path: config_path.into(),
            home,
            opened,
            http,
            requests: mpsc::channel(64),
        })
    }

    pub fn http_address(&self) -> Option<SocketAddr> {
        self.http.as_ref()?.local_addr().ok()
    }

    pub fn requests(&self) -> mpsc::Sender<Request> {
        self.requests.0.clone()
    }

    /// Returns after SIGTERM, SIGINT or `Request::Stop`.
    pub fn run(self) -> Result<(), Error> {
        let Self { config, config_path, home, opened, http, requests: (requests, inbox) } = self;
        let (endpoint, endpoints) = watch::channel(config.endpoint.clone());
        let (report, reports) = watch::channel(Report::default());
        let (to_publisher, dispatches) = mpsc::channel(DISPATCH_BATCHES);
        let setup = config.setup.clone();

        // Ids must not repeat even if the store is lost and the clock was reset.
        let prefix = format!("{}{:010x}", setup.id_mark(), fastrand::u64(..1 << 40));
        let alarm_table =
            AlarmTable::new(prefix, opened.store.alarms().values().cloned().collect());
        let devices = opened.devices.iter().map(|(name, _)| name.clone()).collect();
        // A store that has nothing may be one that was lost.
        let is_new = opened.store.alarms().is_empty() && opened.store.outbox().is_empty();
        let (archivist, archive) = archivist::Archivist::start(&setup.state_dir, config.archive)?;
        let workshop = workshop::Workshop::start(&setup.state_dir, requests.clone())?;
        let receivers = config.receivers.clone();
        let mut core = Core::new(
            config,
            (alarm_table, opened.devices),
            (archivist, workshop),
            endpoint,
            reports,
        );
        if is_new {
            core.note_new_store();
        }
        if let Some(trouble) = &opened.trouble {
            core.note_unread_store(trouble);
        }
        let wiring = publisher::Wiring {
            setup: setup.clone(),
            endpoint: endpoints.clone(),
            dispatches,
            requests: requests.clone(),
            report,
            devices,
            receivers,
        };
        let publisher = thread::Builder::new()
            .name("publisher".into())
            .spawn(|| mqtt::block_on(publisher::run(opened.store, wiring)))?;
        if let Some((listener, http)) = http.zip(setup.http.clone()) {
            let (requests, config) = (requests.clone(), std::path::absolute(&config_path)?);
            let site = (http, web::Paths { state_dir: setup.state_dir.clone(), config });
            thread::Builder::new()
                .name("web".into())
                .spawn(|| mqtt::block_on(web::serve(listener, site, requests)))?;
        }

        let shared = Rc::new(Shared {
            core: RefCell::new(core),
            to_publisher,
            backlog: Backlog::new(Instant::now()),
        });
        mqtt::block_on(async {
            spawn_local(receive(shared.clone(), endpoints, setup.client_id("in")));
            spawn_local(home.serve(requests.clone()));
            spawn_local(keep_time(shared.clone()));
            obey(&shared, inbox, requests, config_path).await?;
            // Blocking here keeps the folder locked, and acknowledges no sample that goes unscored.
            archive.join().map_err(|_| io::Error::other("the archive failed"))?;
            publisher.join().map_err(|_| io::Error::other("the publisher failed"))?
        })??;
        Ok(())
    }
}

struct Shared {
    core: RefCell<Core>,
    to_publisher: mpsc::Sender<Vec<Dispatch>>,
    backlog: Backlog,
}

impl Shared {
    /// Runs `step`, then hands its output on. Waiting here pushes back on the broker.
    async fn with(&self, step: impl FnOnce(&mut Core)) {
        step(&mut self.core.borrow_mut());
        let has_output = !self.core.borrow().outlet.pending.is_empty();
        // Output is taken only once there is room, so tasks that wait cannot overtake each other.
        if has_output && let Ok(room) = self.to_publisher.reserve().await {
            room.send(std::mem::take(&mut self.core.borrow_mut().outlet.pending));
        }
    }
}

async fn receive(shared: Rc<Shared>, endpoints: watch::Receiver<config::Endpoint>, id: String) {
    let tell = async |link| {
        match link {
            mqtt::Link::Down(_) => shared.backlog.drained(Instant::now()),
            mqtt::Link::Notice(mqtt::Notice::Message { is_confirmed, .. }) => {
                shared.backlog.reading(is_confirmed, Instant::now)
            }
            _ => shared.backlog.reading(false, Instant::now),
        }
        shared.with(|core| core.on_link(link)).await;
    };
    let session = mqtt::Session { id, is_kept: true };
    mqtt::maintain(endpoints, session, || None, tell, || shared.backlog.drained(Instant::now()))
        .await;
}

fn notify(states: &[NotifyState<'_>]) {
    if let Err(error) = sd_notify::notify(states) {
        warn!("cannot notify systemd: {error}");
    }
}

async fn keep_time(shared: Rc<Shared>) {
    let watchdog = sd_notify::watchdog_enabled();
    let mut fed = Instant::now();
    loop {
        sleep(TICK).await;
        let caught_up = shared.backlog.has_kept_up(Instant::now());
        shared.with(|core| core.tick(caught_up)).await;
        if watchdog.is_some_and(|timeout| fed.elapsed() >= timeout / 4)
            && shared.to_publisher.reserve().await.is_ok()
        {
            fed = Instant::now();
            notify(&[NotifyState::Watchdog]);
        }
    }
}

/// Serves signals and requests until one says stop.
async fn obey(
    shared: &Shared,
    mut inbox: mpsc::Receiver<Request>,
    requests: mpsc::Sender<Request>,
    config_path: PathBuf,
) -> io::Result<()> {
    let [terminate, interrupt, hangup] =
        [SignalKind::terminate(), SignalKind::interrupt(), SignalKind::hangup()].map(signal);
    let (mut terminate, mut interrupt, mut hangup) = (terminate?, interrupt?, hangup?);
    spawn_local(async move {
        while hangup.recv().await.is_some() {
            notify(
                &[NotifyState::Reloading]
                    .into_iter()
                    .chain(NotifyState::monotonic_usec_now())
                    .collect::<Vec<_>>(),
            );
            // Models can take a while to load, and scoring goes on meanwhile.
            let path = config_path.clone();
            if let Ok(config) = tokio::task::spawn_blocking(move || config::load(&path)).await {
                let _ = requests.send(Request::Reloaded(Box::new(config))).await;
            }
        }
    });
    let ready = || {
        let status = format!(
            "watching with {}",
            crate::names::count(shared.core.borrow().plan().monitors.len(), "monitor")
        );
        notify(&[NotifyState::Ready, NotifyState::Status(&status)]);
    };
    ready();
    loop {
        let request = tokio::select! {
            Some(request) = inbox.recv() => request,
            _ = terminate.recv() => Request::Stop,
            _ = interrupt.recv() => Request::Stop,
        };
        let (stops, reloads) =
            (matches!(request, Request::Stop), matches!(request, Request::Reloaded(_)));
        shared.with(|core| core.on_request(request)).await;
        if stops {
            notify(&[NotifyState::Stopping]);
            return Ok(());
        } else if reloads {
            ready();
        }
    }
}
