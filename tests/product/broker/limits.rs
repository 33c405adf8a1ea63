//! Brokers that cannot do everything.

use crate::rig::{
    Machine,
    daemon::Daemon,
    mqtt::{Broker, Client},
    proxy::Proxy,
    wait_for,
};

fn limited(limit: &str, mqtt: &str, monitor: &str) -> (Broker, Daemon, Client) {
    let broker = Broker::mosquitto(limit);
    let (operator, mut daemon) =
        (Client::operator(broker.port), Daemon::new(broker.port, mqtt, monitor));
    daemon.spawn();
    (broker, daemon, operator)
}

#[test]
#[ignore = "needs Mosquitto"]
fn an_event_over_the_packet_limit_is_shortened_and_holds_up_none() {
    for version in ["5", "3.1.1"] {
        let (_broker, daemon, operator) = limited(
            "max_packet_size 4096",
            &format!("version = '{version}'"),
            "stale_after = '2s'",
        );
        daemon.expect_log("connected to");
        let sample = Machine::new(2).sample(0.0).to_string();
        for number in 0..100 {
            operator.send(
                &format!("plant/north-hall-line-4-conveyor-drive-motor-{number:03}/sensors"),
                sample.clone(),
                false,
            );
        }
        operator.expect("events/@gw.monitor-1", |event| event["channels"][0].is_string());
        operator.break_down("p", &mut Machine::new(2));
    }
}

#[test]
#[ignore = "needs Mosquitto"]
fn alarms_arrive_without_retained_messages_and_without_qos_1() {
    for limit in ["retain_available false", "max_qos 0"] {
        let (_broker, daemon, operator) = limited(limit, "", "");
        operator.expect("status/gw", |status| status["online"] == true);
        let mut pump = Machine::new(2);
        (0..50).for_each(|_| operator.send_once("plant/p/sensors", pump.sample(5.0).to_string()));
        operator.expect("events/p", |event| event["severity"] == "alarm");
        daemon.expect_metric("outbox_messages", 0);
        assert_eq!(
            (daemon.metric("connections_total"), operator.on("events/")),
            (1, daemon.journal())
        );
    }
}

#[test]
#[ignore = "needs Mosquitto"]
fn a_broker_that_keeps_hanging_up_is_not_taken_for_a_second_daemon() {
    for (limit, mqtt, cause) in [
        ("use_username_as_clientid true", "username = 'gw'", "one connection for each user"),
        ("max_packet_size 150", "version = '3.1.1'", "hangs up on our first messages"),
    ] {
        let broker = Broker::mosquitto(limit);
        let mut daemon = Daemon::new(broker.port, mqtt, "");
        daemon.spawn();
        wait_for(cause, || {
            daemon
                .folder
                .call("status")
                .stdout
                .windows(cause.len())
                .any(|it| it == cause.as_bytes())
                .then_some(())
        });
        assert!(!daemon.folder.read("log").contains("its own `instance`"));
    }
}

#[test]
#[ignore = "needs Mosquitto"]
fn many_filters_go_eight_at_a_time_and_no_keep_alive_is_no_storm_of_pings() {
    let broker = Broker::mosquitto("max_keepalive 10");
    let (proxy, operator) = (Proxy::to(broker.port), Client::operator(broker.port));
    proxy.state().drops_keep_alive = true;
    let mut daemon = Daemon::new(proxy.port, "", "");
    let topics: Vec<String> = (0..20).map(|line| format!("'plant/{{device}}/{line}'")).collect();
    daemon.edit(
        "'plant/{device}/sensors'",
        &format!("[{}, 'plant/{{device}}/sensors']", topics.join(",")),
    );
    daemon.start(&operator);
    operator.break_down("p", &mut Machine::new(2));
    let state = proxy.state();
    assert_eq!((state.most_filters, state.attempts), (8, 2));
}
