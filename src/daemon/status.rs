//! The daemon's status on the broker: a heartbeat, and a will for when that stops.

use serde_json::json;

use super::{clock::wall_time, mqtt::Will};
use crate::{
    config::Setup,
    store::Message,
    time::{Micros, SECOND},
};

pub const HEARTBEAT: Micros = 30 * SECOND;
/// A status is not to be believed for longer, as a bridge may keep it after the gateway has died.
pub const VALID_SECONDS: u32 = 90;

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Status {
    pub online: bool,
    pub durable: bool,
}

/// Without the prefix.
pub fn topic(setup: &Setup) -> String {
    format!("status/{}", setup.instance)
}

pub fn will(setup: &Setup) -> Will {
    let payload = json!({"online": false, "instance": setup.instance}).to_string().into_bytes();
    Will { topic: format!("{}/{}", setup.prefix, topic(setup)), payload, retain: true }
}

impl Status {
    pub fn message(self, setup: &Setup) -> Message {
        let now = wall_time();
        let payload = json!({
            "online": self.online,
            "instance": setup.instance,
            "durable": self.durable,
            "version": env!("CARGO_PKG_VERSION"),
            "time": now,
            "expires": now + i64::from(VALID_SECONDS) * SECOND,
        });
        Message { topic: topic(setup), payload: payload.to_string(), retain: true }
    }
}
