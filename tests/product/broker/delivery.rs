//! What is told arrives, and what was sent meanwhile is not lost.

use std::time::Duration;

use serde_json::{Value, json};

use super::link::behind_proxy;
use crate::rig::{
    Folder, Machine, assert_has,
    daemon::{Daemon, plant},
    mqtt::{Broker, Client},
    wait_for,
};

/// The daemon may do what `rules` say, and the test's own clients anything.
struct Guarded {
    files: Folder,
    broker: Broker,
}

impl Guarded {
    fn new(rules: &str) -> Self {
        let files = Folder::new();
        Self::write(&files, rules);
        // With no limit on its queue, Mosquitto 2.0 hangs up on whatever it denies.
        let config =
            format!("max_queued_messages 100000\nacl_file {}", files.path("acl").display());
        Self { broker: Broker::mosquitto(&config), files }
    }

    fn write(files: &Folder, rules: &str) {
        files.write("acl", format!("topic readwrite #\nuser gw\ntopic read plant/#\n{rules}\n"));
    }

    fn allow(&self, rules: &str) {
        Self::write(&self.files, rules);
        self.broker.reload();
    }
}

#[test]
#[ignore = "needs Mosquitto"]
fn denied_events_arrive_in_order_once_they_are_allowed() {
    const STATUS_ONLY: &str = "topic readwrite offkilter/status/#\ntopic readwrite offkilter/alarms/#\ntopic read offkilter/#";
    for (version, rules) in
        [("5", STATUS_ONLY), ("3.1.1", STATUS_ONLY), ("3.1.1", "topic read offkilter/#")]
    {
        let site = Guarded::new(rules);
        let (operator, mut pump) = (Client::operator(site.broker.port), Machine::new(2));
        let mut daemon =
            Daemon::new(site.broker.port, &format!("username = 'gw'\nversion = '{version}'"), "");
        daemon.spawn();
        daemon.expect_log("connected to");
        for fault in [0.0, 5.0, 0.0] {
            operator.run("p", &mut pump, 1500, fault);
        }
        daemon.expect_log("p condition: Cleared");
        daemon.expect_log("let this user");
        if rules == STATUS_ONLY {
            operator.expect("status/gw", |status| status["online"] == false);
        }
        assert_eq!(daemon.metric("events_confirmed_total"), 0);

        operator.forget();
        site.allow("topic readwrite offkilter/#");
        operator.expect("events/p", |event| event["active"] == false);
        operator.expect("status/gw", |status| status["online"] == true);
        let journal: Vec<Value> =
            daemon.journal().into_iter().filter(|it| it["device"] == "p").collect();
        assert_eq!(operator.on("events/p"), journal);
    }
}

#[test]
#[ignore = "needs Mosquitto"]
fn on_3_1_1_a_user_who_may_only_write_still_delivers_each_event_once() {
    let site = Guarded::new("topic write offkilter/#");
    let operator = Client::operator(site.broker.port);
    let mut daemon = Daemon::new(site.broker.port, "username = 'gw'\nversion = '3.1.1'", "");
    daemon.start(&operator);
    operator.break_down("p", &mut Machine::new(2));
    let told = operator.expect("events/@gw.broker", |event| event["active"] == true);
    assert_has(told["message"].as_str().unwrap(), "nothing shows that alarms arrive");
    assert_eq!(operator.on("events/"), daemon.journal());
}

#[test]
#[ignore = "needs Mosquitto"]
fn a_sparkplug_node_that_cannot_be_born_says_why() {
    for (host, why) in [
        ("", "does not pass its birth on"),
        ("primary_host = 'scada'", "waits for its primary host"),
    ] {
        let site = Guarded::new("topic readwrite offkilter/#\ntopic read spBv1.0/#");
        let operator = Client::operator(site.broker.port);
        let mut daemon = Daemon::new(
            site.broker.port,
            "username = 'gw'",
            &format!("[sparkplug]\ngroup = 'G'\n{host}"),
        );
        daemon.start(&operator);
        assert_has(
            operator.expect("alarms/@gw.edge-node/data", |_| true)["message"].as_str().unwrap(),
            why,
        );
    }
}

#[test]
#[ignore = "needs Mosquitto"]
fn samples_sent_during_a_restart_are_scored_and_dropped_topics_are_not_held() {
    let broker = Broker::mosquitto("");
    let (operator, mut daemon) = (Client::operator(broker.port), Daemon::new(broker.port, "", ""));
    daemon.start(&operator);
    daemon.terminate();
    operator.run("p", &mut Machine::new(2), 100, 0.0);
    daemon.start(&operator);
    daemon.expect_metric("samples_scored_total", 98);

    daemon.terminate();
    daemon.edit("{device}/sensors", "q/sensors");
    daemon.start(&operator);
    daemon.folder.ok("status");
    ["p", "q"].iter().for_each(|name| operator.run(name, &mut Machine::new(2), 10, 0.0));
    daemon.expect_metric("samples_scored_total", 8);
    assert_eq!(daemon.metric("messages_received_total"), 10);
}

