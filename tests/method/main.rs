//! The mathematics, on seeded simulations and against independent tools.

mod blame;
mod blind_spots;
mod episodes;
mod false_alarms;
mod fitting;
mod healthy;
mod plants;
mod rig;
mod rotors;
mod sensitivity;
mod sensors;
mod spectra;
mod textbook;
mod wide;
