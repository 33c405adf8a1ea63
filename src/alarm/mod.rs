//! What operators are told, and what they have done about it.

mod damper;
mod event;
mod lifecycle;
mod record;
mod table;

pub use damper::Damper;
pub use event::{
    Action, Cause, Change, Command, Component, Contributor, Event, Kind, Signature, State,
};
pub use lifecycle::Lifecycle;
pub use record::{Blamed, Finding, Record};
pub use table::AlarmTable;
