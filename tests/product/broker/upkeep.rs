//! Life after go-live: learning, accepting, going back, exporting and backing up.

use std::time::Duration;

use offkilter::{archive::Reader, rows::kept::Tier};
use serde_json::{Value, json};

use crate::rig::{
    FAULT, Folder, Machine, assert_has,
    daemon::{Daemon, plant},
    mqtt::{Broker, Client},
    wait_for,
};

fn learner(settings: &str) -> (Broker, Daemon, Client) {
    let broker = Broker::start();
    let operator = Client::operator(broker.port);
    let url = format!("url = 'mqtt://127.0.0.1:{}'", broker.port);
    let monitor = format!("topic = 'plant/{{device}}/sensors'\nstale_after = '1h'\n{settings}");
    let mut daemon = Daemon::in_folder(Folder::new(), &url, &monitor);
    daemon.start(&operator);
    (broker, daemon, operator)
}

/// Returns once the daemon has had them all.
fn feed(
    daemon: &Daemon,
    operator: &Client,
    (device, pump): (&str, &mut Machine),
    rows: usize,
    fault: f64,
) {
    for chunk in (0..rows).step_by(500) {
        let (before, rows) = (daemon.metric("messages_received_total"), (rows - chunk).min(500));
        operator.run(device, pump, rows, fault);
        wait_for("rows", || {
            (daemon.metric("messages_received_total") >= before + rows as u64).then_some(())
        });
    }
}

fn status(daemon: &Daemon, device: &str) -> Value {
    let status: Value = serde_json::from_str(&daemon.folder.ok("status --json")).unwrap();
    status["devices"].as_array().unwrap().iter().find(|it| it["name"] == device).unwrap().clone()
}

#[test]
fn a_device_learns_through_a_restart_with_its_options_and_is_then_watched() {
    let (_broker, mut daemon, operator) =
        learner("learn = '1h'\ntrain = { lags = 1, ignore = ['temp'], components = '90%' }");
    let mut pump = Machine::new(1);
    feed(&daemon, &operator, ("p", &mut pump), 2000, 0.0);
    assert_has(&daemon.folder.ok("status"), "learning 55%");
    assert_has(&daemon.folder.fails("accept p"), "no model yet");
    daemon.terminate();
    daemon.start(&operator);
    feed(&daemon, &operator, ("p", &mut pump), 1700, 0.0);
    operator.expect("events/p", |event| event["model_version"] == 1);
    assert!(!daemon.folder.ok("status").contains("learning"));
    assert_eq!(operator.break_down("p", &mut pump)["contributors"][0]["channel"], "vib_y");

    let listed = daemon.folder.ok("models p");
    let model: Value =
        serde_json::from_str(&daemon.folder.read(listed.trim().rsplit(' ').next().unwrap()))
            .unwrap();
    let model = &model["variants"][0]["model"];
    assert_eq!(model["expectation"]["projection"]["means"].as_array().unwrap().len(), 5 * 2);
    assert!(model["diagnostics"]["rows"].as_u64().unwrap() > 3500);
    assert_has(&daemon.folder.fails("rollback p"), "--to 0");
    daemon.folder.ok("rollback p --to 0");
    assert_eq!(status(&daemon, "p")["learning"], 0.0);
}

#[test]
fn unfit_data_says_why_and_better_data_ends_that() {
    let (_broker, daemon, operator) = learner("learn = '10m'");
    let mut pump = Machine::new(1);
    for _ in 0..630 {
        let mut sample = pump.sample(0.0);
        sample
            .as_object_mut()
            .unwrap()
            .iter_mut()
            .filter(|it| it.0 != "time")
            .for_each(|it| *it.1 = json!(0));
        operator.send("plant/p/sensors", sample.to_string(), false);
    }
    wait_for("the cause", || {
        operator.send(
            "plant/p/sensors",
            json!({"time": pump.sample(0.0)["time"], "vib_x": 0}).to_string(),
            false,
        );
        std::thread::sleep(Duration::from_millis(100));
        operator.on("events/p").into_iter().find(|event| event["cause"] == "unfit")
    });
    assert_has(&daemon.folder.ok("status"), "no usable channel");
    feed(&daemon, &operator, ("p", &mut pump), 400, 0.0);
    operator.expect("events/p", |event| event["model_version"] == 1);
    feed(&daemon, &operator, ("p", &mut pump), 10, 0.0);
    operator.expect("events/p", |event| event["cause"] == "unfit" && event["active"] == false);
}

