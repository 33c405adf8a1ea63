//! Outages, power cuts, and disks that fail.

use std::process::Command;

use super::link::behind_proxy;
use crate::rig::{
    FAULT, Machine, assert_has,
    daemon::{Daemon, plant},
    mqtt::{Broker, Client},
    wait_for,
};

#[test]
fn an_unconfirmed_event_outlives_the_connection_and_the_process() {
    let (_broker, proxy, mut daemon, operator) = behind_proxy("");
    proxy.state().swallows = Some("/events/");
    let mut pump = Machine::new(2);
    operator.run("p", &mut pump, 50, 0.0);
    operator.run("p", &mut pump, 30, FAULT);
    daemon.expect_metric("samples_scored_total", 78);
    wait_for("a swallowed event", || (proxy.state().swallowed > 0).then_some(()));
    daemon.folder.ok("ack p");
    daemon.process = None;
    assert!(operator.on("events/").is_empty());

    proxy.state().swallows = None;
    daemon.start(&operator);
    operator.expect("events/p", |event| event["state"] == "acknowledged");
    operator.run("p", &mut pump, 100, FAULT);
    daemon.expect_metric("samples_scored_total", 98);
    assert_eq!(
        operator.on("events/"),
        daemon.journal(),
        "each once, in order, and no new one for the same fault"
    );
}

#[test]
fn retained_state_is_told_again_on_each_connect() {
    let (_broker, proxy, _daemon, operator) = behind_proxy("");
    let event = operator.break_down("p", &mut Machine::new(2));
    operator.expect("alarms/p/condition", |state| *state == event);
    operator.forget();
    proxy.cut();
    operator.expect("alarms/p/condition", |state| *state == event);
}

#[test]
fn a_second_daemon_on_one_state_folder_is_refused() {
    let (_broker, daemon, _operator) = plant("", "");
    assert_has(&daemon.folder.fails("run"), "another offkilter is using");
    daemon.folder.ok("status");
}

#[test]
fn with_a_damaged_store_it_says_so_and_goes_on() {
    let (_broker, mut daemon, operator) = plant("", "");
    daemon.terminate();
    daemon.folder.write("state/state.db", "x".repeat(5000));
    daemon.start(&operator);
    assert_has(
        operator.expect("events/@gw.store", |event| event["active"] == true)["message"]
            .as_str()
            .unwrap(),
        "durability was lost",
    );
    let event = operator.break_down("p", &mut Machine::new(2));
    assert!(
        daemon.journal().contains(&event) && daemon.folder.path("state/damaged-state.db").exists()
    );
}

#[test]
fn a_store_of_a_later_release_is_left_alone() {
    let (_broker, mut daemon, _operator) = plant("", "");
    daemon.terminate();
    rusqlite::Connection::open(daemon.folder.path("state/state.db"))
        .unwrap()
        .pragma_update(None, "user_version", 3)
        .unwrap();
    assert_has(&daemon.folder.fails("run"), "upgrade offkilter");
}

fn spawn_with_room(daemon: &mut Daemon, blocks: u32) {
    // Writes past a file size limit fail as they do on a full disk.
    let mut limited = Command::new("sh");
    limited
        .args([
            "-c",
            &format!("trap '' XFSZ; ulimit -f {blocks}; exec \"$0\" run --config offkilter.toml"),
            env!("CARGO_BIN_EXE_offkilter"),
        ])
        .current_dir(daemon.folder.path(""));
    daemon.spawn_as(limited);
}

#[test]
fn a_start_on_a_full_disk_still_knows_its_alarms() {
    let (_broker, mut daemon, operator) = plant("", "");
    let event = operator.break_down("p", &mut Machine::new(2));
    daemon.terminate();
    operator.forget();
    spawn_with_room(&mut daemon, 0);
    operator.expect("alarms/p/condition", |state| *state == event);
    operator.expect("events/@gw.store", |event| event["active"] == true);
}

#[test]
fn with_a_full_disk_it_says_so_and_goes_on() {
    let broker = Broker::start();
    let (operator, mut daemon) = (Client::operator(broker.port), Daemon::new(broker.port, "", ""));
    spawn_with_room(&mut daemon, 160);
    operator.expect("status/gw", |status| status["online"] == true);
    for device in 0..8 {
        operator.break_down(&format!("p{device}"), &mut Machine::new(device));
    }
    assert_has(
        operator.expect("events/@gw.store", |event| event["active"] == true)["message"]
            .as_str()
            .unwrap(),
        "durability is lost",
    );
    operator.expect("status/gw", |status| status["durable"] == false);
    operator.break_down("last", &mut Machine::new(9));
}

#[test]
fn what_could_not_be_written_is_written_once_it_can_be() {
    let (_broker, daemon, operator) = plant("", "");
    let blocker = rusqlite::Connection::open(daemon.folder.path("state/state.db")).unwrap();
    blocker.execute_batch("BEGIN IMMEDIATE").unwrap();
    let event = operator.break_down("p", &mut Machine::new(2));
    operator.expect("events/@gw.store", |event| event["active"] == true);
    drop(blocker);
    operator.expect("events/@gw.store", |event| event["active"] == false);
    assert!(daemon.journal().contains(&event));
}
