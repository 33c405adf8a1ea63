//! The daemon behind Mosquitto.

use std::{
    io::{BufWriter, Read, Write},
    net::TcpStream,
    process::{Command, Stdio},
    thread::sleep,
    time::{Duration, Instant},
};

use offkilter::simulate::{Die, Noise};

use crate::{
    data::{self, members},
    rig::{
        Folder, START,
        daemon::Daemon,
        mqtt::{Broker, Client, Process, free_port},
        vibration, wait_for,
    },
};

pub const JSON: &str = "topic = 'plant/{device}'\nmodel = 'model.json'\n";
const WAVES: &str = "topic = 'plant/{device}'\nmodel = 'model.json'\nformat = 'binary'\nbinary = { timestamp = true }\n";

fn status(process: u32, key: &str) -> Option<f64> {
    let text = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    Some(text.split_once(key)?.1.split_whitespace().next()?.parse::<f64>().ok()? / 1024.0)
}

pub fn peak_megabytes(process: u32) -> Option<f64> {
    status(process, "VmHWM:")
}

fn cpu_seconds(process: u32) -> f64 {
    let threads = std::fs::read_dir(format!("/proc/{process}/task")).unwrap().flatten();
    let spent = threads.filter_map(|thread| {
        std::fs::read_to_string(thread.path().join("schedstat"))
            .ok()?
            .split(' ')
            .next()?
            .parse::<f64>()
            .ok()
    });
    spent.sum::<f64>() / 1e9
}

/// CPU seconds so far, once the process has gone idle.
pub fn settled(process: u32) -> f64 {
    wait_for("an idle process", || {
        let before = cpu_seconds(process);
        sleep(Duration::from_millis(400));
        (cpu_seconds(process) - before < 0.01).then_some(before)
    })
}

/// A QoS 0 publisher that costs almost nothing.
pub struct Sender(BufWriter<TcpStream>);

impl Sender {
    pub fn to(port: u16) -> Self {
        let mut stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
        stream
            .set_nodelay(true)
            .and_then(|()| stream.write_all(b"\x10\x0c\0\x04MQTT\x04\x02\0\0\0\0"))
            .unwrap();
        stream.read_exact(&mut [0; 4]).unwrap();
        Self(BufWriter::with_capacity(1 << 16, stream))
    }

    pub fn send(&mut self, device: usize, payload: &[u8]) {
        let topic = format!("plant/d{device}");
        let (mut head, mut length) = (vec![0x30], 2 + topic.len() + payload.len());
        while length > 127 {
            head.push(length as u8 | 128);
            length >>= 7;
        }
        head.extend([length as u8, 0, topic.len() as u8]);
        [&head, topic.as_bytes(), payload].iter().for_each(|part| self.0.write_all(part).unwrap());
    }

    /// A sample for each of `devices` in each of `seconds`.
    pub fn samples(
        &mut self,
        bodies: &[String],
        devices: std::ops::Range<usize>,
        seconds: std::ops::Range<usize>,
    ) {
        for (second, device) in
            seconds.flat_map(|second| devices.clone().map(move |device| (second, device)))
        {
            self.send(
                device,
                format!(
                    "{{\"ts\":{},{}}}",
                    START + second as i64,
                    bodies[(second + 7919 * device) % bodies.len()]
                )
                .as_bytes(),
            );
        }
        self.0.flush().unwrap();
    }
}

pub fn bodies(width: usize) -> Vec<String> {
    let mut noise = Noise::new(2);
    (0..20_000).map(|_| members(&data::row(&mut noise, width))).collect()
}

pub fn start(broker: &Broker, folder: Folder, mqtt: Option<&str>, monitor: &str) -> (Daemon, u32) {
    let mut daemon = Daemon::in_folder(
        folder,
        mqtt.unwrap_or(&format!("url = 'mqtt://127.0.0.1:{}'", broker.port)),
        monitor,
    );
    daemon.start(&Client::new(broker.port, "offkilter/status/#", None));
    let id = daemon.process.as_ref().unwrap().0.id();
    (daemon, id)
}

