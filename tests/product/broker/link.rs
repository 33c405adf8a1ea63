//! The ways in which an MQTT client goes wrong.

use std::time::Instant;

use crate::rig::{
    FAULT, Machine, assert_has,
    daemon::{Daemon, plant},
    mqtt::{Broker, Client},
    proxy::Proxy,
    wait_for,
};

pub fn behind_proxy(mqtt: &str) -> (Broker, Proxy, Daemon, Client) {
    let broker = Broker::start();
    let (proxy, operator) = (Proxy::to(broker.port), Client::operator(broker.port));
    let mut daemon = Daemon::new(proxy.port, mqtt, "");
    daemon.start(&operator);
    (broker, proxy, daemon, operator)
}

#[test]
fn large_and_oversized_retained_messages_do_not_break_the_connection() {
    for version in ["5", "3.1.1"] {
        let broker = Broker::start();
        let operator = Client::operator(broker.port);
        operator.send("plant/huge/sensors", vec![b'7'; 17 << 20], true);
        operator.flush();
        let mut daemon = Daemon::new(broker.port, &format!("version = '{version}'"), "");
        daemon.start(&operator);
        let mut pump = Machine::new(2);
        let mut sample = pump.sample(0.0);
        sample["padding"] = "x".repeat(1 << 20).into();
        operator.send("plant/p/sensors", sample.to_string(), false);
        operator.break_down("p", &mut pump);
        daemon.expect_metric("samples_scored_total", 79);
        assert_eq!(daemon.metric("connections_total"), 1);
    }
}

#[test]
fn it_backs_off_says_so_once_and_subscribes_again() {
    let (_broker, proxy, daemon, operator) = behind_proxy("version = '5'");
    let (began, before) = (Instant::now(), proxy.state().attempts);
    proxy.state().refuses = true;
    proxy.cut();
    daemon.expect_log("@gw.broker data: Raised");
    assert_has(&daemon.get("/healthz"), "503");
    assert!((proxy.state().attempts - before) as f64 <= 14.0 + began.elapsed().as_secs_f64());
    operator.forget();
    proxy.state().refuses = false;
    operator.expect("events/@gw.broker", |event| event["active"] == false);
    assert_eq!(operator.on("events/").len(), 2);
    operator.break_down("p", &mut Machine::new(2));
}

#[test]
fn a_broker_without_mqtt_5_is_spoken_to_in_3_1_1() {
    let broker = Broker::start();
    let (proxy, operator) = (Proxy::to(broker.port), Client::operator(broker.port));
    proxy.state().only_old_mqtt = true;
    let mut daemon = Daemon::new(proxy.port, "", "");
    daemon.start(&operator);
    operator.break_down("p", &mut Machine::new(2));
}

#[test]
fn a_refused_subscription_is_an_alarm() {
    for version in ["5", "3.1.1"] {
        let (_broker, proxy, _daemon, operator) = behind_proxy(&format!("version = '{version}'"));
        proxy.state().refuses_subscriptions = true;
        proxy.cut();
        let event = operator.expect("alarms/@gw.broker/data", |event| event["active"] == true);
        assert_has(event["message"].as_str().unwrap(), "subscribe to plant/+/sensors");
    }
}

#[test]
fn a_storm_of_events_neither_deadlocks_nor_loses_one() {
    let (_broker, daemon, operator) = plant("", "scores_every = '0s'");
    let mut pump = Machine::new(2);
    for row in 0..20 {
        let sample = pump.sample(if row < 8 { 0.0 } else { 4.0 * FAULT }).to_string();
        (0..300).for_each(|device| {
            operator.send(&format!("plant/p{device}/sensors"), sample.clone(), false)
        });
    }
    daemon.expect_metric("samples_scored_total", 300 * 18);
    wait_for("300 alarms", || {
        (operator.on("events/").iter().filter(|event| event["severity"] == "alarm").count() == 300)
            .then_some(())
    });
    daemon.expect_metric("outbox_messages", 0);
    assert_eq!(operator.on("events/"), daemon.journal());
}

#[test]
fn events_leave_on_a_connection_that_no_backlog_shares() {
    let (_broker, proxy, _daemon, operator) = behind_proxy("");
    operator.break_down("p", &mut Machine::new(2));
    assert_eq!(proxy.state().attempts, 2);
}

#[test]
fn samples_that_the_broker_dropped_are_noticed_as_a_gap() {
    let (_broker, daemon, operator) = plant("", "");
    let mut pump = Machine::new(2);
    operator.run("p", &mut pump, 10, 0.0);
    pump.second += 50;
    operator.run("p", &mut pump, 10, 0.0);
    daemon.expect_metric("samples_scored_total", 16);
    assert_eq!(daemon.metric("gaps_total"), 1);
}

#[test]
fn two_daemons_with_one_id_are_diagnosed() {
    let (broker, first, _operator) = plant("", "");
    let mut second = Daemon::new(broker.port, "", "");
    second.spawn();
    first.expect_log("give each daemon its own `instance`");
}

#[test]
fn silence_is_raised_by_the_clock() {
    let (_broker, _daemon, operator) = plant("", "stale_after = '1s'");
    operator.run("p", &mut Machine::new(2), 10, 0.0);
    operator.expect("alarms/p/data", |event| {
        event["cause"] == "silent" && event["channels"][0] == "vib_x"
    });
}

#[test]
fn a_backlog_is_not_taken_for_silence() {
    let (broker, daemon, operator) = plant("", "stale_after = '5s'");
    // A second daemon runs on, and tells when the first has stood still for long enough.
    let mut witness = Daemon::new(broker.port, "prefix = 'witness'", "stale_after = '6s'");
    witness.edit("'gw'", "'witness'");
    witness.spawn();
    witness.expect_log("connected to");
    let (mut quiet, mut busy) = (Machine::new(2), Machine::new(3));
    operator.run("quiet", &mut quiet, 3, 0.0);
    daemon.expect_metric("samples_scored_total", 1);
    daemon.signal("STOP");
    operator.run("busy", &mut busy, 500, 0.0);
    operator.run("quiet", &mut quiet, 1, 0.0);
    witness.expect_log("quiet data");
    let resumed = offkilter::daemon::wall_time();
    daemon.signal("CONT");
    daemon.expect_metric("samples_scored_total", 500);
    let first = operator.expect("events/quiet", |_| true);
    let raised: offkilter::time::Time = serde_json::from_value(first["time"].clone()).unwrap();
    assert!(raised - resumed > 3_000_000, "its waiting sample was read first");
}
