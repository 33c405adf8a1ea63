//! More than one gateway, through two bridged brokers.

use crate::rig::{
    Machine,
    daemon::Daemon,
    mqtt::{Broker, Client},
    wait_for,
};

/// A central broker, and an edge broker that passes `topics` between them.
fn bridged(topics: &str) -> (Broker, Broker) {
    let central = Broker::mosquitto("");
    let edge = Broker::mosquitto(&format!(
        "connection edge\naddress 127.0.0.1:{}\n{topics}\ntopic probe out 1\n",
        central.port
    ));
    let (sender, receiver) =
        (Client::new(edge.port, "none", None), Client::new(central.port, "probe", None));
    wait_for("bridge", || {
        sender.send("probe", "1", false);
        receiver.received().pop()
    });
    (central, edge)
}

#[test]
#[ignore = "needs Mosquitto"]
fn two_instances_divide_a_fleet_by_topic() {
    let (central, edge) = bridged("topic offkilter/# out 1\ntopic plant/# in 1");
    let operator = Client::operator(central.port);
    let daemons = [(central.port, "north"), (edge.port, "south")].map(|(port, hall)| {
        let mut daemon = Daemon::new(port, "", "");
        daemon.edit("'gw'", &format!("'{hall}'"));
        daemon.edit("plant/{device}", &format!("plant/{hall}/{{device}}"));
        daemon.start(&operator);
        daemon
    });
    for (path, device) in [("north/n1", "n1"), ("south/s1", "s1")] {
        let mut pump = Machine::new(2);
        operator.run(path, &mut pump, 50, 0.0);
        operator.run(path, &mut pump, 30, 5.0);
        operator
            .expect(&format!("alarms/{device}/condition"), |event| event["severity"] == "alarm");
    }
    daemons.iter().for_each(|daemon| daemon.expect_metric("messages_received_total", 80));
}

#[test]
#[ignore = "needs Mosquitto"]
fn a_redundant_pair_agrees_and_either_alone_goes_on() {
    let (central, edge) = bridged("topic offkilter/b/# out 1\ntopic plant/# in 1");
    let operator = Client::operator(central.port);
    let [mut first, _second] = [(central.port, "a"), (edge.port, "b")].map(|(port, side)| {
        let mut daemon = Daemon::new(port, &format!("prefix = 'offkilter/{side}'"), "");
        daemon.start(&operator);
        daemon
    });
    operator.break_down("p", &mut Machine::new(2));
    let [a, b] = ["a", "b"].map(|side| {
        operator.expect(&format!("offkilter/{side}/events/p"), |event| event["severity"] == "alarm")
    });
    assert_eq!((&a["time"], &a["message"]), (&b["time"], &b["message"]));
    first.process = None;
    operator.expect("offkilter/a/status", |status| status["online"] == false);
    operator.break_down("q", &mut Machine::new(3));
}