/// CPU microseconds a message for the daemon and for mosquitto_sub, one after the other.
fn beside_bare_receiving(
    broker: &Broker,
    (width, devices, seconds): (usize, usize, usize),
    mqtt: Option<&str>,
    bare: &str,
) -> String {
    let (bodies, mut sender) = (bodies(width), Sender::to(broker.port));
    let mut cost = |process: u32| {
        let before = settled(process);
        sender.samples(&bodies, 0..devices, 0..seconds);
        (settled(process) - before) * 1e6 / (devices * seconds) as f64
    };
    let (daemon, id) = start(broker, data::trained(width), mqtt, JSON);
    let (ours, memory) = (cost(id), peak_megabytes(id).unwrap());
    assert_eq!(daemon.metric("samples_scored_total") as usize, devices * (seconds - 2));
    drop(daemon);
    let receiver = Process(
        Command::new("mosquitto_sub")
            .args(bare.split(' '))
            .args(["-t", "plant/+"])
            .stdout(Stdio::null())
            .spawn()
            .unwrap(),
    );
    let theirs = cost(receiver.0.id());
    format!(
        "{devices} devices of {width} channels: {ours:.2} µs a message, {:.2} of mosquitto_sub's; {memory:.1} MB",
        ours / theirs
    )
}

pub fn fleet() {
    for size in [
        (8, 10, 40_000),
        (8, 1000, 400),
        (8, 10_000, 100),
        (128, 100, 600),
        (128, 1000, 100),
        (1000, 10, 500),
    ] {
        let broker = Broker::mosquitto("");
        println!(
            "  {}",
            beside_bare_receiving(&broker, size, None, &format!("-h 127.0.0.1 -p {}", broker.port))
        );
    }
}

pub fn tls() {
    let (files, port) = (Folder::new(), free_port());
    files.make_certificates();
    let [authority, certificate, key] =
        ["ca.pem", "server.pem", "server.key"].map(|name| files.path(name).display().to_string());
    let broker = Broker::mosquitto(&format!(
        "listener {port} 127.0.0.1\ncertfile {certificate}\nkeyfile {key}"
    ));
    let mqtt = format!("url = 'mqtts://localhost:{port}'\nca_file = '{authority}'");
    for size in [(8, 1000, 200), (128, 100, 400)] {
        println!(
            "  {}",
            beside_bare_receiving(
                &broker,
                size,
                Some(&mqtt),
                &format!("-h localhost -p {port} --cafile {authority}")
            )
        );
    }
}

/// Blocks of a tenth of a second from `streams` devices, in real time, until `goes_on` says no.
fn stream(broker: &Broker, streams: usize, goes_on: impl FnMut(usize) -> bool) {
    send_signal(
        broker,
        &vibration::samples(&mut Noise::new(2), 0..2560 * 1009, 0.0),
        streams,
        goes_on,
    );
}

fn send_signal(
    broker: &Broker,
    signal: &[i16],
    streams: usize,
    mut goes_on: impl FnMut(usize) -> bool,
) {
    let (mut sender, began) = (Sender::to(broker.port), Instant::now());
    for tenth in (0..).take_while(|tenth| goes_on(*tenth)) {
        for device in 0..streams {
            sender.send(
                device,
                &vibration::block(
                    START * 1000 + 100 * tenth as i64,
                    &signal[(tenth + 7 * device) % 1009 * 2560..][..2560],
                ),
            );
        }
        sender.0.flush().unwrap();
        sleep((Duration::from_millis(100) * (tenth as u32 + 1)).saturating_sub(began.elapsed()));
    }
}

pub fn streams() {
    let broker = Broker::mosquitto("");
    let (daemon, id) = start(&broker, data::trained_on_waves(true), None, WAVES);
    let before = settled(id);
    stream(&broker, 100, |tenth| tenth < 100);
    let share = (settled(id) - before) / 10.0;
    assert_eq!(daemon.metric("samples_scored_total"), 100 * 2549);
    println!(
        "  100 streams of 25.6 kHz, window 1000, step 100: {:.0}% of one core; {:.1} MB",
        100.0 * share,
        peak_megabytes(id).unwrap()
    );
}

pub fn strokes() {
    [10, 100].into_iter().for_each(presses);
}

fn presses(presses: usize) {
    let (broker, folder) = (Broker::mosquitto(""), Folder::new());
    let press =
        |seed, count| vibration::strokes(seed, vibration::RATE, count, |_| Die::default()).concat();
    vibration::write_wav(&folder, "press.wav", vibration::RATE, &press(1, 500));
    folder.ok("train press.wav --output model.json --strokes");
    let (daemon, id) = start(&broker, folder, None, WAVES);
    let before = settled(id);
    send_signal(&broker, &press(2, 130), presses, |tenth| tenth < 300);
    println!(
        "  {presses} presses at 25.6 kHz by the stroke: {:.1}% of one core; {:.1} MB; {} strokes in 30 s",
        100.0 * (settled(id) - before) / 30.0,
        peak_megabytes(id).unwrap(),
        daemon.metric("samples_scored_total")
    );
}

