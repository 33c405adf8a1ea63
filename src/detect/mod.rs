//! Watching a device with a model: each sample goes through `expect`, `chart` and `episode`.

mod cautions;
mod context;
mod detector;
mod memory;
mod settings;
mod tracker;

pub use detector::Detector;
pub use memory::Memory;
pub use settings::{Settings, Trend};
pub use tracker::{Score, Scratch, Tracker};

pub use crate::calibrate::sensitivity::Sensitivity;
pub use crate::chart::Severity;
pub use crate::chart::press::{ComponentTrace, Direction, PressRule};
pub use crate::episode::{Blame, explain::Contribution};
