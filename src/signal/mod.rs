//! From readings to rows.

pub mod align;
mod clock;
mod join;
pub mod lag;
pub mod operation;
pub mod series;
pub mod spectrum;
pub mod stream;
mod thin;
