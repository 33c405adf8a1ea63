//! Delivers the calls that wait for each webhook, apart from the broker and from each other.

use std::{sync::Arc, time::Duration};

use tokio::{sync::mpsc, time::Instant};
use tracing::warn;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

use crate::{
    alarm::Event,
    notify::{Message, Receiver},
    store::Store,
};

const PATIENCE: Duration = Duration::from_secs(15);
/// Between two messages, and before the first, so that a storm can gather.
const SPACING: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(60);
/// A receiver that is back within this time is not reported.
const GRACE: Duration = Duration::from_secs(30);
/// So many messages may follow each other, and then one in each `EARNING`. More calls are summed up.
const BURST: u32 = 5;
const EARNING: Duration = Duration::from_secs(60);

/// The receiver's name, the number of the last call that was sent, and how that went.
pub type Outcome = (String, i64, Result<(), String>);

struct Hook {
    receiver: Arc<Receiver>,
    is_sending: bool,
    next_try: Instant,
    /// When all its messages so far are paid for.
    paid: Instant,
    /// Since when, and why.
    failing: Option<(Instant, String)>,
}

pub struct Webhooks {
    hooks: Vec<Hook>,
    outcomes: mpsc::UnboundedSender<Outcome>,
}

impl Webhooks {
    pub fn new() -> (Self, mpsc::UnboundedReceiver<Outcome>) {
        let (outcomes, inbox) = mpsc::unbounded_channel();
        (Self { hooks: Vec::new(), outcomes }, inbox)
    }

    /// What waits for a name goes to whatever now has that name.
    pub fn set_receivers(&mut self, receivers: Vec<Receiver>, store: &mut Store) {
        store.calls.retain(|name| receivers.iter().any(|receiver| receiver.name == name));
        let (mut old, now) = (std::mem::take(&mut self.hooks), Instant::now());
        for receiver in receivers.into_iter().map(Arc::new) {
            let known = old.extract_if(.., |it| it.receiver.name == receiver.name).next();
            self.hooks.push(match known {
                Some(hook) => Hook { receiver, next_try: now, ..hook },
                None => {
                    Hook { receiver, is_sending: false, next_try: now, paid: now, failing: None }
                }
            });
        }
    }

    pub fn take(&mut self, event: &Event, store: &mut Store) {
        for hook in self.hooks.iter_mut().filter(|hook| hook.receiver.wants(event)) {
            if store.calls.of(&hook.receiver.name).next().is_none() {
                hook.next_try = Instant::now() + SPACING;
            }
            store.notify(&hook.receiver.name, event);
        }
    }

    pub fn pump(&mut self, store: &Store) {
        let now = Instant::now();
        for hook in self.hooks.iter_mut().filter(|hook| !hook.is_sending && hook.next_try <= now) {
            let owed = hook.paid.saturating_duration_since(now).div_duration_f32(EARNING).ceil();
            let credit = BURST.saturating_sub(owed as u32) as usize;
            let waiting = store.calls.of(&hook.receiver.name);
            let taken = if waiting.clone().nth(credit).is_some() { usize::MAX } else { 1 };
            let (numbers, calls): (Vec<i64>, Vec<&Event>) =
                waiting.take(taken * credit.min(1)).unzip();
            let Some(&last) = numbers.last() else { continue };
            let (message, receiver) = (hook.receiver.message(&calls), hook.receiver.clone());
            let outcomes = self.outcomes.clone();
            let deliver =
                move || _ = outcomes.send((receiver.name.clone(), last, send(&receiver, message)));
            hook.is_sending =
                std::thread::Builder::new().name("webhook".into()).spawn(deliver).is_ok();
        }
    }

    pub fn land(&mut self, (name, last, result): Outcome, store: &mut Store) {
        let Some(hook) = self.hooks.iter_mut().find(|hook| hook.receiver.name == name) else {
            return;
        };
        let now = Instant::now();
        hook.failing = match result {
            Ok(()) => {
                store.calls.remove_until(&name, last);
                hook.paid = hook.paid.max(now) + EARNING;
                None
            }
            Err(why) => {
                if hook.failing.as_ref().is_none_or(|failing| failing.1 != why) {
                    warn!("the webhook {name} {why}");
                }
                Some((hook.failing.take().map_or(now, |failing| failing.0), why))
            }
        };
        let failed_for = hook.failing.as_ref().map(|failing| now - failing.0).unwrap_or_default();
        (hook.is_sending, hook.next_try) = (false, now + failed_for.clamp(SPACING, LONGEST_RETRY));
    }

    pub fn trouble(&self) -> Option<String> {
        let words = |hook: &Hook| {
            let (_, why) = hook.failing.as_ref().filter(|(since, _)| since.elapsed() >= GRACE)?;
            Some(format!("the webhook {} {why}, and its calls wait", hook.receiver.name))
        };
        self.hooks.iter().filter_map(words).reduce(|a, b| format!("{a}; {b}"))
    }
}

/// Fails with words that hold no part of the URL. A redirect is not followed, as it would take the
/// token elsewhere.
pub fn send(receiver: &Receiver, Message { headers, body }: Message) -> Result<(), String> {
    let roots = receiver.authorities.iter().map(|it| Certificate::from_der(it).to_owned());
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::from(roots))
        .unversioned_rustls_crypto_provider(crate::config::crypto())
        .build();
    let agent = ureq::Agent::config_builder()
        .tls_config(tls)
        .timeout_global(Some(PATIENCE))
        .max_redirects(0)
        .http_status_as_error(false)
        .build()
        .new_agent();
    let request = headers
        .into_iter()
        .fold(agent.post(&receiver.url), |it, (name, value)| it.header(name, value));
    match request.send(body) {
        Ok(response) if response.status().is_success() => Ok(()),
        Ok(response) => Err(format!("answers {}", response.status())),
        Err(ureq::Error::Io(error)) => Err(format!("cannot be reached: {error}")),
        Err(ureq::Error::Rustls(error)) => Err(format!("cannot be trusted: {error}")),
        Err(ureq::Error::Timeout(_)) => Err(format!("does not answer in {} s", PATIENCE.as_secs())),
        Err(ureq::Error::Http(_)) => Err("has a header or token that HTTP does not allow".into()),
        Err(_) => Err("cannot be reached".into()),
    }
}
