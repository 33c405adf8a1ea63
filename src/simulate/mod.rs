//! Seeded machines, for the demo, the benchmarks and the tests.

mod stamping;

pub use stamping::{Die, Stamping};

/// Standard normal noise.
#[derive(Clone, Debug)]
pub struct Noise {
    random: fastrand::Rng,
    spare: Option<f64>,
}

impl Noise {
    pub fn new(seed: u64) -> Self {
        Self { random: fastrand::Rng::with_seed(seed), spare: None }
    }

    /// One draw, by Marsaglia's polar method.
    pub fn normal(&mut self) -> f64 {
        if let Some(spare) = self.spare.take() {
            return spare;
        }
        loop {
            let (x, y) = (2.0 * self.random.f64() - 1.0, 2.0 * self.random.f64() - 1.0);
            let radius = x * x + y * y;
            if radius > 0.0 && radius < 1.0 {
                let scale = (-2.0 * radius.ln() / radius).sqrt();
                self.spare = Some(y * scale);
                return x * scale;
            }
        }
    }
}

const BANDS: usize = 128;
/// How strongly each hidden cause (load, speed, temperature and so on) moves the bands.
const CAUSES: [f64; 5] = [0.5, 0.35, 0.25, 0.2, 0.15];
/// Wear raises this many bands, and lowers as many.
const WORN_BANDS: usize = 12;
const BAND_NOISE_VARIANCE: f64 = 0.5;

/// A press that sends a ready-made spectrum: 128 vibration bands at 1 Hz, each with mean 10 and deviation 1.
#[derive(Clone, Debug)]
pub struct Press {
    bands: Vec<Band>,
    causes: [f64; CAUSES.len()],
    noise: Noise,
}

#[derive(Clone, Debug)]
struct Band {
    mixing: [f64; CAUSES.len()],
    deviation: f64,
    wear: f64,
}

impl Press {
    /// Presses with one `design_seed` are the same kind of machine and can share a model.
    pub fn new(design_seed: u64, noise_seed: u64) -> Self {
        let mut design = Noise::new(design_seed);
        let mut wear = [0.0; BANDS];
        wear[..WORN_BANDS].fill(1.0);
        wear[WORN_BANDS..2 * WORN_BANDS].fill(-1.0);
        design.random.shuffle(&mut wear);
        let bands = wear.map(|wear| {
            let mixing = CAUSES.map(|strength| strength * design.normal());
            let variance = mixing.iter().map(|weight| weight * weight).sum::<f64>();
            Band { mixing, deviation: (variance + BAND_NOISE_VARIANCE).sqrt(), wear }
        });
        let mut noise = Noise::new(!noise_seed);
        Self { bands: bands.into(), causes: CAUSES.map(|_| noise.normal()), noise }
    }

    pub fn channels() -> Vec<String> {
        (0..BANDS).map(|band| format!("band_{band}")).collect()
    }

    /// The next second. At `wear` 0 the press is healthy; at 1, twelve bands are up and twelve
    /// down by one deviation. On a ramp of hours the warning comes at a wear of about 0.1 and
    /// the alarm by 2, so let the press fail at 2 or more.
    pub fn sample(&mut self, wear: f64, out: &mut [f64]) {
        for cause in &mut self.causes {
            *cause = 0.8 * *cause + 0.6 * self.noise.normal();
        }
        for (value, band) in out.iter_mut().zip(&self.bands) {
            let shared: f64 = band.mixing.iter().zip(&self.causes).map(|(a, b)| a * b).sum();
            let own = BAND_NOISE_VARIANCE.sqrt() * self.noise.normal();
            *value = 10.0 + (shared + own) / band.deviation + wear * band.wear;
        }
    }
}

/// A pump whose channels are all 10, plus one load of deviation 1, plus their own noise of 0.2.
#[derive(Clone, Debug)]
pub struct Pump {
    noise: Noise,
}

impl Pump {
    pub const CHANNELS: [&str; 6] = ["vib_x", "vib_y", "amps", "flow", "pressure", "temp"];

    pub fn new(seed: u64) -> Self {
        Self { noise: Noise::new(seed) }
    }

    pub fn sample(&mut self) -> [f64; 6] {
        let load = self.noise.normal();
        std::array::from_fn(|_| 10.0 + load + 0.2 * self.noise.normal())
    }
}
