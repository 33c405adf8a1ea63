//! The local socket that carries requests to the running daemon: one JSON line each way.

use std::{
    fs::{self, File, TryLockError},
    io::{self, Read, Write},
    os::{
        fd::AsRawFd,
        unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt},
    },
    path::{Path, PathBuf},
    time::Duration,
};

use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{UnixListener, UnixStream},
    sync::mpsc,
    time::{sleep, timeout},
};
use tracing::warn;

use super::messages::{Query, Request, Response, ask};
use crate::limits;

const SOCKET: &str = "control.sock";
const LOOK_AFTER: Duration = Duration::from_secs(1);
const PATIENCE: Duration = Duration::from_secs(10);
/// For the requests that read the archive, or train.
const WORK: Duration = Duration::from_secs(600);

/// A socket's address holds about 100 bytes, which a state folder's path may exceed.
fn short_path(folder: &File) -> PathBuf {
    format!("/proc/self/fd/{}/{SOCKET}", folder.as_raw_fd()).into()
}

/// The state folder, locked for as long as this lives, and the socket in it.
pub struct Home {
    path: PathBuf,
    folder: File,
    socket: Option<std::os::unix::net::UnixListener>,
}

impl Home {
    /// Fails with `WouldBlock` if another daemon has it.
    pub fn take(path: &Path) -> io::Result<Self> {
        fs::DirBuilder::new().recursive(true).mode(0o750).create(path)?;
        let folder = File::open(path)?;
        match folder.try_lock() {
            Err(TryLockError::Error(error)) => warn!("cannot lock {}: {error}", path.display()),
            locked => locked?,
        }
        let mut home = Self { path: path.into(), folder, socket: None };
        let socket = home
            .bind()
            .inspect_err(|error| warn!("no control socket in {}: {error}", path.display()));
        home.socket = socket.ok();
        Ok(home)
    }

    /// Any socket that is there is a dead daemon's.
    fn bind(&self) -> io::Result<std::os::unix::net::UnixListener> {
        let path = short_path(&self.folder);
        let _ = fs::remove_file(&path);
        let listener = std::os::unix::net::UnixListener::bind(&path)?;
        fs::set_permissions(&path, fs::Permissions::from_mode(0o660))?;
        listener.set_nonblocking(true).map(|()| listener)
    }

    /// Answers for ever, and makes the socket or the folder anew if somebody deletes it.
    pub async fn serve(mut self, requests: mpsc::Sender<Request>) {
        loop {
            let listener = self.socket.take().and_then(|it| UnixListener::from_std(it).ok());
            while let Some(listener) =
                listener.as_ref().filter(|_| short_path(&self.folder).exists())
            {
                match timeout(LOOK_AFTER, listener.accept()).await {
                    Ok(Ok((stream, _))) => {
                        drop(tokio::task::spawn_local(answer(stream, requests.clone())))
                    }
                    Ok(Err(_)) => sleep(LOOK_AFTER / 10).await,
                    Err(_) => {}
                }
            }
            sleep(LOOK_AFTER).await;
            self.socket = self.bind().ok();
            let is_deleted = self.folder.metadata().is_ok_and(|folder| folder.nlink() == 0);
            if let Some(Ok(home)) = is_deleted.then(|| Self::take(&self.path)) {
                self = home;
            }
        }
    }
}

async fn answer(mut stream: UnixStream, requests: mpsc::Sender<Request>) -> io::Result<()> {
    let mut line = Vec::new();
    let mut request = BufReader::new((&mut stream).take(limits::COMMAND_BYTES as u64));
    timeout(PATIENCE, request.read_until(b'\n', &mut line)).await??;
    let response = match serde_json::from_slice(&line) {
        Ok(query) => ask(&requests, |answer| Request::Query(query, answer))
            .await
            .unwrap_or(Response::Refused("the daemon is stopping".into())),
        Err(error) => Response::Refused(format!(
            "the request is not understood, or is over {} bytes: {error}",
            limits::COMMAND_BYTES
        )),
    };
    timeout(PATIENCE, stream.write_all(&serde_json::to_vec(&response)?)).await?
}

/// Asks the daemon that owns `state_dir`.
pub fn call(state_dir: &Path, query: &Query) -> io::Result<Response> {
    let folder = File::open(state_dir)?;
    let mut stream = std::os::unix::net::UnixStream::connect(short_path(&folder))?;
    let is_work = matches!(query, Query::Accept { .. } | Query::Rollback { .. });
    stream.set_read_timeout(Some(if is_work { WORK } else { PATIENCE }))?;
    stream.write_all((serde_json::to_string(query)? + "\n").as_bytes())?;
    let mut answer = Vec::new();
    // Closing on a request that was too long resets the connection, after the answer.
    let read = stream.read_to_end(&mut answer);
    serde_json::from_slice(&answer).map_err(|error| read.err().unwrap_or(error.into()))
}
