//! Requests to the running daemon, and the local socket that carries them: one JSON line each way.

use std::{
    fs::{self, File},
    io::{self, Read, Write},
    os::{fd::AsRawFd, unix::fs::PermissionsExt},
    path::{Path, PathBuf},
    time::Duration,
};

use serde::{Deserialize, Serialize};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::UnixStream,
    sync::{mpsc, oneshot},
    time::timeout,
};

use super::core::Metrics;
use crate::{
    alarm::{Command, Event},
    config::{self, Config},
    engine::{Detail, Snapshot},
    limits,
};

const SOCKET: &str = "control.sock";
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Query {
    Status,
    Command { device: String, command: Command },
    Forget { device: String, by: Option<String> },
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Response {
    Status(Box<Snapshot>),
    /// With the event that it caused, if any.
    Done(Option<Box<Event>>),
    Refused(String),
}

pub enum Request {
    Query(Query, oneshot::Sender<Response>),
    Detail(String, oneshot::Sender<Option<Detail>>),
    Metrics(oneshot::Sender<Metrics>),
    /// A command that came through the broker, for a device.
    Remote(String, Command),
    Reloaded(Box<Result<Config, config::Error>>),
    Stop,
}

/// Sends a request and waits for its answer. There is none if the daemon is stopping.
pub async fn ask<T>(
    requests: &mpsc::Sender<Request>,
    request: impl FnOnce(oneshot::Sender<T>) -> Request,
) -> Option<T> {
    let (sender, answer) = oneshot::channel();
    requests.send(request(sender)).await.ok()?;
    answer.await.ok()
}

/// A socket's address holds about 100 bytes, which a state folder's path may exceed.
fn short_path(folder: &File) -> PathBuf {
    format!("/proc/self/fd/{}/{SOCKET}", folder.as_raw_fd()).into()
}

/// `folder` must be locked, as any socket in it is taken to be a dead daemon's.
pub fn bind(folder: &File) -> io::Result<std::os::unix::net::UnixListener> {
    let path = short_path(folder);
    let _ = fs::remove_file(&path);
    let listener = std::os::unix::net::UnixListener::bind(&path)?;
    fs::set_permissions(&path, fs::Permissions::from_mode(0o660))?;
    listener.set_nonblocking(true).map(|()| listener)
}

pub async fn serve(
    listener: std::os::unix::net::UnixListener,
    requests: mpsc::Sender<Request>,
) -> io::Result<()> {
    let listener = tokio::net::UnixListener::from_std(listener)?;
    loop {
        match listener.accept().await {
            Ok((stream, _)) => {
                drop(tokio::task::spawn_local(timeout(PATIENCE, answer(stream, requests.clone()))))
            }
            Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
        }
    }
}

async fn answer(mut stream: UnixStream, requests: mpsc::Sender<Request>) -> io::Result<()> {
    let mut line = Vec::new();
    BufReader::new((&mut stream).take(limits::COMMAND_BYTES as u64))
        .read_until(b'\n', &mut line)
        .await?;
    let response = match serde_json::from_slice(&line) {
        Ok(query) => ask(&requests, |answer| Request::Query(query, answer))
            .await
            .unwrap_or(Response::Refused("the daemon is stopping".into())),
        Err(error) => Response::Refused(format!(
            "the request is not understood, or is over {} bytes: {error}",
            limits::COMMAND_BYTES
        )),
    };
    stream.write_all(&serde_json::to_vec(&response)?).await
}

/// Asks the daemon that owns `state_dir`.
pub fn call(state_dir: &Path, query: &Query) -> io::Result<Response> {
    let folder = File::open(state_dir)?;
    let mut stream = std::os::unix::net::UnixStream::connect(short_path(&folder))?;
    stream.set_read_timeout(Some(PATIENCE))?;
    stream.write_all((serde_json::to_string(query)? + "\n").as_bytes())?;
    let mut answer = Vec::new();
    // Closing on a request that was too long resets the connection, after the answer.
    let read = stream.read_to_end(&mut answer);
    serde_json::from_slice(&answer).map_err(|error| read.err().unwrap_or(error.into()))
}
