//! The lag window.
