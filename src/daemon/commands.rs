//! Commands that come over MQTT. A broker does not mark one as retained to those who are
//! subscribed already, so each waits until the broker has shown what it retains.

use std::collections::{HashMap, VecDeque};

use crate::{alarm::Command, decode::Message, limits, names::stable_hash};

const WAITING: usize = 4096;
const RETAINED: &str = "retained commands are never carried out";

struct Waiting {
    device: String,
    payload: Vec<u8>,
    is_retained: bool,
}

#[derive(Default)]
pub struct Commands {
    waiting: VecDeque<Waiting>,
    /// How many of them the broker is being asked about.
    asked: usize,
    /// The hash of each device's retained command, which every fetch brings again.
    retained: HashMap<String, u64>,
}

impl Commands {
    /// Fails with the reason to refuse it at once.
    pub fn take(
        &mut self,
        device: &str,
        Message { payload, retained, .. }: Message<'_>,
    ) -> Result<(), String> {
        if payload.is_empty() {
            self.retained.remove(device);
            Ok(())
        } else if retained {
            self.take_retained(device, payload)
        } else if payload.len() > limits::COMMAND_BYTES {
            Err(format!("a command has at most {} bytes", limits::COMMAND_BYTES))
        } else if self.waiting.len() >= WAITING {
            Err(format!("{WAITING} commands are waiting already"))
        } else {
            self.waiting.push_back(Waiting {
                device: device.into(),
                payload: payload.into(),
                is_retained: false,
            });
            Ok(())
        }
    }

    /// Refuses each once, so that its sender can say the same again without retaining it.
    fn take_retained(&mut self, device: &str, payload: &[u8]) -> Result<(), String> {
        if self.retained.len() >= limits::DEVICES {
            self.retained.clear();
        }
        let hash = stable_hash(payload);
        if self.retained.insert(device.into(), hash) == Some(hash) {
            return Ok(());
        }
        let copies =
            self.waiting.iter_mut().filter(|it| it.device == device && it.payload == payload);
        let marked = copies.map(|copy| copy.is_retained = true).count();
        if marked > 0 { Ok(()) } else { Err(RETAINED.into()) }
    }

    /// Calls `fetch`, which gives whether it asked the broker, if any command needs that.
    pub fn ask(&mut self, fetch: impl FnOnce() -> bool) {
        if self.asked == 0 && !self.waiting.is_empty() && fetch() {
            self.asked = self.waiting.len();
        }
    }

    /// The connection is lost, and the answer with it.
    pub fn forget_asking(&mut self) {
        self.asked = 0;
    }

    /// The broker has answered. Gives each command with its device, or the reason to refuse it.
    pub fn release(&mut self) -> Vec<(String, Result<Command, String>)> {
        let read = |Waiting { device, payload, is_retained }| match is_retained {
            true => (device, Err(RETAINED.into())),
            false => (device, serde_json::from_slice(&payload).map_err(|error| error.to_string())),
        };
        self.waiting.drain(..std::mem::take(&mut self.asked)).map(read).collect()
    }
}
