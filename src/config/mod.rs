//! The configuration: read, checked, and turned into what the daemon needs.

mod endpoint;
mod faults;
mod monitor;
mod notify;
mod schema;

use std::path::{Path, PathBuf};

pub use endpoint::{Endpoint, certificate_advice, crypto};
pub use faults::Error;
pub use schema::{Http, Sparkplug, TrendName, Version};

use faults::Faults;

use crate::{
    archive::Budget,
    decode::Decoder,
    engine::{Monitor, Part, Plan},
    notify::Receiver,
    time::{MINUTE, Micros},
};

/// What only a restart can change.
#[derive(Clone, Debug, PartialEq)]
pub struct Setup {
    pub state_dir: PathBuf,
    pub instance: String,
    pub prefix: String,
    pub http: Option<Http>,
    pub sparkplug: Sparkplug,
}

impl Setup {
    /// Starts the id of each of this daemon's events.
    pub fn id_mark(&self) -> String {
        format!("{:06x}", crate::names::stable_hash(self.instance.as_bytes()) & 0xFF_FFFF)
    }

    /// Two daemons share an id only if they would also share a status topic.
    pub fn client_id(&self, direction: &str) -> String {
        format!("{}-{}-{direction}", self.prefix.replace('/', "."), self.instance)
    }
}

pub struct Config {
    pub setup: Setup,
    pub endpoint: Endpoint,
    pub allow_commands: bool,
    pub save_every: Micros,
    pub archive: Budget,
    pub receivers: Vec<Receiver>,
    pub plan: Plan,
}

/// Everything that `run` needs, models and secrets included.
pub fn load(path: &Path) -> Result<Config, Error> {
    read(path, |file, folder, faults| {
        let (setup, endpoint) =
            (setup(file, folder, faults), Endpoint::load(&file.mqtt, folder, faults));
        let monitors = monitors(file, folder, faults);
        let sparkplug = &setup.sparkplug;
        let [disk, writes_a_day] = [file.archive.disk_mb, file.archive.writes_mb_per_day]
            .map(|it| u64::from(it) * 1_000_000);
        let archive = Budget { disk, writes_a_day };
        let learning = monitors.iter().filter_map(|it| Some(it.course.as_ref()?.length)).min();
        if learning.is_some() && disk.min(writes_a_day) == 0 {
            faults.add(0..0, "`learn` needs the archive, whose budget is 0");
        }
        let receivers = notify::load(&file.notify, folder, faults);
        let plan = Plan {
            learning_values: archive.learning_values(learning.unwrap_or(0)),
            instance: setup.instance.clone(),
            monitors,
            own_prefix: setup.prefix.clone(),
            own_node: sparkplug.group.clone().zip(sparkplug.node.clone()),
            ..Plan::default()
        };
        let save_every = file.save_every.map_or(15 * MINUTE, |length| length.0);
        Some(Config {
            setup,
            endpoint: endpoint?,
            allow_commands: file.mqtt.get_ref().allow_commands,
            save_every,
            archive,
            receivers,
            plan,
        })
    })
}

/// What `run` would watch with, from model files alone. Needs no secrets.
pub fn load_monitors(path: &Path) -> Result<Vec<Monitor>, Error> {
    let monitors = read(path, |file, folder, faults| Some(monitors(file, folder, faults)))?;
    Ok(monitors.into_iter().map(|monitor| Monitor { course: None, ..monitor }).collect())
}

/// The webhooks. Neither the broker's secrets nor the models are needed.
pub fn load_receivers(path: &Path) -> Result<Vec<Receiver>, Error> {
    read(path, |file, folder, faults| Some(notify::load(&file.notify, folder, faults)))
}

fn monitors(file: &schema::File, folder: &Path, faults: &mut Faults) -> Vec<Monitor> {
    if file.monitor.is_empty() {
        faults.add(0..0, "there is no [[monitor]] section, so nothing would be watched");
    }
    let mut monitors: Vec<Monitor> = Vec::new();
    for (number, section) in (1..).zip(&file.monitor) {
        let Some(monitor) = monitor::load(section, number, folder, faults) else { continue };
        if monitors.iter().any(|other| other.name == monitor.name)
            || Part::NAMES.contains(&monitor.name.as_str())
        {
            faults.add(section.span(), format!("the name `{}` is taken", monitor.name));
        }
        monitors.push(monitor);
    }
    monitors
}