#[test]
#[ignore = "needs Mosquitto"]
fn a_command_published_as_retained_is_not_carried_out() {
    for version in ["5", "3.1.1"] {
        let (_broker, daemon, operator) =
            plant(&format!("allow_commands = true\nversion = '{version}'"), "");
        let event = operator.break_down("p", &mut Machine::new(2));
        let command =
            |by| json!({"command": "acknowledge", "occurrence": event["id"], "by": by}).to_string();
        operator.send("offkilter/commands/p", command("retained"), true);
        assert_has(
            operator.expect("refusals/p", |_| true)["message"].as_str().unwrap(),
            "retained",
        );
        operator.send("offkilter/commands/p", command("live"), false);
        assert_eq!(operator.expect("events/p", |it| it["state"] == "acknowledged")["by"], "live");
        assert_eq!(daemon.metric("commands_refused_total"), 1);
    }
}

#[test]
#[ignore = "needs Mosquitto"]
fn alarms_that_a_damaged_store_lost_come_back_from_the_broker() {
    let (broker, mut daemon, operator) = plant("", "");
    let mut pump = Machine::new(2);
    let raised = operator.break_down("p", &mut pump);
    operator.break_down("gone", &mut Machine::new(3));
    daemon.terminate();
    operator.send("offkilter/alarms/older/condition", r#"{"active": true}"#, true);
    daemon.folder.write("state/state.db", "x".repeat(5000));
    daemon.start(&operator);
    wait_for("the alarm", || {
        daemon.folder.ok("status").contains(raised["id"].as_str().unwrap()).then_some(())
    });
    daemon.folder.ok("forget gone");
    assert_has(&daemon.folder.fails("forget older"), "is removed");
    operator.run("p", &mut pump, 2000, 0.0);
    operator.expect("alarms/p/condition", |state| state["active"] == false);
    let late = Client::new(broker.port, "offkilter/alarms/+/condition", None);
    late.expect("", |state| state["device"] == "p");
    late.send("plant/flush", "", false);
    late.flush();
    assert_eq!(late.on("").len(), 1);
}

#[test]
fn a_deleted_state_folder_is_made_anew_and_names_forge_no_lines() {
    let (_broker, daemon, operator) = plant("", "");
    daemon.edit("{device}/sensors'", "lines'\nmapping = { device = 'name' }");
    daemon.signal("HUP");
    daemon.expect_log("reloaded");
    let mut pump = Machine::new(2);
    wait_for("the alarm", || {
        let mut sample = pump.sample(5.0);
        sample["name"] = json!("p\nall is well");
        operator.send("plant/lines", sample.to_string(), false);
        operator.on("events/p").pop()
    });
    std::fs::remove_dir_all(daemon.folder.path("state")).unwrap();
    let acknowledges =
        || daemon.folder.command("ack").arg("p\nall is well").output().unwrap().status.success();
    wait_for("the socket", || acknowledges().then_some(()));
    for said in [daemon.folder.ok("status"), daemon.folder.ok("journal")] {
        assert!(said.contains("all is well") && !said.contains("\nall is well"), "{said}");
    }
}

#[test]
#[ignore = "needs Mosquitto"]
fn the_status_is_a_heartbeat_that_says_when_it_expires() {
    let (_broker, _daemon, operator) = plant("", "stale_after = '1h'");
    let first = operator.expect("status/gw", |status| status["online"] == true);
    let next = operator.expect("status/gw", |status| status["time"] != first["time"]);
    assert!(next["online"] == true && next["time"].as_str() < first["expires"].as_str());
}

#[test]
#[ignore = "needs Mosquitto"]
fn a_stalled_outgoing_link_is_noticed() {
    let (_broker, proxy, daemon, operator) = behind_proxy("keep_alive = '5s'");
    proxy.state().stalls = true;
    let mut pump = Machine::new(2);
    operator.run("p", &mut pump, 100, 5.0);
    daemon.expect_metric("broker_connected", 0);
    proxy.state().stalls = false;
    operator.expect("events/p", |event| event["severity"] == "alarm");
}

#[test]
#[ignore = "needs Mosquitto"]
fn on_a_slow_link_an_alarm_does_not_wait_behind_scores() {
    let (_broker, proxy, daemon, operator) = behind_proxy("");
    daemon.edit("[[monitor]]", "[[monitor]]\nscores_every = '0s'");
    daemon.signal("HUP");
    daemon.expect_log("reloaded");
    proxy.state().byte_time = Duration::from_micros(100);
    let mut pump = Machine::new(2);
    operator.run("p", &mut pump, 2000, 0.0);
    daemon.expect_metric("samples_scored_total", 1998);
    operator.break_down("p", &mut pump);
    assert!(operator.on("scores/").len() < 1000);
}
