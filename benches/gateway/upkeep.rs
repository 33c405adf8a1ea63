//! The archive, and what is done with it.

use std::time::{Duration, Instant};

use offkilter::time::{SECOND, Time};
use serde_json::json;

use crate::{
    data,
    live::{JSON, Sender, bodies, peak_megabytes, settled, start},
    rig::{Folder, START, daemon::Daemon, mqtt::Broker, wait_for},
};

/// A day in a minute would use up the day's writes at once.
const UNTHROTTLED: &str = "stale_after = '1h'\n[archive]\nwrites_mb_per_day = 100000";

fn written(process: u32) -> f64 {
    let counts = std::fs::read_to_string(format!("/proc/{process}/io")).unwrap();
    counts.lines().find_map(|line| line.strip_prefix("write_bytes: ")).unwrap().parse().unwrap()
}

fn feed(
    daemon: &Daemon,
    sender: &mut Sender,
    bodies: &[String],
    devices: usize,
    seconds: std::ops::Range<usize>,
) {
    let step = 100_000 / devices;
    for first in seconds.clone().step_by(step) {
        sender.samples(bodies, 0..devices, first..seconds.end.min(first + step));
        let has_kept_up = || daemon.metric("messages_received_total") as usize >= devices * first;
        wait_for("it to keep up", || has_kept_up().then_some(()));
    }
}

fn timed(daemon: &Daemon, words: &str) {
    let began = Instant::now();
    let said = daemon.folder.ok(words);
    println!("  `{words}` in {:.2?}: {}", began.elapsed(), said.trim());
}

pub fn archive() {
    const MINUTES: usize = 3;
    let (broker, bodies) = (Broker::mosquitto(""), bodies(8));
    let (daemon, id) = start(&broker, data::trained(8), None, &format!("{JSON}{UNTHROTTLED}"));
    let (mut sender, began, mut before) = (Sender::to(broker.port), Instant::now(), 0.0);
    for second in 0..60 * MINUTES + 5 {
        sender.samples(&bodies, 0..100, second..second + 1);
        std::thread::sleep(Duration::from_secs(second as u64 + 1).saturating_sub(began.elapsed()));
        before = if second == 4 { written(id) } else { before };
    }
    let daily = (written(id) - before) * 1440.0 / MINUTES as f64 / 1e6;
    println!(
        "  100 devices of 8 channels at 1 Hz, in real time: the kernel counts {daily:.0} MB of writes a day"
    );
    feed(&daemon, &mut sender, &bodies, 100, 60 * MINUTES + 5..8640);
    settled(id);
    println!("  after a tenth of a day:");
    look_after(&daemon, id, &mut sender, (1, 8640));
    feed(&daemon, &mut sender, &bodies, 100, 8640..86_400);
    settled(id);
    let sizes = daemon.folder.path("state/archive").read_dir().unwrap().flatten();
    let long = sizes.filter(|file| file.file_name().to_string_lossy().starts_with("long"));
    let long: u64 = long.map(|file| file.metadata().unwrap().len()).sum();
    println!(
        "  after a day of them: {} MB held, {:.1} MB of it the long record",
        daemon.metric("archive_bytes") / 1_000_000,
        long as f64 / 1e6
    );
    look_after(&daemon, id, &mut sender, (2, 86_400));
}

/// Exports, lets a device from outside the hundred change and accepts that, and backs up.
fn look_after(daemon: &Daemon, id: u32, sender: &mut Sender, (round, second): (usize, usize)) {
    timed(daemon, &format!("export d7 --output kept{round}.csv"));
    let (healthy, device) = (bodies(8), 100 + round);
    let shifted: Vec<String> = healthy.iter().map(|body| body.replacen(':', ":1", 1)).collect();
    sender.samples(&healthy, device..device + 1, second - 6000..second - 4600);
    sender.samples(&shifted, device..device + 1, second - 4600..second);
    settled(id);
    timed(daemon, &format!("accept d{device}"));
    timed(daemon, &format!("backup saved{round}"));
}

pub fn learning() {
    [100, 1000].into_iter().for_each(learn_at_once);
}

fn learn_at_once(devices: usize) {
    let (broker, monitor) =
        (Broker::mosquitto(""), format!("topic = 'plant/{{device}}'\nlearn = '1h'\n{UNTHROTTLED}"));
    let (daemon, id) = start(&broker, Folder::new(), None, &monitor);
    feed(&daemon, &mut Sender::to(broker.port), &bodies(8), devices, 0..3620);
    let began = Instant::now();
    while daemon.metric("devices{standing=\"learning\"}") > 0 && began.elapsed().as_secs() < 600 {
        std::thread::sleep(Duration::from_millis(200));
    }
    assert_eq!(daemon.metric("devices{standing=\"learning\"}"), 0);
    println!(
        "  {devices} devices of 8 channels, 3600 rows each: all trained after {:.1?}; the daemon's peak is {:.0} MB",
        began.elapsed(),
        peak_megabytes(id).unwrap()
    );
}

/// What the daemon takes to answer the questions that open a view.
pub fn pages() {
    let bodies = bodies(8);
    for (what, devices, rows, step) in [
        ("200 devices", 200, 600, 1),
        ("2000 devices", 2000, 600, 1),
        ("a tenth of a year of one", 1, 210_240, 15),
        ("a year of one", 1, 2_102_400, 15),
    ] {
        let broker = Broker::mosquitto("");
        let (folder, mut sender) = (Folder::new(), Sender::to(broker.port));
        let second = |row: usize| START - 86_400 * 365 + (row * step) as i64;
        let line =
            |row: usize| format!("{{\"ts\":{},{}}}", second(row), bodies[row % bodies.len()]);
        let message = |row| {
            json!({"arrival": Time(second(row) * SECOND), "topic": "d", "text": line(row)})
                .to_string()
                + "\n"
        };
        let header = json!({"offkilter_recording": 1, "sources": [{"topic": "d"}]});
        folder.write(
            "healthy.rec",
            format!("{header}\n{}", (0..20_000).map(message).collect::<String>()),
        );
        folder.ok("train healthy.rec --output model.json");
        let (daemon, id) = start(&broker, folder, None, &format!("{JSON}{UNTHROTTLED}"));
        for row in 0..rows {
            (0..devices).for_each(|device| sender.send(device, line(row).as_bytes()));
            let has_kept_up =
                || daemon.metric("messages_received_total") as usize + 100_000 >= row * devices;
            wait_for("it to keep up", || {
                (row * devices % 50_000 > 0 || has_kept_up()).then_some(())
            });
        }
        drop(sender);
        settled(id);
        let began = Instant::now();
        let paths = ["status", "device?name=d0", "story?name=d0", "trend?name=d0&span=1e9"];
        let bytes: usize = paths.map(|path| daemon.get(&format!("/api/{path}")).len()).iter().sum();
        println!("  {what}: the whole past in {:.0?}, {} kB", began.elapsed(), bytes / 1000);
    }
}