#[test]
fn accepting_over_mqtt_changes_one_device_and_a_new_file_or_a_rollback_undoes_it() {
    let (_broker, mut daemon, operator) = plant("allow_commands = true", "stale_after = '1h'");
    let (mut p, mut q) = (Machine::new(2), Machine::new(3));
    let call = operator.break_down("p", &mut p);
    assert_has(&daemon.folder.fails("accept p"), "s more of it");
    feed(&daemon, &operator, ("p", &mut p), 500, FAULT);
    let accept = |occurrence: &Value| {
        let command = json!({"command": "accept", "occurrence": occurrence, "by": "scada", "reason": "new sensor"});
        operator.send("offkilter/commands/p", command.to_string(), false);
    };
    accept(&json!("stale"));
    let refusals = Client::new(_broker.port, "offkilter/refusals/#", None);
    accept(&json!("older"));
    refusals.expect("refusals/p", |it| it["message"].as_str().unwrap().contains("not the current"));
    accept(&call["occurrence"]);
    operator
        .expect("alarms/p/condition", |state| state["state"] == "normal" && state["by"] == "scada");
    assert_has(
        &daemon.folder.ok("journal"),
        "version 1 by scada (new sensor): accepted: vib_y is expected 5",
    );

    daemon.start(&operator);
    feed(&daemon, &operator, ("p", &mut p), 500, FAULT);
    assert_eq!(status(&daemon, "p")["standing"], "normal");
    operator.break_down("q", &mut q);

    let mut stands = |daemon: &Daemon| {
        feed(daemon, &operator, ("p", &mut p), 2500, FAULT);
        status(daemon, "p")["standing"] == "alarm"
    };
    daemon.folder.ok("rollback p --reason wrong");
    assert!(stands(&daemon));
    daemon.folder.ok("rollback p --to 1");
    assert!(!stands(&daemon));
    daemon.folder.ok("train pump.csv --output pump.json --lags 1");
    daemon.signal("HUP");
    daemon.expect_log("reloaded");
    assert!(stands(&daemon));
    assert_eq!(daemon.folder.ok("models p").lines().count(), 4);
}

#[test]
fn an_export_is_what_was_sent_and_the_long_record_has_what_was_expected() {
    let (_broker, mut daemon, operator) = plant("", "stale_after = '1h'");
    let mut pump = Machine::new(2);
    feed(&daemon, &operator, ("p", &mut pump), 1800, 0.0);
    feed(&daemon, &operator, ("p", &mut pump), 1000, FAULT);
    daemon.folder.ok("export p --output p.csv");
    let (mut again, kept) = (Machine::new(2), daemon.folder.read("p.csv"));
    for (row, line) in kept.lines().skip(1).enumerate() {
        let values: Vec<f64> = line.split(',').skip(1).map(|it| it.parse().unwrap()).collect();
        assert_eq!(values, again.values(if row < 1800 { 0.0 } else { FAULT }));
    }
    assert_eq!(kept.lines().count(), 2801);
    daemon.folder.ok("train p.csv --to 2026-01-05T00:30:00Z --output again.json");
    assert_has(&daemon.folder.fails("export q --output p.csv"), "no such rows");
    assert_eq!(daemon.folder.read("p.csv"), kept);

    daemon.folder.ok("export p --long --output long.csv");
    let long = daemon.folder.read("long.csv");
    assert!(long.starts_with("time,health,vib_x,vib_x expected,vib_y,"));
    let last: Vec<f64> =
        long.lines().last().unwrap().split(',').skip(1).map(|it| it.parse().unwrap()).collect();
    assert!(last[0] < 50.0 && (last[3] - last[4] - FAULT).abs() < 0.5, "{long}");

    // The rows around the call outlive the recent ones.
    let reader = Reader::new(&daemon.folder.path("state"), "p");
    wait_for("the episode's rows", || {
        (reader.rows(Tier::Episodes).unwrap().count() > 1900).then_some(())
    });
    daemon.terminate();
    daemon.folder.shell("rm state/archive/recent-*");
    daemon.folder.ok("export p --output p.csv");
    assert!((1990..=2001).contains(&daemon.folder.read("p.csv").lines().count()));
}

