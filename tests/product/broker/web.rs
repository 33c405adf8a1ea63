//! The web server, as far as it can be tried without a browser.

use std::{io::Write, net::TcpStream, process::Stdio};

use crate::rig::{Machine, assert_has, daemon::plant};

#[test]
fn it_is_read_only_and_answers_only_to_its_own_names() {
    let (_broker, daemon, _operator) = plant("", "");
    let status = |method: &str, host: &str| {
        daemon.request(&format!("{method} /api/status HTTP/1.1\r\nHost: {host}\r\n\r\n"))[9..12]
            .to_string()
    };
    assert_eq!(
        ["localhost:80", "127.0.0.1", "[::1]:9464"].map(|host| status("GET", host)),
        ["200"; 3]
    );
    assert_eq!(
        ["evil.example", "localhost.evil.example", "127.0.0.1.evil.example:80"]
            .map(|host| status("GET", host)),
        ["403"; 3]
    );
    assert_eq!(status("POST", "localhost"), "405");
    assert_has(&daemon.get("/healthz"), "200 OK");
    assert_has(&daemon.get("/../offkilter.toml"), "404");
}

#[test]
fn browsers_that_hang_do_not_hold_up_an_alarm() {
    let (_broker, daemon, operator) = plant("", "");
    let mut hanging: Vec<TcpStream> =
        (0..100).map(|_| TcpStream::connect(("127.0.0.1", daemon.http_port)).unwrap()).collect();
    hanging.iter_mut().for_each(|stream| stream.write_all(b"GET / HTTP/1.1\r\nHo").unwrap());
    operator.break_down("p", &mut Machine::new(2));
    assert_has(&daemon.get("/api/device?name=p"), "\"standing\":\"alarm\"");
}

#[test]
fn every_message_is_scored_or_counted() {
    let (_broker, daemon, operator) = plant("", "");
    (0..1000).for_each(|_| operator.send("plant/p/sensors", "junk", false));
    operator.run("p", &mut Machine::new(2), 10, 0.0);
    daemon.expect_metric("messages_received_total", 1010);
    let counts = [
        "samples_scored_total",
        "samples_unscored_total",
        "messages_dropped_total{reason=\"unreadable\"}",
    ]
    .map(|name| daemon.metric(name));
    assert_eq!(counts, [8, 2, 1000]);
    assert!(daemon.folder.read("log").lines().count() < 15, "the log is rate-limited");
}

#[test]
#[ignore = "needs promtool"]
fn promtool_accepts_the_metrics_and_the_alert_rules() {
    let (_broker, daemon, _operator) = plant("", "");
    let (page, rules) = (
        daemon.get("/metrics"),
        concat!(env!("CARGO_MANIFEST_DIR"), "/deploy/prometheus-rules.yml"),
    );
    let mut promtool = std::process::Command::new("promtool")
        .args(["check", "metrics"])
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    promtool
        .stdin
        .take()
        .unwrap()
        .write_all(page.split_once("\r\n\r\n").unwrap().1.as_bytes())
        .unwrap();
    assert!(promtool.wait().unwrap().success());
    assert!(
        std::process::Command::new("promtool")
            .args(["check", "rules", rules])
            .status()
            .unwrap()
            .success()
    );
    let text = std::fs::read_to_string(rules).unwrap();
    let names = text
        .split(|c: char| !c.is_alphanumeric() && c != '_')
        .filter(|word| word.starts_with("offkilter_"));
    names.for_each(|name| assert_has(&page, &format!("\n{name}")));
}