pub fn latency() {
    for (place, folder) in [("in memory", "/dev/shm"), ("on disk", env!("CARGO_TARGET_TMPDIR"))] {
        let (broker, state) = (Broker::mosquitto(""), tempfile::tempdir_in(folder).unwrap());
        let mut daemon = Daemon::in_folder(
            data::trained(8),
            &format!("url = 'mqtt://127.0.0.1:{}'", broker.port),
            &format!("{JSON}on_delay = 1"),
        );
        daemon.edit("instance", &format!("state_dir = '{}'\ninstance", state.path().display()));
        daemon.start(&Client::new(broker.port, "offkilter/status/#", None));
        let (operator, bodies, mut sender) = (
            Client::new(broker.port, "offkilter/events/#", None),
            bodies(8),
            Sender::to(broker.port),
        );
        let broken = [members(&[50.0, 500.0, 50.0, 50.0, 50.0, 50.0, 50.0, 50.0])];
        sender.samples(&bodies, 0..2000, 0..10);
        daemon.expect_metric("samples_scored_total", 16_000);
        let mut delays = Vec::new();
        for device in 0..1000 {
            // Other machines go on talking.
            sender.samples(
                &bodies,
                1000 + device % 50 * 20..1020 + device % 50 * 20,
                10 + device / 50..11 + device / 50,
            );
            sleep(Duration::from_micros(fastrand::u64(..4000)));
            operator.forget();
            let sent = Instant::now();
            sender.samples(&broken, device..device + 1, 10..11);
            let topic = format!("offkilter/events/d{device}");
            delays.push(
                wait_for("alarm", || {
                    operator.received().into_iter().find(|message| message.topic == topic)
                })
                .at - sent,
            );
        }
        delays.sort();
        println!(
            "  publish to alarm, store {place}: median {:.2?}, 99th percentile {:.2?}",
            delays[500], delays[990]
        );
    }
}

pub fn overload() {
    let broker = Broker::mosquitto("max_queued_messages 1000");
    let (daemon, id) = start(&broker, data::trained_on_waves(true), None, WAVES);
    let (operator, began) =
        (Client::new(broker.port, "offkilter/events/@gw.load", None), Instant::now());
    stream(&broker, 1500, |tenth| operator.received().is_empty() && tenth < 300);
    let said_after =
        operator.received().first().expect("it should say that it is overloaded").at - began;
    let round_trip = std::thread::scope(|scope| {
        scope.spawn(|| stream(&broker, 1500, |tenth| tenth < 30));
        sleep(Duration::from_secs(1));
        let asked = Instant::now();
        daemon.folder.ok("ack @gw.load");
        wait_for("event", || operator.received().get(1).cloned()).at - asked
    });
    let memory = peak_megabytes(id).unwrap();
    println!(
        "  1500 streams: says so after {said_after:.1?}; from `ack` to its event takes {round_trip:.0?}; {} gaps; {memory:.1} MB",
        daemon.metric("gaps_total")
    );
}

pub fn soak() {
    const ROUNDS: usize = 500;
    let broker = Broker::mosquitto("");
    let (daemon, id) = start(
        &broker,
        data::trained(8),
        None,
        &format!(
            "{JSON}stale_after = '2s'\nforget_after = '5s'\n[archive]\ndisk_mb = 200\nwrites_mb_per_day = 100000"
        ),
    );
    let (bodies, mut sender) = (bodies(8), Sender::to(broker.port));
    for round in 0..ROUNDS {
        // Of 1000 devices, 20 leave and 20 join in each round.
        sender.samples(&bodies, 20 * round..20 * round + 1000, 100 * round..100 * (round + 1));
        sender.send(20 * round + 500, b"junk");
        wait_for("it to keep up", || {
            (daemon.metric("messages_received_total") as usize >= 100_001 * round).then_some(())
        });
        if (round + 1) % 50 == 0 {
            println!(
                "  {} million messages: {:.1} MB, and {} MB in the archive",
                (round + 1) / 10,
                status(id, "VmRSS:").unwrap(),
                daemon.metric("archive_bytes") / 1_000_000
            );
        }
    }
    sender.0.flush().unwrap();
    daemon.expect_metric("messages_received_total", 100_001 * ROUNDS as u64);
    let counts = [
        "samples_scored_total",
        "samples_unscored_total",
        "messages_dropped_total{reason=\"unreadable\"}",
    ]
    .map(|name| daemon.metric(name));
    println!(
        "  scored, unscored and unreadable: {counts:?}; {} events",
        daemon.metric("events_total")
    );
    assert_eq!(counts.iter().sum::<u64>(), 100_001 * ROUNDS as u64);
}