#[test]
fn a_backup_of_a_running_daemon_brings_back_its_alarms_models_and_rows() {
    let (_broker, mut daemon, operator) = plant("", "stale_after = '1h'");
    let mut pump = Machine::new(2);
    feed(&daemon, &operator, ("p", &mut pump), 300, FAULT);
    daemon.folder.ok("accept p");
    operator.break_down("q", &mut Machine::new(3));
    daemon.folder.ok("shelve p --for 1h");
    daemon.folder.ok("backup saved");
    assert_has(&daemon.folder.fails("backup saved"), "exists already");
    assert_has(&daemon.folder.fails("restore saved"), "stop it first");
    let journal = daemon.journal();
    daemon.terminate();
    daemon.folder.shell("rm -r state; mkdir junk; echo no > junk/state.db");
    assert_has(&daemon.folder.fails("restore junk"), "not a backup");
    daemon.folder.ok("restore saved");
    daemon.start(&operator);
    assert_eq!(daemon.journal(), journal);
    assert_eq!(
        [&status(&daemon, "p")["standing"], &status(&daemon, "q")["standing"]],
        ["maintenance", "alarm"]
    );
    assert_has(&daemon.folder.ok("export p -o p.csv"), "300 rows");
    daemon.folder.ok("unshelve p");
    feed(&daemon, &operator, ("p", &mut pump), 100, FAULT);
    assert_eq!(status(&daemon, "p")["standing"], "normal");
}

#[test]
fn an_archive_that_cannot_be_written_costs_no_alarm() {
    let (_broker, daemon, operator) = plant("", "");
    daemon.folder.shell("rm -rf state/archive; touch state/archive");
    operator.break_down("p", &mut Machine::new(2));
    operator.expect("events/@gw.archive", |event| event["active"] == true);
}

/// `TORTURE_ROUNDS` makes it longer.
#[test]
#[ignore = "needs Mosquitto"]
fn torture_leaves_exactly_one_whole_model_in_force() {
    let rounds = std::env::var("TORTURE_ROUNDS").map_or(20, |rounds| rounds.parse().unwrap());
    let (_broker, mut daemon, operator) = learner("learn = '5m'");
    let (mut pump, mut random) = (Machine::new(1), fastrand::Rng::with_seed(1));
    let (mut offset, mut versions) = (0.0, std::collections::BTreeSet::new());
    for _ in 0..rounds {
        let is_learning = daemon.folder.ok("status").contains("learning") || versions.is_empty();
        let verb = ["accept p", "accept p", "rollback p", "rollback p --to 0"][random.usize(..4)];
        offset += if is_learning { 0.0 } else { FAULT };
        feed(&daemon, &operator, ("p", &mut pump), 350, offset);
        let mut command = daemon.folder.command(if is_learning { "status" } else { verb });
        let mut asked = command
            .stdout(std::process::Stdio::null())
            .stderr(std::process::Stdio::null())
            .spawn()
            .unwrap();
        std::thread::sleep(Duration::from_millis(random.u64(..if is_learning { 600 } else { 60 })));
        daemon.process = None;
        asked.wait().unwrap();
        daemon.start(&operator);

        let listed = daemon.folder.ok("models p");
        let in_force = listed.trim().rsplit(' ').next().filter(|path| path.ends_with(".json"));
        assert_eq!(status(&daemon, "p")["learning"].is_null(), in_force.is_some(), "{listed}");
        if let Some(path) = in_force {
            daemon.folder.ok(&format!("inspect {path}"));
            let told = daemon
                .journal()
                .into_iter()
                .rev()
                .find(|event| event["change"] == "model")
                .unwrap();
            assert!(path.ends_with(&format!("/{}.json", told["model_version"])), "{listed} {told}");
            versions.insert(path.to_string());
        }
    }
    println!("{rounds} rounds: {} versions were in force", versions.len());
    assert!(versions.len() > 2 && operator.on("events/@gw.store").is_empty());
}
