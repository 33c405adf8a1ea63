//! Early warning for machines: dynamic PCA on MQTT sensor and vibration data.

pub mod detect;
pub mod model;
pub mod signal;
pub mod simulate;
