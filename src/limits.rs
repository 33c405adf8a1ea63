//! The stated limits on what users bring. `docs/operating.md` lists them.

pub const PAYLOAD_BYTES: usize = 16 << 20;
pub const NESTING: usize = 32;
/// Values in one message. An array of numbers counts as one.
pub const MESSAGE_VALUES: usize = 200_000;
/// Of a device or a channel.
pub const NAME_BYTES: usize = 256;
pub const DEVICES: usize = 20_000;
/// Columns or tags of one device in a history, used or not.
pub const CHANNELS: usize = 20_000;
pub const MODES: usize = 64;
pub const SPARKPLUG_METRICS: usize = 1_000_000;
pub const OUTBOX_EVENTS: usize = 50_000;
pub const JOURNAL_ENTRIES: usize = 50_000;
pub const SHELF_DAYS: i64 = 30;
pub const COMMAND_BYTES: usize = 4096;
/// The most that a device which learns is trained on.
pub const LEARNED_ROWS: usize = 200_000;
pub const LEARNED_VALUES: usize = 4_000_000;
/// Calls that wait for one webhook.
pub const WAITING_CALLS: usize = 1000;
/// Held from row to row, a history's readings may become this many values, or this many each if that is more.
pub const HELD_VALUES: usize = 20_000_000;
pub const HELD_FOR_A_READING: usize = 100;
