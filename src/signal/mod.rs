//! From readings to rows.

pub mod align;
pub mod channel;
mod clock;
pub mod error_code;
mod join;
pub mod lag;
pub mod operation;
pub mod series;
pub mod spectrum;
pub mod stream;
mod thin;
