//! From readings to rows.

pub mod lag;
pub mod spectrum;
