//! The real binary against a real broker.

mod alarms;
mod delivery;
mod durability;
mod fleets;
mod limits;
mod link;
mod recording;
mod security;
mod service;
mod sparkplug;
mod torture;
mod upkeep;
mod web;
mod webhooks;
