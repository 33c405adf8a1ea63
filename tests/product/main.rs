//! The product from outside: its library in virtual time, and its binary against a real broker.
//!
//! The broker is the embedded one, or Mosquitto if `MOSQUITTO` gives its path. Tests that only
//! Mosquitto can serve are ignored unless asked for.

mod accepting;
mod archive;
mod bearings;
mod bounds;
mod broker;
mod commands;
mod configuration;
mod episodes;
mod exports;
mod gateways;
mod junk;
mod layers;
mod lifecycle;
mod maintenance;
mod manual;
mod misreadings;
mod payloads;
mod repeats;
mod replays;
mod rig;
mod rings;
mod rules;
mod scenarios;
mod silence;
mod sounds;
mod sparkplug;
mod stored;
mod strokes;
mod times;
mod training;
mod unwatched;
mod waveforms;