/// The broker and how to read its messages. The models need not exist yet.
pub fn load_sources(path: &Path) -> Result<(Endpoint, Setup, Vec<Decoder>), Error> {
    read(path, |file, folder, faults| {
        let decoders =
            file.monitor.iter().flat_map(|section| monitor::decoders(section, faults)).collect();
        Some((Endpoint::load(&file.mqtt, folder, faults)?, setup(file, folder, faults), decoders))
    })
}

/// Where a daemon keeps its state. Needs no secrets, so operators can ask.
pub fn load_state_dir(path: &Path) -> Result<PathBuf, Error> {
    #[derive(serde::Deserialize)]
    struct StateDir {
        state_dir: Option<PathBuf>,
    }

    // A daemon that refused a bad reload must still be reachable.
    let text = text(path)?;
    let (table, _) = toml::de::DeTable::parse_recoverable(&text);
    let found: StateDir = serde::Deserialize::deserialize(toml::de::Deserializer::from(table))
        .map_err(|error| Error(format!("{}: {}", path.display(), error.message())))?;
    Ok(state_dir(found.state_dir.as_deref(), &folder(path)))
}

fn text(path: &Path) -> Result<String, Error> {
    let bytes = std::fs::read(path)
        .map_err(|error| Error(format!("error: {}: {error}", path.display())))?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

fn folder(path: &Path) -> PathBuf {
    std::path::absolute(path)
        .ok()
        .and_then(|path| path.parent().map(Path::to_path_buf))
        .unwrap_or_default()
}

fn state_dir(written: Option<&Path>, folder: &Path) -> PathBuf {
    folder.join(written.unwrap_or(Path::new("state")))
}

fn read<T>(
    path: &Path,
    build: impl FnOnce(&schema::File, &Path, &mut Faults) -> Option<T>,
) -> Result<T, Error> {
    let (text, mut faults) = (text(path)?, Faults::default());
    let built =
        faults::parse(&text, &mut faults).and_then(|file| build(&file, &folder(path), &mut faults));
    built.filter(|_| faults.is_empty()).ok_or_else(|| faults.into_error(path, &text))
}

fn setup(file: &schema::File, folder: &Path, faults: &mut Faults) -> Setup {
    let is_level =
        |text: &str| !text.is_empty() && text.len() <= 100 && crate::names::escape(text) == text;
    let host = || crate::names::escape(&gethostname::gethostname().to_string_lossy());
    let instance = file.instance.as_ref().map_or_else(host, |instance| instance.get_ref().clone());
    if !is_level(&instance) {
        faults.add(
            file.instance.as_ref().map_or(0..0, toml::Spanned::span),
            "`instance` is one topic level: 1 to 100 bytes, without / + # %",
        );
    }
    let prefix = file.mqtt.get_ref().prefix.as_ref();
    if let Some(prefix) = prefix.filter(|prefix| {
        !prefix.get_ref().split('/').all(is_level) || prefix.get_ref().starts_with('$')
    }) {
        faults.add(
            prefix.span(),
            "`prefix` is one or more topic levels, without + # % or a leading $",
        );
    }
    let mut sparkplug =
        file.sparkplug.as_ref().map(|section| section.get_ref().clone()).unwrap_or_default();
    if let Some(section) = &file.sparkplug {
        if sparkplug.group.is_none()
            && (sparkplug.node.is_some() || sparkplug.primary_host.is_some())
        {
            faults.add(section.span(), "`node` and `primary_host` need a `group` to publish in");
        }
        if !sparkplug.node().into_iter().flatten().all(|id| is_level(id)) {
            faults.add(
                section.span(),
                "`group`, `node` and `primary_host` are each one topic level, without / + # %",
            );
        }
    }
    if sparkplug.group.is_some() {
        sparkplug
            .node
            .get_or_insert_with(|| crate::names::tag_name(&format!("offkilter-{instance}")));
    }
    Setup {
        state_dir: state_dir(file.state_dir.as_deref(), folder),
        instance,
        prefix: prefix.map_or("offkilter".into(), |prefix| prefix.get_ref().clone()),
        http: file.http.clone(),
        sparkplug,
    }
}
