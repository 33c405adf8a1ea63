//! What operators are told, and what they have done about it.

mod damper;
mod event;
mod lifecycle;
mod record;
mod table;

pub use damper::Damper;
pub use event::{Action, Cause, Change, Command, Component, Contributor, Event, Kind, Signature};
pub use lifecycle::{Lifecycle, State};
pub use record::{Blamed, Finding, Record};
pub use table::AlarmTable;
