//! The work on models that takes too long for the engine's thread: training, accepting and going back.

use std::{
    collections::HashSet,
    io::{self, Write},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::mpsc,
    thread,
};

use serde::{Deserialize, Serialize};

use super::{
    archivist::{Archivist, Job},
    clock::wall_time,
    messages::{Asker, Request},
};
use crate::{
    accept::Accepted,
    alarm::Signature,
    archive::{Batch, Reader},
    engine::{Case, EPISODE_ROWS, Kept, ModelChange},
    names::stable_hash,
    rows::kept::Tier,
    store::versions::Versions,
    time::Time,
    train::TrainOptions,
    trained::Trained,
};

/// Calls whose earlier rows may wait to be copied. In a larger storm the rest go without.
const WAITING_EPISODES: usize = 2000;

/// What the process that trains is told.
#[derive(Serialize, Deserialize)]
pub struct Lesson {
    pub state_dir: PathBuf,
    pub device: String,
    pub since: Time,
    pub options: TrainOptions,
}

pub struct Workshop {
    state_dir: PathBuf,
    requests: tokio::sync::mpsc::Sender<Request>,
    /// Nobody who waits for an answer does so behind a training.
    quick: mpsc::Sender<Job>,
    slow: mpsc::Sender<Job>,
    episodes: mpsc::SyncSender<Job>,
    /// The devices whose model is being worked on.
    busy: HashSet<String>,
}

impl Workshop {
    pub fn start(
        state_dir: &Path,
        requests: tokio::sync::mpsc::Sender<Request>,
    ) -> io::Result<Self> {
        let [(quick, first), (slow, second)] = [mpsc::channel(), mpsc::channel()];
        let (episodes, third) = mpsc::sync_channel(WAITING_EPISODES);
        for (name, jobs) in [("accept", first), ("learn", second), ("episodes", third)] {
            thread::Builder::new()
                .name(name.into())
                .spawn(|| jobs.into_iter().for_each(|job: Job| job()))?;
        }
        Ok(Self {
            state_dir: state_dir.into(),
            requests,
            quick,
            slow,
            episodes,
            busy: HashSet::new(),
        })
    }

    pub fn check_free(&self, device: &str) -> Result<(), String> {
        match self.busy.contains(device) {
            true => {
                Err(format!("the model of {device} is being changed; try again when that is done"))
            }
            false => Ok(()),
        }
    }

    pub fn release(&mut self, device: &str) {
        self.busy.remove(device);
    }

    /// Its outcome comes back as a request.
    fn begin(
        &mut self,
        (device, asker): (String, Asker),
        archivist: &mut Archivist,
        work: impl FnOnce(&Path, Versions) -> Result<ModelChange, String> + Send + 'static,
    ) {
        self.busy.insert(device.clone());
        let worker =
            if matches!(asker, Asker::Learning) { &self.slow } else { &self.quick }.clone();
        let (state_dir, requests) = (self.state_dir.clone(), self.requests.clone());
        let job = move || {
            let outcome = Versions::of(&state_dir, &device).and_then(|it| work(&state_dir, it));
            let _ = requests.blocking_send(Request::Remodelled(device, Box::new(outcome), asker));
        };
        archivist.then(move || _ = worker.send(Box::new(job)));
    }

    pub fn accept(
        &mut self,
        (case, file): (Case, Option<u64>),
        signature: Signature,
        asker: Asker,
        archivist: &mut Archivist,
    ) {
        self.begin((case.device.clone(), asker), archivist, move |state_dir, versions| {
            let rows = Reader::new(state_dir, &case.device).latest(case.most_rows(), None);
            let Accepted { trained, summary } =
                case.accept(&rows.map_err(|error| error.to_string())?)?;
            let change = versions.add(
                (&trained, format!("accepted: {summary}")),
                file,
                (signature, wall_time()),
            )?;
            Ok(ModelChange { accepts: case.occurrence, ..change })
        });
    }

    pub fn roll_back(
        &mut self,
        (device, to, file): (String, Option<u32>, Option<u64>),
        signature: Signature,
        asker: Asker,
        archivist: &mut Archivist,
    ) {
        self.begin((device, asker), archivist, move |_, versions| {
            versions.roll_back(to, file, (signature, wall_time()))
        });
    }

    pub fn train(
        &mut self,
        (device, since, options): (String, Time, TrainOptions),
        archivist: &mut Archivist,
    ) {
        let lesson =
            Lesson { state_dir: self.state_dir.clone(), device: device.clone(), since, options };
        self.begin((device, Asker::Learning), archivist, move |_, versions| {
            let trained = train_apart(&lesson)
                .map_err(|error| format!("training cannot be run: {error}"))??;
            let until = trained.variants.iter().map(|variant| variant.to).max().unwrap_or(since);
            let signature = Signature { by: Some("offkilter".into()), reason: None };
            versions.add(
                (&trained, format!("learned from {since} to {until}")),
                None,
                (signature, wall_time()),
            )
        });
    }

    /// Copies the rows that led to a call to where they are kept for longer.
    pub fn keep_episode(&self, device: String, call: Time, archivist: &mut Archivist) {
        let (reader, door) = (Reader::new(&self.state_dir, &device), archivist.door.clone());
        let copy = move || {
            let (mut batch, device) = (Batch::default(), stable_hash(device.as_bytes()));
            for row in reader.latest(EPISODE_ROWS, Some(call)).unwrap_or_default() {
                let (format, mode_text) = (&row.format, &row.mode_text);
                batch.push(Kept {
                    tier: Tier::Episodes,
                    device,
                    format,
                    row: row.frame(),
                    mode_text,
                });
            }
            door.write(Tier::Episodes, batch);
        };
        let episodes = self.episodes.clone();
        archivist.then(move || _ = episodes.try_send(Box::new(copy)));
    }
}

/// In a process of its own, whose memory goes back to the system, and whose end is not ours.
fn train_apart(lesson: &Lesson) -> io::Result<Result<Trained, String>> {
    let mut child = Command::new("/proc/self/exe")
        .arg("lesson")
        .env("RAYON_NUM_THREADS", "1")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    child
        .stdin
        .take()
        .map(|mut input| input.write_all(&serde_json::to_vec(lesson)?))
        .transpose()?;
    let output = child.wait_with_output()?;
    serde_json::from_slice(&output.stdout).map_err(|_| io::Error::other(output.status.to_string()))
}
