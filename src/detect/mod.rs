//! Watching a device with a model: from samples to a severity, and the channels to blame.

mod cautions;
mod channel;
mod detector;
mod explain;
mod latch;
mod loads;
mod missing;
mod sensitivity;
mod settings;
mod tracker;
mod trend;

pub use detector::Detector;
pub use explain::Contribution;
pub use latch::Severity;
pub use sensitivity::Sensitivity;
pub use settings::{Direction, PressRule, Settings, Trend};
pub use tracker::{Memory, Score, Scratch, Tracker};
pub use trend::ComponentTrace;
