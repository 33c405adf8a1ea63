//! The daemon as an edge node, and as a host that asks for births.

use offkilter::decode::sparkplug::payload::{Metric, MetricValue, Payload, datatype};
use prost::Message;

use crate::{
    rig::{
        Folder, Machine,
        daemon::Daemon,
        mqtt::{Broker, Client},
        wait_for,
    },
    sparkplug::Node,
};

fn edge_node(mqtt: &str, sparkplug: &str) -> (Broker, Daemon, Client, Client) {
    let broker = Broker::start();
    let (operator, host) =
        (Client::operator(broker.port), Client::new(broker.port, "spBv1.0/Out/#", None));
    let mut daemon = Daemon::new(
        broker.port,
        mqtt,
        &format!("[sparkplug]\ngroup = 'Out'\nnode = 'n'\n{sparkplug}"),
    );
    daemon.start(&operator);
    (broker, daemon, operator, host)
}

fn payloads(host: &Client, kind: &str) -> Vec<Payload> {
    let received = host
        .received()
        .into_iter()
        .filter(|message| message.topic.contains(kind) && !message.topic.contains("CMD"));
    received
        .inspect(|message| assert!(!message.retained))
        .map(|message| Payload::decode(&message.payload[..]).unwrap())
        .collect()
}

fn value(payload: &Payload, name: &str) -> Option<MetricValue> {
    payload.metrics.iter().find(|metric| metric.name() == name)?.value.clone()
}

fn expect(host: &Client, kind: &str, name: &str, wanted: MetricValue) {
    wait_for(&format!("{kind} with {name}"), || {
        payloads(host, kind)
            .iter()
            .any(|payload| value(payload, name) == Some(wanted.clone()))
            .then_some(())
    });
}

fn write(host: &Client, name: &str, value: MetricValue) {
    let payload = Payload {
        metrics: vec![Metric::new(name, datatype::BOOLEAN, Some(value), 0)],
        ..Payload::default()
    };
    host.send("spBv1.0/Out/DCMD/n/p", payload.encode_to_vec(), false);
}

#[test]
fn births_restate_the_alarm_and_sequence_numbers_run_on() {
    let (_broker, mut daemon, operator, host) = edge_node("allow_commands = true", "");
    expect(&host, "NBIRTH", "bdSeq", MetricValue::Long(0));
    daemon.edit("[[monitor]]", "[[monitor]]\nscores_every = '0s'");
    daemon.terminate();
    expect(&host, "NDEATH", "bdSeq", MetricValue::Long(0));
    daemon.start(&operator);
    expect(&host, "NBIRTH", "bdSeq", MetricValue::Long(1));

    let mut pump = Machine::new(2);
    wait_for("a wrapped sequence", || {
        operator.run("p", &mut pump, 1, 0.0);
        (payloads(&host, "DDATA").len() > 260).then_some(())
    });
    operator.break_down("p", &mut pump);
    expect(&host, "DDATA/n/p", "Condition/Severity", MetricValue::Int(2));
    expect(&host, "DDATA/n/p", "Condition/Channel", MetricValue::Text("vib_y".into()));
    let all = payloads(&host, "");
    assert!(all[2..].iter().zip(0..).all(|(payload, number)| payload.seq == Some(number % 256)));

    write(&host, "Condition/Shelve Minutes", MetricValue::Int(5));
    expect(&host, "DDATA/n/p", "Condition/Shelved", MetricValue::Boolean(true));
    host.forget();
    host.send("spBv1.0/Out/NCMD/n", Payload::rebirth_request(0).encode_to_vec(), false);
    expect(&host, "DBIRTH/n/p", "Condition/Shelved", MetricValue::Boolean(true));
    assert_eq!(payloads(&host, "NBIRTH")[0].seq, Some(0));
    daemon.folder.ok("forget p");
    wait_for("DDEATH", || payloads(&host, "DDEATH/n/p").pop());
}

#[test]
fn writes_do_nothing_unless_commands_are_allowed() {
    let (_broker, daemon, operator, host) = edge_node("", "");
    operator.break_down("p", &mut Machine::new(2));
    expect(&host, "/n/p", "Condition/Active", MetricValue::Boolean(true));
    write(&host, "Condition/Acknowledged", MetricValue::Boolean(true));
    daemon.expect_metric("commands_refused_total", 1);
    assert!(daemon.journal().iter().all(|event| event["state"] == "unacknowledged"));
}

#[test]
fn it_is_born_only_while_its_primary_host_is_online() {
    let (_broker, _daemon, operator, host) = edge_node("", "primary_host = 'scada'");
    let state = |online: bool, timestamp: u64| {
        host.send(
            "spBv1.0/STATE/scada",
            format!(r#"{{"online": {online}, "timestamp": {timestamp}}}"#),
            true,
        )
    };
    operator.break_down("p", &mut Machine::new(2));
    assert!(host.received().is_empty());
    state(true, 100);
    expect(&host, "DBIRTH/n/p", "Condition/Active", MetricValue::Boolean(true));
    state(false, 99);
    operator.break_down("q", &mut Machine::new(3));
    expect(&host, "/n/q", "Condition/Active", MetricValue::Boolean(true));
    assert!(payloads(&host, "NDEATH").is_empty(), "an old will is ignored");
    state(false, 100);
    expect(&host, "NDEATH", "bdSeq", MetricValue::Long(0));
    state(true, 200);
    expect(&host, "NBIRTH", "bdSeq", MetricValue::Long(1));
}

#[test]
fn missed_births_are_asked_for_once_and_only_if_allowed() {
    for allowed in [false, true] {
        let broker = Broker::start();
        let (operator, edge, mut node) = (
            Client::operator(broker.port),
            Client::new(broker.port, "spBv1.0/PlantA/NCMD/gw1", None),
            Node::new(),
        );
        let monitor = format!(
            "topic = 'spBv1.0/PlantA/#'\nformat = 'sparkplug'\nmodel = 'pump.json'\n[sparkplug]\nrequest_rebirth = {allowed}"
        );
        let mut daemon = Daemon::in_folder(
            Folder::with_model(),
            &format!("url = 'mqtt://127.0.0.1:{}'", broker.port),
            &monitor,
        );
        daemon.start(&operator);
        (0..20)
            .map(|_| node.device("DDATA", 1, 0.0))
            .for_each(|(topic, payload)| edge.send(&topic, payload, false));
        operator.expect("alarms/PlantA%2Fgw1%2Fpump1/data", |event| event["active"] == true);
        wait_for("the request", || (edge.received().len() == usize::from(allowed)).then_some(()));
    }
}
