//! A broker on a loopback port of its own, and a client that stands for plant and operator.

use std::{
    net::{TcpListener, TcpStream},
    process::{Child, Command, Stdio},
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
};

use rumqttc::{Event, MqttOptions, Packet, QoS};
use serde_json::Value;

use super::{FAULT, Folder, Machine, wait_for};

/// Below the ports that the system hands to outgoing connections, so that it stays free.
pub fn free_port() -> u16 {
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    let candidate = || {
        10_000 + ((std::process::id() as usize * 211 + NEXT.fetch_add(1, SeqCst)) % 20_000) as u16
    };
    std::iter::repeat_with(candidate)
        .find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok())
        .unwrap()
}

/// A child that does not outlive its test.
pub struct Process(pub Child);

impl Process {
    pub fn kill(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }

    pub fn signal(&self, name: &str) {
        assert!(
            Command::new("sh")
                .args(["-c", &format!("kill -{name} {}", self.0.id())])
                .status()
                .unwrap()
                .success()
        );
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

pub struct Broker {
    pub port: u16,
    mosquitto: Option<(Process, Folder)>,
}

impl Broker {
    pub fn start() -> Self {
        match std::env::var_os("MOSQUITTO") {
            Some(_) => Self::mosquitto(""),
            None => {
                Self { port: offkilter::daemon::broker::start().unwrap().port(), mosquitto: None }
            }
        }
    }

    pub fn mosquitto(extra: &str) -> Self {
        let port = free_port();
        Self::configured(
            port,
            &format!(
                "listener {port} 127.0.0.1\nallow_anonymous true\nset_tcp_nodelay true\nmax_queued_messages 0\n{extra}"
            ),
        )
    }

    pub fn configured(port: u16, config: &str) -> Self {
        let folder = Folder::new();
        // As root it would become another user, who cannot read the test's files.
        folder.write("mosquitto.conf", format!("user root\n{config}"));
        Self { port, mosquitto: Some((spawn(&folder, port), folder)) }
    }

    pub fn kill(&mut self) {
        self.mosquitto.as_mut().unwrap().0.kill();
    }

    pub fn reload(&self) {
        self.mosquitto.as_ref().unwrap().0.signal("HUP");
    }

    /// With nothing stored.
    pub fn restart(&mut self) {
        self.kill();
        let (process, folder) = self.mosquitto.as_mut().unwrap();
        *process = spawn(folder, self.port);
    }
}

fn spawn(folder: &Folder, port: u16) -> Process {
    let program = std::env::var("MOSQUITTO").expect("set MOSQUITTO to the broker's path");
    let child = Command::new(program)
        .arg("-c")
        .arg(folder.path("mosquitto.conf"))
        .stderr(Stdio::null())
        .stdout(Stdio::null())
        .spawn();
    let process = Process(child.unwrap());
    wait_for("broker", || TcpStream::connect(("127.0.0.1", port)).ok());
    process
}

#[derive(Clone, Debug)]
pub struct Received {
    pub topic: String,
    pub payload: Vec<u8>,
    pub retained: bool,
    #[allow(dead_code, reason = "only benchmarks may look at the clock")]
    pub at: std::time::Instant,
}

pub struct Client {
    client: rumqttc::Client,
    received: Arc<Mutex<Vec<Received>>>,
    sent: AtomicUsize,
    /// PUBACKs and SUBACKs; `usize::MAX` once the connection is gone.
    answers: Arc<AtomicUsize>,
}

impl Client {
    /// Subscribed to all that the daemon publishes.
    pub fn operator(port: u16) -> Self {
        Self::new(port, "offkilter/#", None)
    }

    pub fn new(port: u16, filter: &str, login: Option<(&str, &str)>) -> Self {
        let mut options =
            MqttOptions::new(format!("test-{}", fastrand::u64(..)), "127.0.0.1", port);
        options.set_max_packet_size(1 << 26, 1 << 26).set_inflight(16);
        options.set_keep_alive(std::time::Duration::from_secs(10));
        if let Some((user, password)) = login {
            options.set_credentials(user, password);
        }
        let (client, mut connection) = rumqttc::Client::new(options, 64);
        connection.eventloop.network_options.set_tcp_nodelay(true);
        let made = Self {
            client,
            received: Arc::default(),
            sent: AtomicUsize::new(1),
            answers: Arc::default(),
        };
        let (received, answers) = (made.received.clone(), made.answers.clone());
        made.client.subscribe(filter, QoS::AtLeastOnce).unwrap();
        std::thread::spawn(move || {
            for event in connection.iter().map_while(Result::ok) {
                match event {
                    Event::Incoming(Packet::Publish(message)) => {
                        received.lock().unwrap().push(Received {
                            topic: message.topic,
                            payload: message.payload.into(),
                            retained: message.retain,
                            at: std::time::Instant::now(),
                        });
                    }
                    Event::Incoming(Packet::PubAck(_) | Packet::SubAck(_)) => {
                        _ = answers.fetch_add(1, SeqCst)
                    }
                    _ => {}
                }
            }
            answers.store(usize::MAX, SeqCst);
        });
        made.flush();
        made
    }

    pub fn send(&self, topic: &str, payload: impl Into<Vec<u8>>, retain: bool) {
        self.sent.fetch_add(1, SeqCst);
        // The torture test publishes to brokers that it has killed.
        let _ = self.client.publish(topic, QoS::AtLeastOnce, retain, payload);
    }

    /// At QoS 0.
    pub fn send_once(&self, topic: &str, payload: impl Into<Vec<u8>>) {
        self.client.publish(topic, QoS::AtMostOnce, false, payload).unwrap();
    }

    /// Waits until the broker has everything.
    pub fn flush(&self) {
        wait_for("PUBACK", || (self.answers.load(SeqCst) >= self.sent.load(SeqCst)).then_some(()));
    }

    pub fn run(&self, device: &str, machine: &mut Machine, samples: usize, fault: f64) {
        (0..samples).for_each(|_| {
            self.send(&format!("plant/{device}/sensors"), machine.sample(fault).to_string(), false)
        });
        self.flush();
    }

    /// Returns the alarm's event.
    pub fn break_down(&self, device: &str, machine: &mut Machine) -> Value {
        self.run(device, machine, 50, 0.0);
        self.run(device, machine, 30, FAULT);
        self.expect(&format!("events/{device}"), |event| {
            event["severity"] == "alarm" && event["active"] == true
        })
    }

    pub fn received(&self) -> Vec<Received> {
        self.received.lock().unwrap().clone()
    }

    /// The JSON messages on topics that hold `part`.
    pub fn on(&self, part: &str) -> Vec<Value> {
        let received = self.received.lock().unwrap();
        received
            .iter()
            .filter(|message| message.topic.contains(part))
            .map(|message| serde_json::from_slice(&message.payload).unwrap_or_default())
            .collect()
    }

    pub fn expect(&self, part: &str, test: impl Fn(&Value) -> bool) -> Value {
        wait_for(&format!("fitting message on {part}"), || self.on(part).into_iter().find(&test))
    }

    pub fn forget(&self) {
        self.received.lock().unwrap().clear();
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        let _ = self.client.try_disconnect();
    }
}
