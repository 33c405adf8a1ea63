//! Who is told of which calls by webhook, and in what words.

use std::collections::BTreeMap;

use itertools::Itertools;
use rustls::pki_types::CertificateDer;
use serde::Deserialize;

use crate::{
    alarm::{Event, Kind},
    detect::Severity,
    names::{count, printable},
};

/// The calls that a summary spells out.
const SUMMARY_CALLS: usize = 10;

/// It has no `Debug`, as its URL and token are secrets.
#[derive(Clone)]
pub struct Receiver {
    pub name: String,
    pub url: ureq::http::Uri,
    pub token: Option<String>,
    /// Empty for a plain URL.
    pub authorities: Vec<CertificateDer<'static>>,
    pub template: Template,
    pub severity: Severity,
    /// Names, each of which may end in `*`. Empty for all.
    pub devices: Vec<String>,
}

#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Template {
    content_type: String,
    body: String,
    bytes: usize,
    escapes: BTreeMap<char, String>,
    warning_headers: BTreeMap<String, String>,
    alarm_headers: BTreeMap<String, String>,
}

impl Default for Template {
    fn default() -> Self {
        Self {
            content_type: "application/json".into(),
            body: "{event}".into(),
            bytes: 4000,
            escapes: BTreeMap::new(),
            warning_headers: BTreeMap::new(),
            alarm_headers: BTreeMap::new(),
        }
    }
}

impl Template {
    pub fn named(name: &str) -> Result<Self, String> {
        let mut all: BTreeMap<String, Self> =
            toml::from_str(include_str!("templates.toml")).expect("a test reads them all");
        all.remove(name)
            .ok_or_else(|| format!("a template is a table, or one of {}", all.keys().join(", ")))
    }

    fn text(&self, plain: &str) -> String {
        let mut text = String::new();
        for character in plain.chars() {
            if text.len() >= self.bytes {
                text.push('…');
                break;
            }
            match self.escapes.get(&character) {
                Some(escape) => text.push_str(escape),
                None => text.push(character),
            }
        }
        if !self.content_type.contains("json") {
            return text;
        }
        let quoted = serde_json::Value::from(text).to_string();
        quoted[1..quoted.len() - 1].into()
    }
}

pub struct Message {
    pub headers: Vec<(String, String)>,
    pub body: String,
}

impl Receiver {
    pub fn wants(&self, event: &Event) -> bool {
        let fits = |name: &String| {
            name.strip_suffix('*')
                .map_or(*name == event.device, |start| event.device.starts_with(start))
        };
        event.annunciates()
            && event.severity >= self.severity
            && (self.devices.is_empty() || self.devices.iter().any(fits))
    }

    /// One message for these calls, which are oldest first. Several make a summary, whose event is
    /// the latest of the most severe.
    pub fn message(&self, calls: &[&Event]) -> Message {
        let ranked: Vec<&Event> =
            calls.iter().copied().sorted_by_key(|call| call.severity).rev().collect();
        let (template, mut event) = (&self.template, serde_json::json!(ranked[0]));
        let mut lines: Vec<String> =
            ranked.iter().take(SUMMARY_CALLS).map(|it| words(it)).collect();
        if calls.len() > 1 {
            let devices: Vec<&str> =
                ranked.iter().map(|call| call.device.as_str()).unique().collect();
            lines.insert(
                0,
                format!("{} calls about {}:", calls.len(), count(devices.len(), "device")),
            );
            lines.extend(
                (calls.len() > SUMMARY_CALLS).then(|| "`offkilter journal` has the rest.".into()),
            );
            event["summary"] = serde_json::json!({"calls": calls.len(), "devices": devices});
        }
        let (text, event) = (template.text(&lines.join("\n")), event.to_string());
        let body =
            template.body.split("{text}").map(|part| part.replace("{event}", &event)).join(&text);
        let own = match ranked[0].severity {
            Severity::Warning => &template.warning_headers,
            Severity::Alarm => &template.alarm_headers,
        };
        let headers = [("Content-Type".into(), template.content_type.clone())].into_iter();
        let token =
            self.token.iter().map(|token| ("Authorization".into(), format!("Bearer {token}")));
        Message { headers: headers.chain(own.clone()).chain(token).collect(), body }
    }
}

fn words(call: &Event) -> String {
    let what = match (call.alarm, call.severity) {
        (Kind::Data, _) => "Data fault",
        (Kind::Condition, Severity::Warning) => "Warning",
        (Kind::Condition, Severity::Alarm) => "ALARM",
    };
    printable(&format!("{what} on {}: {} ({})", call.device, call.message, call.time))
}
