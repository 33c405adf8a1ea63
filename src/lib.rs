//! Early warning for machines: dynamic PCA on MQTT sensor and vibration data.
//!
//! `docs/architecture.md` describes the layers. Imports run from the later ones to the earlier.

// Pure: no socket, file or clock.
pub mod accept;
pub mod alarm;
mod calibrate;
mod chart;
mod constants;
pub mod decode;
pub mod detect;
pub mod engine;
mod episode;
mod expect;
pub mod fit;
pub mod limits;
mod maths;
pub mod model;
pub mod names;
pub mod rows;
pub mod time;
pub mod train;
pub mod trained;

// Adapters: files.
pub mod archive;
pub mod backtest;
pub mod config;
pub mod history;
pub mod notify;
pub mod past;
pub mod report;
pub mod simulate;
pub mod store;

// Drivers: everything.
pub mod cli;
pub mod daemon;
