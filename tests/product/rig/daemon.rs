//! The real binary as a daemon.

use std::{
    fs::File,
    io::{Read, Write},
    net::TcpStream,
    process::Command,
};

use serde_json::Value;

use super::{
    Folder, json_lines,
    mqtt::{Broker, Client, Process, free_port},
    virtual_time::PUMPS,
    wait_for,
};

pub struct Daemon {
    pub folder: Folder,
    pub http_port: u16,
    pub process: Option<Process>,
}

/// A broker, a daemon that watches pumps, and an operator.
pub fn plant(mqtt: &str, monitor: &str) -> (Broker, Daemon, Client) {
    let broker = Broker::start();
    let operator = Client::operator(broker.port);
    let mut daemon = Daemon::new(broker.port, mqtt, monitor);
    daemon.start(&operator);
    (broker, daemon, operator)
}

impl Daemon {
    pub fn new(port: u16, mqtt: &str, monitor: &str) -> Self {
        Self::in_folder(
            Folder::with_model(),
            &format!("url = 'mqtt://127.0.0.1:{port}'\n{mqtt}"),
            &format!("{PUMPS}{monitor}"),
        )
    }

    pub fn in_folder(folder: Folder, mqtt: &str, monitor: &str) -> Self {
        let http_port = free_port();
        folder.write("offkilter.toml", format!("instance = 'gw'\n[http]\nlisten = '127.0.0.1:{http_port}'\n[mqtt]\n{mqtt}\n[[monitor]]\n{monitor}\n"));
        Self { folder, http_port, process: None }
    }

    pub fn edit(&self, old: &str, new: &str) {
        self.folder
            .write("offkilter.toml", self.folder.read("offkilter.toml").replacen(old, new, 1));
    }

    pub fn spawn(&mut self) {
        self.spawn_as(self.folder.command("run"));
    }

    pub fn spawn_as(&mut self, mut command: Command) {
        self.process = None;
        let log = File::options().create(true).append(true).open(self.folder.path("log")).unwrap();
        self.process = Some(Process(command.stderr(log).spawn().unwrap()));
    }

    /// Waits until it is subscribed.
    pub fn start(&mut self, operator: &Client) {
        let before = operator.on("/status/").len();
        self.spawn();
        wait_for("online status", || {
            operator.on("/status/")[before..]
                .iter()
                .any(|status| status["online"] == true)
                .then_some(())
        });
    }

    pub fn signal(&self, name: &str) {
        self.process.as_ref().unwrap().signal(name);
    }

    pub fn terminate(&mut self) {
        self.signal("TERM");
        assert_eq!(self.process.take().unwrap().0.wait().unwrap().code(), Some(0));
    }

    pub fn expect_log(&self, part: &str) -> String {
        wait_for(&format!("`{part}` in the log"), || {
            Some(self.folder.read("log")).filter(|log| log.contains(part))
        })
    }

    pub fn journal(&self) -> Vec<Value> {
        json_lines(&self.folder.ok("journal --json --last 50000"))
    }

    /// The whole response to a raw request.
    pub fn request(&self, request: &str) -> String {
        let mut stream =
            wait_for("web server", || TcpStream::connect(("127.0.0.1", self.http_port)).ok());
        let mut response = String::new();
        stream
            .write_all(request.as_bytes())
            .and_then(|()| stream.read_to_string(&mut response))
            .unwrap();
        response
    }

    pub fn get(&self, path: &str) -> String {
        self.request(&format!("GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n"))
    }

    pub fn metric(&self, name: &str) -> u64 {
        let page = self.get("/metrics");
        page.lines()
            .find_map(|line| line.strip_prefix(&format!("offkilter_{name} ")))
            .unwrap_or_else(|| panic!("no {name} in {page}"))
            .parse()
            .unwrap()
    }

    pub fn expect_metric(&self, name: &str, value: u64) {
        wait_for(&format!("{name} of {value}"), || (self.metric(name) == value).then_some(()));
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!(
                "the daemon's log:\n{}",
                std::fs::read_to_string(self.folder.path("log")).unwrap_or_default()
            );
        }
    }
}
