//! `/metrics`, in the OpenMetrics text format. No label holds a user's name.

use prometheus_client::{
    metrics::{
        counter::{ConstCounter, Counter},
        family::Family,
        gauge::{ConstGauge, Gauge},
    },
    registry::Registry,
};

use crate::{
    daemon::core::Metrics,
    engine::{Loss, Standing},
};

pub fn encode(metrics: &Metrics) -> String {
    let (counts, courier) = (&metrics.counts, &metrics.courier);
    let mut registry = Registry::with_prefix("offkilter");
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
            courier.confirmed,
        ),
        ("events_dropped", "Events pushed out of a full outbox", courier.events_dropped),
        ("publishes_refused", "Messages that the broker refused", courier.refused),
        (
            "scores_dropped",
            "Score messages dropped because the broker was away or slow",
            courier.scores_dropped,
        ),
        (
            "commands_refused",
            "Commands over MQTT that were not carried out",
            metrics.commands_refused,
        ),
        ("reloads_refused", "Reloads that were refused", metrics.reloads_refused),
        ("connections", "Times that the incoming connection was made", metrics.connections),
    ];
    for (name, help, value) in counters {
        registry.register(name, help, ConstCounter::new(value));
    }
    let gauges = [
        (
            "broker_connected",
            "Whether both connections are up",
            i64::from(metrics.listening && courier.connected),
        ),
        (
            "store_durable",
            "Whether alarm state reaches the disk",
            i64::from(courier.store_trouble.is_none()),
        ),
        (
            "overloaded",
            "Whether messages come faster than they are scored",
            i64::from(metrics.overloaded),
        ),
        ("outbox_messages", "Events that wait for the broker", courier.outbox as i64),
    ];
    for (name, help, value) in gauges {
        registry.register(name, help, ConstGauge::new(value));
    }
    let dropped = Family::<[(&str, &str); 1], Counter>::default();
    for ((_, reason), count) in Loss::ALL.into_iter().zip(counts.losses) {
        dropped.get_or_create(&[("reason", reason)]).inc_by(count);
    }
    registry.register(
        "messages_dropped",
        "Messages, or one device's part of them, that were not used",
        dropped,
    );
    let devices = Family::<[(&str, &str); 1], Gauge>::default();
    for ((_, standing), count) in Standing::ALL.into_iter().zip(metrics.census) {
        devices.get_or_create(&[("standing", standing)]).set(count as i64);
    }
    registry.register("devices", "Devices by their standing", devices);

    let mut text = String::new();
    let _ = prometheus_client::encoding::text::encode(&mut text, &registry);
    text
}
