//! From readings to rows: clocks, joining, thinning, gaps, stops, modes and waveform features.

pub mod align;
pub mod channel;
pub mod choices;
mod clock;
pub mod error_code;
pub mod gather;
pub mod inputs;
mod join;
pub mod kept;
pub mod lag;
pub mod operation;
pub mod series;
pub mod spectrum;
pub mod stream;
pub mod survey;
mod thin;
