//! A stamping press as its accelerometer hears it.

use std::f64::consts::TAU;

use super::Noise;

/// What is wrong with the die. All 0 is healthy.
#[derive(Clone, Copy, Debug, Default)]
pub struct Die {
    /// At 1, burrs double the stripper's impact, 60° after the main one.
    pub wear: f64,
    /// The size, in g, of a second hit 100° after the main one.
    pub double_hit: f64,
}

#[derive(Clone, Debug)]
pub struct Stamping {
    noise: Noise,
    sample_rate: f64,
}

impl Stamping {
    /// Where the punch breaks through, in degrees from top dead centre.
    pub const MAIN_IMPACT: f64 = 170.0;

    pub fn new(seed: u64, sample_rate: f64) -> Self {
        Self { noise: Noise::new(seed), sample_rate }
    }

    /// What is heard while it stands, in g.
    pub fn rest(&mut self, seconds: f64) -> Vec<f64> {
        (0..(seconds * self.sample_rate) as usize).map(|_| 0.02 * self.noise.normal()).collect()
    }

    /// One stroke, from top dead centre, in g.
    pub fn stroke(&mut self, per_minute: f64, die: Die) -> Vec<f64> {
        let mut samples = self.rest(60.0 / per_minute);
        let sheet = 1.0 + 0.04 * self.noise.normal();
        // Degrees from the main impact, size, and the frequency at which it rings.
        let impacts = [
            (-25.0, 0.8, 700.0),
            (0.0, 6.0, 1100.0),
            (60.0, 0.5 * (1.0 + die.wear), 1600.0),
            (100.0, die.double_hit, 900.0),
        ];
        for (degrees, size, hz) in impacts {
            let start = (Self::MAIN_IMPACT + degrees) / 360.0 * samples.len() as f64;
            let size = size * sheet * (1.0 + 0.03 * self.noise.normal());
            let ringing = (0.08 * self.sample_rate) as usize;
            for (index, sample) in samples[start as usize..].iter_mut().take(ringing).enumerate() {
                let seconds = index as f64 / self.sample_rate;
                *sample += size * (-seconds / 0.008).exp() * (TAU * hz * seconds).sin();
            }
        }
        samples
    }
}
