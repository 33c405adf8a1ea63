//! Keeps a connection to the broker. rumqttc is used nowhere else.

mod wire;

use std::{future::poll_fn, pin::pin, time::Duration};

use tokio::{
    sync::{mpsc, watch},
    task::coop,
    time::Instant,
};

pub use wire::{Client, Delivery, Notice, Will};

use crate::config::{Endpoint, Version};

pub const EVICTED: &str = "another client has the same id, so the broker keeps evicting one for the other; give each daemon its own `instance`";

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// A connection that ends sooner than this counts as flapping.
const STABLE: Duration = Duration::from_secs(10);
const FLAPS_TO_DIAGNOSE: u32 = 4;

pub enum Link {
    Up(Client),
    Notice(Notice),
    /// Also for each failed attempt.
    Down(String),
}

/// Connects, and connects again with a fresh client whenever that ends, for ever.
/// `will` is asked anew after each connection that was made. `drained` is called whenever all that
/// the broker has sent is read.
pub async fn maintain(
    endpoint: watch::Receiver<Endpoint>,
    id: String,
    mut will: impl FnMut() -> Option<Will>,
    mut tell: impl AsyncFnMut(Link),
    drained: impl Fn(),
) {
    let (mut failures, mut flaps, mut next_will) = (0_u32, 0_u32, will());
    loop {
        let endpoint = endpoint.borrow().clone();
        let why = match connect(&endpoint, &id, next_will.clone()).await {
            Err(why) => {
                (failures, flaps) = (failures + 1, 0);
                format!("cannot connect to {endpoint}: {why}")
            }
            Ok((client, mut poller)) => {
                let began = Instant::now();
                tell(Link::Up(client)).await;
                let failure = loop {
                    let mut next = pin!(poller.next());
                    let next = poll_fn(|context| {
                        let polled = next.as_mut().poll(context);
                        // A task that has used up its turn is told to wait although there is more.
                        if polled.is_pending() && coop::has_budget_remaining() {
                            drained();
                        }
                        polled
                    });
                    match next.await {
                        Ok(Notice::Left) => {
                            break wire::Failure { words: "we left".into(), may_be_version: false };
                        }
                        Ok(Notice::Other) => {}
                        Ok(notice) => tell(Link::Notice(notice)).await,
                        Err(failure) => break failure,
                    }
                };
                (failures, flaps, next_will) =
                    (0, if began.elapsed() < STABLE { flaps + 1 } else { 0 }, will());
                match flaps >= FLAPS_TO_DIAGNOSE && failure.words != EVICTED {
                    true => format!(
                        "the connection to {endpoint} keeps ending ({}); most likely {EVICTED}",
                        failure.words
                    ),
                    false => format!("lost the connection to {endpoint}: {}", failure.words),
                }
            }
        };
        tell(Link::Down(why)).await;
        // Jitter keeps a plant's gateways from all coming back in the same instant.
        let pause = (FIRST_PAUSE * (1 << failures.max(flaps.min(4)).min(10))).min(LONGEST_PAUSE);
        tokio::time::sleep(pause.mul_f64(0.5 + fastrand::f64() / 2.0)).await;
    }
}

/// `maintain` in a task of its own, for a caller that also waits for other things.
pub fn spawn(
    endpoint: watch::Receiver<Endpoint>,
    id: String,
    will: impl FnMut() -> Option<Will> + 'static,
) -> mpsc::Receiver<Link> {
    let (sender, receiver) = mpsc::channel(256);
    let tell = async move |link| _ = sender.send(link).await;
    tokio::task::spawn_local(maintain(endpoint, id, will, tell, || {}));
    receiver
}

/// Says goodbye, so that the broker drops the will, and waits until that has been sent.
pub async fn leave(client: &Client, links: &mut mpsc::Receiver<Link>) {
    while !client.disconnect() && matches!(links.recv().await, Some(Link::Notice(_))) {}
    while matches!(links.recv().await, Some(Link::Notice(_))) {}
}

async fn connect(
    endpoint: &Endpoint,
    id: &str,
    will: Option<Will>,
) -> Result<(Client, wire::Poller), String> {
    let attempt = async |five: bool| {
        let (client, mut poller) = wire::client(endpoint, id, will.clone(), five);
        poller.next().await.map(|_| (client, poller))
    };
    match attempt(endpoint.version != Version::Three).await {
        Err(failure) if failure.may_be_version && endpoint.version == Version::Auto => {
            attempt(false).await
        }
        outcome => outcome,
    }
    .map_err(|failure| failure.words)
}

/// Runs `task`, and what it spawns locally, on this thread.
pub fn block_on<T>(task: impl Future<Output = T>) -> std::io::Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = tokio::task::LocalSet::new().block_on(&runtime, task);
    // A name lookup that hangs must not hold up the exit.
    runtime.shutdown_background();
    Ok(outcome)
}
