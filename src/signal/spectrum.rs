//! Waveform features.
