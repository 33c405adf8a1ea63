//! Keeps a connection to the broker. rumqttc is used nowhere else.

mod causes;
mod wire;

use std::{
    future::poll_fn,
    pin::pin,
    task::Poll,
    time::{Duration, Instant},
};

use tokio::{
    sync::{mpsc, watch},
    task::coop,
    time::{MissedTickBehavior, interval},
};

pub use causes::EVICTED;
pub use wire::{Abilities, Client, Delivery, FILTERS_A_REQUEST, Notice, Session, Will};

use crate::config::{Endpoint, Version};

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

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
    session: Session,
    mut will: impl FnMut() -> Option<Will>,
    mut tell: impl AsyncFnMut(Link),
    drained: impl Fn(),
) {
    let (mut failures, mut flaps, mut next_will) = (0_u32, causes::Flaps::default(), will());
    loop {
        let endpoint = endpoint.borrow().clone();
        causes::note_attempt(&session.id, None);
        let connected = connect(&endpoint, &session, next_will.clone()).await;
        causes::note_attempt(&session.id, Some(Instant::now()));
        let why = match connected {
            Err(raw) => {
                (failures, flaps) = (failures + 1, causes::Flaps::default());
                format!("cannot connect to {endpoint}: {}", causes::words(&raw, &endpoint))
            }
            Ok((client, mut poller)) => {
                let (began, keep_alive) = (Instant::now(), poller.keep_alive(endpoint.keep_alive));
                tell(Link::Up(client)).await;
                let raw = follow(&mut poller, keep_alive, &mut tell, &drained).await;
                (failures, next_will) = (0, will());
                flaps.explain(&session.id, began.elapsed(), &raw, &endpoint)
            }
        };
        tell(Link::Down(why)).await;
        // Jitter keeps a plant's gateways from all coming back in the same instant.
        let pause =
            (FIRST_PAUSE * (1 << failures.max(flaps.count.min(4)).min(10))).min(LONGEST_PAUSE);
        tokio::time::sleep(pause.mul_f64(0.5 + fastrand::f64() / 2.0)).await;
    }
}

/// Passes a connection's notices on until it ends, and gives why it did.
async fn follow(
    poller: &mut wire::Poller,
    keep_alive: Duration,
    tell: &mut impl AsyncFnMut(Link),
    drained: &impl Fn(),
) -> String {
    // A write to a stalled link waits for ever, and with it the ping that would have noticed.
    let (mut watchdog, mut idle_rounds) = (interval(keep_alive), 0);
    watchdog.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        let mut next = pin!(poller.next());
        let next = poll_fn(|context| {
            let polled = next.as_mut().poll(context);
            // A task that has used up its turn is told to wait although there is more.
            if polled.is_pending() && coop::has_budget_remaining() {
                drained();
                while watchdog.poll_tick(context).is_ready() {
                    idle_rounds += 1;
                }
            }
            if idle_rounds > 2 { Poll::Ready(None) } else { polled.map(Some) }
        });
        match next.await {
            None => return "it takes nothing any more".into(),
            Some(Ok(Notice::Left)) => return "we left".into(),
            Some(Ok(Notice::Other)) => {}
            Some(Ok(notice)) => tell(Link::Notice(notice)).await,
            Some(Err(failure)) => return failure.raw,
        }
        idle_rounds = 0;
    }
}

/// `maintain` in a task of its own, for a caller that also waits for other things.
pub fn spawn(
    endpoint: watch::Receiver<Endpoint>,
    session: Session,
    will: impl FnMut() -> Option<Will> + 'static,
) -> mpsc::Receiver<Link> {
    let (sender, receiver) = mpsc::channel(256);
    let tell = async move |link| _ = sender.send(link).await;
    tokio::task::spawn_local(maintain(endpoint, session, will, tell, || {}));
    receiver
}

/// Says goodbye, so that the broker drops the will, and waits until that has been sent.
pub async fn leave(client: &Client, links: &mut mpsc::Receiver<Link>) {
    while !client.disconnect() && matches!(links.recv().await, Some(Link::Notice(_))) {}
    while matches!(links.recv().await, Some(Link::Notice(_))) {}
}

/// Asks for less, for as long as the broker says that it cannot do something.
async fn connect(
    endpoint: &Endpoint,
    session: &Session,
    will: Option<Will>,
) -> Result<(Client, wire::Poller), String> {
    let mut asked = Abilities { says_why: endpoint.version != Version::Three, ..Abilities::ALL };
    loop {
        let (mut client, mut poller) = wire::client(endpoint, session, will.clone(), asked);
        let wire::Failure { raw, may_be_version } = match poller.next().await {
            Ok(notice) => {
                if let Notice::Connected(abilities) = notice {
                    client.abilities = abilities;
                }
                return Ok((client, poller));
            }
            Err(failure) => failure,
        };
        let may_be_version = may_be_version && causes::plain(&raw, endpoint).is_none();
        let ability = match () {
            () if raw.contains("RetainNotSupported") => &mut asked.retains,
            () if raw.contains("QoSNotSupported") => &mut asked.confirms,
            () if may_be_version && endpoint.version == Version::Auto => &mut asked.says_why,
            () => &mut false,
        };
        if !std::mem::take(ability) {
            return Err(raw);
        }
    }
}

/// Runs `task`, and what it spawns locally, on this thread.
pub fn block_on<T>(task: impl Future<Output = T>) -> std::io::Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = tokio::task::LocalSet::new().block_on(&runtime, task);
    // A name lookup that hangs must not hold up the exit.
    runtime.shutdown_background();
    Ok(outcome)
}
