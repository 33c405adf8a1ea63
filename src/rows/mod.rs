//! From readings to rows: clocks, joining, thinning, gaps, stops, modes and waveform features.

pub mod align;
pub mod channel;
pub mod choices;
mod clock;
pub mod discovery;
pub mod error_code;
pub mod features;
pub mod frame;
pub mod gather;
pub mod inputs;
mod join;
pub mod kept;
pub mod lag;
pub mod operation;
pub mod series;
pub mod stream;
mod strokes;
mod thin;
