//! The thread that commits events and then delivers them, so that the engine never waits for flash.

use std::time::Duration;

use tokio::{
    sync::{mpsc, oneshot, watch},
    time::{Instant, MissedTickBehavior, interval, timeout},
};
use tracing::error;

use super::{
    edge_node::EdgeNode,
    messages::{Dispatch, Report, Request, Response},
    mqtt::{self, Link, Session},
    outbox::Outbox,
    status::{self, Status},
    webhooks::Webhooks,
};
use crate::{
    config::{Endpoint, Setup},
    names::escape,
    notify::Receiver,
    store::Store,
};

const RETRY: Duration = Duration::from_secs(5);
/// How long a stop waits for the broker. What has not left by then stays in the outbox.
const FAREWELL: Duration = Duration::from_secs(2);

pub struct Wiring {
    pub setup: Setup,
    pub endpoint: watch::Receiver<Endpoint>,
    pub dispatches: mpsc::Receiver<Vec<Dispatch>>,
    pub requests: mpsc::Sender<Request>,
    pub report: watch::Sender<Report>,
    /// The devices known at the start.
    pub devices: Vec<String>,
    pub receivers: Vec<Receiver>,
}

struct Publisher {
    prefix: String,
    store: Store,
    outbox: Outbox,
    node: Option<EdgeNode>,
    webhooks: Webhooks,
    answers: Vec<(oneshot::Sender<Response>, Response)>,
    listening: bool,
    stopping: bool,
    /// Why the last commit failed, and when.
    store_trouble: Option<(String, Instant)>,
}

pub async fn run(mut store: Store, mut wiring: Wiring) {
    let setup = wiring.setup;
    let will = status::will(&setup);
    let mut links =
        mqtt::spawn(wiring.endpoint.clone(), Session::clean(setup.client_id("out")), move || {
            Some(will.clone())
        });
    let (node, mut node_links) =
        EdgeNode::start(&setup, wiring.endpoint, wiring.requests, wiring.devices, &store).unzip();
    let (mut webhooks, mut deliveries) = Webhooks::new();
    webhooks.set_receivers(wiring.receivers, &mut store);
    let mut publisher = Publisher {
        webhooks,
        prefix: setup.prefix.clone(),
        store,
        outbox: Outbox::new(setup),
        node,
        answers: Vec::new(),
        listening: false,
        stopping: false,
        store_trouble: None,
    };
    let (mut retries, mut ticks) = (interval(RETRY), interval(Duration::from_secs(1)));
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    retries.set_missed_tick_behavior(MissedTickBehavior::Delay);
    while !publisher.stopping {
        tokio::select! {
            batch = wiring.dispatches.recv() => {
                publisher.take(batch.unwrap_or_else(|| vec![Dispatch::Stop]));
                // One commit serves all that has queued up.
                for _ in 0..wiring.dispatches.len() {
                    publisher.take(wiring.dispatches.try_recv().unwrap_or_default());
                }
            }
            Some(link) = links.recv() => publisher.on_links(link, &mut links),
            Some(link) = async { node_links.as_mut()?.recv().await } => publisher.node.iter_mut().zip([link]).for_each(|(node, link)| node.on_link(link)),
            Some(outcome) = deliveries.recv() => publisher.webhooks.land(outcome, &mut publisher.store),
            _ = retries.tick() => publisher.outbox.retry(),
            _ = ticks.tick() => {}
        }
        publisher.commit();
        wiring.report.send_replace(publisher.report());
    }
    let farewell = async {
        if let Some((node, links)) = publisher.node.as_mut().zip(node_links.as_mut()) {
            node.leave(links).await;
        }
        while !publisher.outbox.is_idle()
            && let Some(link) = links.recv().await
        {
            publisher.on_links(link, &mut links);
            publisher.commit();
        }
        if let Some(client) = publisher.outbox.client() {
            mqtt::leave(client, &mut links).await;
        }
    };
    // Without a farewell the broker publishes the wills, which say the same.
    let _ = timeout(FAREWELL, farewell).await;
}

impl Publisher {
    fn take(&mut self, batch: Vec<Dispatch>) {
        for dispatch in batch {
            self.node.iter_mut().for_each(|node| node.observe(&dispatch));
            match dispatch {
                Dispatch::Event(record) => {
                    self.outbox.restate((record.event.device.clone(), record.event.alarm));
                    self.webhooks.take(&record.event, &mut self.store);
                    self.store.record(*record);
                }
                Dispatch::Scores(scores) => {
                    let topic = format!("{}/scores/{}", self.prefix, escape(&scores.device));
                    self.outbox
                        .send_casually(topic, serde_json::to_vec(&scores).unwrap_or_default());
                }
                Dispatch::Device(name, remembered) => {
                    self.store.remember(name, remembered.as_ref())
                }
                Dispatch::Publish(topic, payload) => self.outbox.send_casually(topic, payload),
                Dispatch::Unretain(device) => self.store.unretain(&device),
                Dispatch::Listening(listening) if listening == self.listening => {
                    self.outbox.beat(&self.store)
                }
                Dispatch::Listening(listening) => self.listening = listening,
                Dispatch::Receivers(all) => self.webhooks.set_receivers(all, &mut self.store),
                Dispatch::Answer(to, response) => self.answers.push((to, response)),
                Dispatch::Stop => (self.stopping, self.listening) = (true, false),
            }
        }
    }

    fn on_links(&mut self, first: Link, more: &mut mpsc::Receiver<Link>) {
        for link in std::iter::once(first).chain(std::iter::from_fn(|| more.try_recv().ok())) {
            self.outbox.on_link(link, &mut self.store);
        }
    }

    /// Commits, and only then lets anything out.
    fn commit(&mut self) {
        self.outbox.collect(&mut self.store);
        let may_try = self.stopping
            || self.store_trouble.as_ref().is_none_or(|(_, at)| at.elapsed() >= RETRY / 2);
        if self.store.has_unsaved() && may_try {
            let failure = self.store.commit().err().map(|error| error.to_string());
            if let (Some(why), None) = (&failure, &self.store_trouble) {
                error!("cannot write the store: {why}");
            }
            self.store_trouble = failure.map(|why| (why, Instant::now()));
        }
        self.outbox
            .set_status(Status { online: self.listening, durable: self.store_trouble.is_none() });
        self.outbox.pump(&mut self.store);
        self.node.iter_mut().for_each(EdgeNode::pump);
        self.webhooks.pump(&self.store);
        self.answers.drain(..).for_each(|(to, response)| _ = to.send(response));
    }

    fn report(&self) -> Report {
        Report {
            connected: self.outbox.client().is_some(),
            broker_trouble: self.outbox.trouble(),
            node_trouble: self.node.as_ref().and_then(EdgeNode::trouble),
            store_trouble: self.store_trouble.as_ref().map(|(why, _)| why.clone()),
            webhook_trouble: self.webhooks.trouble(),
            calls_waiting: self.store.calls.count() as u64,
            calls_dropped: self.store.calls.dropped,
            outbox: self.store.outbox().len() as u64,
            confirmed: self.outbox.confirmed,
            refused: self.outbox.refused,
            events_dropped: self.store.overflowed,
            scores_dropped: self.outbox.casual_dropped,
        }
    }
}
