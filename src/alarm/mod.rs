//! What operators are told, and what they have done about it.

mod book;
mod damper;
mod event;
mod lifecycle;

pub use book::{Blamed, Book, Finding, Record};
pub use damper::Damper;
pub use event::{Action, Cause, Change, Command, Component, Contributor, Event, Kind};
pub use lifecycle::{Lifecycle, State};
