//! Makes an event fit a broker's limit on packets.

use crate::{alarm::Event, store::Message};

/// The same event, without the end of its lists and then of its message; `None` if that is not enough.
pub fn to_fit(message: &Message, room: usize) -> Option<Message> {
    let mut payload = message.payload.clone();
    while payload.len() > room {
        let mut event: Event = serde_json::from_str(&payload).ok()?;
        let Event { channels, contributors, message, .. } = &mut event;
        if !channels.is_empty() || contributors.len() > 1 {
            channels.truncate(channels.len() * 3 / 4);
            contributors.truncate(contributors.len().div_ceil(2));
        } else if message.is_empty() {
            event.reason.take().or(event.by.take())?;
        } else {
            message.truncate(message.floor_char_boundary(message.len() * 3 / 4));
        }
        payload = serde_json::to_string(&event).ok()?;
    }
    Some(Message { payload, ..message.clone() })
}
