//! Why a connection failed or keeps ending, in words that say what to do.

use std::{
    sync::Mutex,
    time::{Duration, Instant},
};

use crate::config::{Endpoint, certificate_advice};

pub const EVICTED: &str = "another client has the same id, so the broker keeps evicting one for the other; give each daemon its own `instance`";
const ONE_CONNECTION: &str = "the broker allows one connection for each user or certificate, and offkilter needs two, or three as a Sparkplug node; allow it several client ids, or bridge through a local broker";
const HANGS_UP: &str = "the broker hangs up on our first messages; it may not allow one of our topics, retained messages, QoS 1 or that size, which with `version = \"5\"` it can say";

/// A connection that ends sooner than this counts as flapping.
const STABLE: Duration = Duration::from_secs(10);
const FLAPS_TO_DIAGNOSE: u32 = 4;
/// What follows within this long is an answer.
const AT_ONCE: Duration = Duration::from_millis(250);

/// The client of this process that last tried to connect, and when that ended.
static LAST_ATTEMPT: Mutex<(String, Option<Instant>)> = Mutex::new((String::new(), None));

pub fn note_attempt(id: &str, ended: Option<Instant>) {
    if let Ok(mut last) = LAST_ATTEMPT.lock() {
        *last = (id.into(), ended);
    }
}

/// Plain words for the library's, where there are any.
pub fn plain(raw: &str, endpoint: &Endpoint) -> Option<String> {
    const UNTRUSTED: &str =
        "the broker's certificate is not signed by a trusted authority; check `ca_file`";
    let advised = |what: &str| {
        format!("the broker's certificate {what}. {}", certificate_advice("server", &endpoint.host))
    };
    let signs: [(&str, &dyn Fn() -> String); 9] = [
        ("NotAuthorized", &|| {
            "the broker refused the login; check `username`, `password_file` and its access rules"
                .into()
        }),
        ("BadUserNamePassword", &|| {
            "the broker refused the login; check `username` and `password_file`".into()
        }),
        ("UnknownIssuer", &|| UNTRUSTED.into()),
        ("BadSignature", &|| UNTRUSTED.into()),
        ("UnsupportedCertVersion", &|| advised("is of X.509 version 1, and version 3 is needed")),
        ("not valid for any names", &|| {
            advised("has no subjectAltName, and its common name does not count")
        }),
        ("CaUsedAsEndEntity", &|| advised("is an authority's, and not a server's")),
        ("not valid for name", &|| advised("is for another host name than the URL's")),
        ("CertificateRequired", &|| {
            "the broker wants a client certificate; set `cert_file` and `key_file`".into()
        }),
    ];
    signs.iter().find(|(sign, _)| raw.contains(sign)).map(|(_, words)| words())
}

pub fn words(raw: &str, endpoint: &Endpoint) -> String {
    plain(raw, endpoint).unwrap_or_else(|| raw.replace("Mqtt state: ", "").replace("I/O: ", ""))
}

/// How one client's latest connections have ended. Each is a count of those in a row.
#[derive(Default)]
pub struct Flaps {
    pub count: u32,
    /// Just as another client of this process connected.
    with_sibling: u32,
    at_once: u32,
}

impl Flaps {
    pub fn explain(
        &mut self,
        id: &str,
        lasted: Duration,
        raw: &str,
        endpoint: &Endpoint,
    ) -> String {
        let by_sibling = LAST_ATTEMPT
            .lock()
            .is_ok_and(|last| last.0 != id && last.1.is_none_or(|it| it.elapsed() < AT_ONCE / 2));
        let signs = [
            (&mut self.count, lasted < STABLE),
            (&mut self.with_sibling, by_sibling),
            (&mut self.at_once, lasted < AT_ONCE),
        ];
        signs.into_iter().for_each(|(count, holds)| *count = if holds { *count + 1 } else { 0 });
        let (words, is_taken_over) = (words(raw, endpoint), raw.contains("SessionTakenOver"));
        let likely = match self.count >= FLAPS_TO_DIAGNOSE {
            true if self.with_sibling >= FLAPS_TO_DIAGNOSE => ONE_CONNECTION,
            true if is_taken_over => EVICTED,
            // Where the broker or the library gives a reason, that is the cause.
            true if !["closed", "reset", "abort", "pipe", "eof"]
                .iter()
                .any(|it| raw.to_lowercase().contains(it)) =>
            {
                ""
            }
            true if self.at_once >= FLAPS_TO_DIAGNOSE => HANGS_UP,
            true if self.at_once == 0 && self.with_sibling <= 1 => EVICTED,
            _ => "",
        };
        match likely {
            "" => format!("lost the connection to {endpoint}: {words}"),
            _ => {
                format!("the connection to {endpoint} keeps ending ({words}); most likely {likely}")
            }
        }
    }
}
