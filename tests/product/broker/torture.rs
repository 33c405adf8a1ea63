//! Kills the daemon, kills the broker and cuts the line, at seeded random moments.
//!
//! `TORTURE_ROUNDS` and `TORTURE_SEED` change the run.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::{Duration, Instant},
};

use serde_json::Value;

use crate::rig::{
    FAULT, Machine,
    daemon::Daemon,
    mqtt::{Broker, Client},
    proxy::Proxy,
    wait_for,
};

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

#[test]
#[ignore = "needs Mosquitto"]
fn no_committed_event_is_lost_or_reordered() {
    let (rounds, mut random) =
        (setting("TORTURE_ROUNDS", 20), fastrand::Rng::with_seed(setting("TORTURE_SEED", 1)));
    let mut broker = Broker::mosquitto("");
    // A killed broker forgets what it has confirmed, so what counts is seen at its door.
    let proxy = Proxy::to(broker.port);
    let mut daemon =
        Daemon::new(proxy.port, "", "trend = 'off'\noff_delay = 3\nstale_after = '1h'");
    let mut plant = Client::new(broker.port, "offkilter/status/#", None);
    daemon.start(&plant);
    let mut pumps: Vec<Machine> = (0..6).map(Machine::new).collect();
    let mut row = 0;
    for _ in 0..rounds {
        let (before, mut end) = (proxy.state().confirmed.len(), None);
        let (patience, lingering) =
            (Instant::now() + Duration::from_secs(30), Duration::from_millis(random.u64(..150)));
        // One blow in four falls while it is still getting up from the last.
        let waits = random.u8(..4) > 0;
        while end.is_none_or(|end| Instant::now() < end) {
            for (index, pump) in pumps.iter_mut().enumerate() {
                let fault = if (row + 30 * index) % 200 < 20 { FAULT } else { 0.0 };
                plant.send(
                    &format!("plant/p{index}/sensors"),
                    pump.sample(fault).to_string(),
                    false,
                );
            }
            row += 1;
            std::thread::sleep(Duration::from_micros(300));
            let is_alarming = proxy.state().confirmed[before..]
                .iter()
                .any(|(topic, _)| topic.contains("/events/p"));
            end = end.or((is_alarming || !waits).then(|| Instant::now() + lingering));
            assert!(Instant::now() < patience, "it did not recover");
        }
        match random.u8(..3) {
            0 => daemon.spawn(),
            1 => proxy.cut(),
            _ => {
                broker.restart();
                plant = Client::new(broker.port, "offkilter/status/#", None);
            }
        }
    }
    daemon.process = None;
    daemon.start(&plant);
    daemon.expect_metric("outbox_messages", 0);
    let late = Client::new(broker.port, "offkilter/alarms/#", None);
    let key = |event: &Value| format!("{}/{}", event["device"], event["alarm"]);
    let journal = wait_for("the right retained state", || {
        let journal = daemon.journal();
        let latest: BTreeMap<String, Value> =
            journal.iter().map(|event| (key(event), event.clone())).collect();
        (late.on("").into_iter().map(|event| (key(&event), event)).collect::<BTreeMap<_, _>>()
            == latest)
            .then_some(journal)
    });

    let confirmed: Vec<Value> = proxy
        .state()
        .confirmed
        .iter()
        .filter(|(topic, _)| topic.contains("/events/"))
        .map(|(_, payload)| serde_json::from_slice(payload).unwrap())
        .collect();
    let mut seen = BTreeSet::new();
    let (firsts, repeats): (Vec<&Value>, Vec<&Value>) =
        confirmed.iter().partition(|event| seen.insert(event["id"].to_string()));
    println!(
        "{rounds} rounds: {} events committed, {} confirmed, {} repeated",
        journal.len(),
        firsts.len(),
        repeats.len()
    );
    assert!(journal.len() as u64 > rounds);
    assert!(firsts.iter().copied().eq(&journal), "what the broker confirmed is not the journal");
    assert!(repeats.iter().all(|repeat| journal.contains(repeat)));
}
