//! `/metrics`, in Prometheus's text format. No label holds a user's name.

use std::fmt::Write;

use crate::{
    daemon::messages::Metrics,
    engine::{DeviceState, Loss},
};

pub fn encode(metrics: &Metrics) -> String {
    let (counts, publisher) = (&metrics.counts, &metrics.publisher);
    let mut text = String::new();
    let mut family = |name: &str, kind: &str, help: &str, series: &[(String, u64)]| {
        let name = format!("offkilter_{name}{}", if kind == "counter" { "_total" } else { "" });
        let _ = writeln!(text, "# HELP {name} {help}.\n# TYPE {name} {kind}");
        series.iter().for_each(|(labels, value)| _ = writeln!(text, "{name}{labels} {value}"));
    };
    let counters = [
        ("messages_received", "MQTT messages received", counts.messages),
        ("samples_scored", "Samples scored", counts.scored),
        (
            "samples_unscored",
            "Samples while a lag window filled, a machine stood, or too much was missing",
            counts.unscored,
        ),
        ("gaps", "Gaps in sample time, from lost messages or silent devices", counts.gaps),
        ("events", "Changes of an alarm", counts.events),
        (
            "events_confirmed",
            "Messages from the outbox that the broker confirmed",
            publisher.confirmed,
        ),
        ("events_dropped", "Events pushed out of a full outbox", publisher.events_dropped),
        ("publishes_refused", "Messages that the broker refused", publisher.refused),
        (
            "scores_dropped",
            "Score messages dropped because the broker was away or slow",
            publisher.scores_dropped,
        ),
        (
            "commands_refused",
            "Commands over MQTT that were not carried out",
            metrics.commands_refused,
        ),
        ("archive_written_bytes", "Bytes written to the archive", metrics.archive.written),
        (
            "archive_rows_dropped",
            "Rows that the archive had no budget, room or time for",
            metrics.archive.rows_dropped,
        ),
        (
            "webhook_calls_dropped",
            "Calls pushed out of a webhook's full queue",
            publisher.calls_dropped,
        ),
        ("reloads_refused", "Reloads that were refused", metrics.reloads_refused),
        ("connections", "Times that the incoming connection was made", metrics.connections),
    ];
    for (name, help, value) in counters {
        family(name, "counter", help, &[(String::new(), value)]);
    }
    let gauges = [
        (
            "broker_connected",
            "Whether both connections are up",
            u64::from(metrics.listening && publisher.connected),
        ),
        (
            "store_durable",
            "Whether alarm state reaches the disk",
            u64::from(publisher.store_trouble.is_none()),
        ),
        (
            "overloaded",
            "Whether messages come faster than they are scored",
            u64::from(metrics.overloaded),
        ),
        ("archive_bytes", "Disk that the archive holds", metrics.archive.held),
        ("webhook_calls", "Calls that wait for a webhook", publisher.calls_waiting),
        ("outbox_messages", "Events that wait for the broker", publisher.outbox),
    ];
    for (name, help, value) in gauges {
        family(name, "gauge", help, &[(String::new(), value)]);
    }
    let dropped = Loss::ALL
        .map(|(loss, reason)| (format!("{{reason=\"{reason}\"}}"), counts.losses[loss as usize]));
    family(
        "messages_dropped",
        "counter",
        "Messages, or one device's part of them, that were not used",
        &dropped,
    );
    let devices = DeviceState::ALL.map(|(standing, name)| {
        (format!("{{standing=\"{name}\"}}"), metrics.census[standing as usize])
    });
    family("devices", "gauge", "Devices by their standing", &devices);
    text
}
