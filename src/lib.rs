//! Early warning for machines: dynamic PCA on MQTT sensor and vibration data.
//!
//! `docs/architecture.md` describes the layers. Imports run from the later ones to the earlier.

// Pure: no socket, file or clock.
pub mod decode;
pub mod detect;
pub mod limits;
pub mod model;
pub mod names;
pub mod signal;
pub mod time;

// Adapters: files.
pub mod simulate;

// Drivers: everything.
