//! Sparkplug B as a host application reads it.

pub mod payload;
mod session;

pub(super) use session::Session;

use super::topic::{Pattern, SPARKPLUG};

/// The levels of a Sparkplug topic.
#[derive(Clone, Copy, Debug)]
pub struct Address<'a> {
    pub group: &'a str,
    pub kind: &'a str,
    pub node: &'a str,
    pub device: Option<&'a str>,
}

impl<'a> Address<'a> {
    pub fn parse(topic: &'a str) -> Option<Self> {
        let mut levels = topic.strip_prefix(SPARKPLUG)?.strip_prefix('/')?.split('/');
        let address = Self {
            group: levels.next()?,
            kind: levels.next()?,
            node: levels.next()?,
            device: levels.next(),
        };
        levels.next().is_none().then_some(address)
    }

    pub fn topic(&self) -> String {
        let device = self.device.map(|device| format!("/{device}")).unwrap_or_default();
        format!("{SPARKPLUG}/{}/{}/{}{device}", self.group, self.kind, self.node)
    }

    /// Whether `pattern` takes in this node or any of its devices.
    pub(super) fn node_matches(&self, pattern: &Pattern) -> bool {
        let wanted = pattern.as_str().split('/').skip(1);
        let is_wild = |level: &str| matches!(level, "+" | "#" | "{device}");
        wanted
            .zip([self.group, self.kind, self.node])
            .all(|(wanted, level)| is_wild(wanted) || wanted == level)
    }
}
