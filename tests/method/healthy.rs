//! Healthy machines that are each hard in their own way. `examples/false_alarms.rs` uses them too.

use std::f64::consts::TAU;

use offkilter::simulate::Noise;

/// Gives one value after another, without end.
pub type Series = Box<dyn FnMut() -> f64>;

/// A machine's channels each mix two causes, and add noise of their own.
#[derive(Clone, Copy)]
pub struct Kind {
    pub name: &'static str,
    cause: fn(u64) -> Series,
    own: fn(u64) -> Series,
    /// A factor common to all channels.
    gain: fn(u64) -> Series,
    /// From the causes' part and the channel's own to its reading.
    read: fn(f64, f64) -> f64,
}

const PLAIN: Kind = Kind {
    name: "white",
    cause: |seed| wander(seed, 0.8),
    own: |seed| wander(seed, 0.0),
    gain: |_| Box::new(|| 1.0),
    read: |shared, own| shared + own,
};

pub const KINDS: [Kind; 17] = [
    PLAIN,
    Kind { name: "autocorrelated", own: |seed| wander(seed, 0.95), ..PLAIN },
    Kind { name: "student", own: student, ..PLAIN },
    Kind { name: "log-normal", read: |shared, own| (0.3 * shared + 0.7 * own).exp(), ..PLAIN },
    Kind { name: "overlapping", own: overlapping_windows, ..PLAIN },
    Kind { name: "quantised", read: |shared, own| (0.35 * (shared + own)).round(), ..PLAIN },
    Kind {
        name: "loud-spells",
        gain: |seed| mapped(wander(seed, 0.98), |it| (0.25 * it).exp()),
        ..PLAIN
    },
    Kind {
        name: "slow-load",
        cause: |seed| wander(seed, 0.999),
        read: |shared, own| shared + 0.3 * own,
        ..PLAIN
    },
    Kind { name: "drifts", own: |seed| blend(seed, &[(0.0, 1.0), (0.998, 0.5)]), ..PLAIN },
    Kind { name: "cycle", cause: cycle, read: |shared, own| shared + 0.3 * own, ..PLAIN },
    Kind { name: "load-steps", cause: steps, read: |shared, own| shared + 0.3 * own, ..PLAIN },
    Kind {
        name: "curved",
        cause: |seed| wander(seed, 0.99),
        read: |shared, own| (1.0 + 0.05 * (shared + 0.3 * own)).powi(3),
        ..PLAIN
    },
    Kind { name: "resonant", own: resonant, ..PLAIN },
    Kind {
        name: "pink",
        own: |seed| blend(seed, &[(0.0, 0.5), (0.9, 0.5), (0.99, 0.5), (0.999, 0.5)]),
        ..PLAIN
    },
    Kind { name: "spiky", own: spiky, ..PLAIN },
    Kind { name: "interpolated", own: interpolated, ..PLAIN },
    Kind { name: "clipped", read: |shared, own| (shared + own).max(0.0), ..PLAIN },
];

impl Kind {
    /// Writes one sample after another. The seed sets both the machine's design and its noise.
    pub fn machine(self, seed: u64, width: usize) -> impl FnMut(&mut [f64]) {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut design = Noise::new(random.u64(..));
        let [mut first, mut second, mut gain] =
            [self.cause, self.cause, self.gain].map(|series| series(random.u64(..)));
        let channel = |_| ([design.normal(), design.normal()], (self.own)(random.u64(..)));
        let mut channels: Vec<_> = (0..width).map(channel).collect();
        move |sample| {
            let (a, b, gain) = (first(), second(), gain());
            for (value, (mix, own)) in sample.iter_mut().zip(&mut channels) {
                *value = gain * (self.read)(a * mix[0] + b * mix[1], own());
            }
        }
    }
}

/// Noise of deviation 1 that keeps `memory` of its last value.
pub fn wander(seed: u64, memory: f64) -> Series {
    let mut noise = Noise::new(seed);
    let (mut value, renewal) = (noise.normal(), (1.0 - memory * memory).sqrt());
    Box::new(move || {
        value = memory * value + renewal * noise.normal();
        value
    })
}

/// Student's t with three degrees of freedom.
pub fn student(seed: u64) -> Series {
    let mut noise = Noise::new(seed);
    Box::new(move || {
        noise.normal() / ((0..3).map(|_| noise.normal().powi(2)).sum::<f64>() / 3.0).sqrt()
    })
}

fn mapped(mut series: Series, function: fn(f64) -> f64) -> Series {
    Box::new(move || function(series()))
}

/// The sum of smooth noises, each with its memory and deviation.
fn blend(seed: u64, parts: &[(f64, f64)]) -> Series {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut parts: Vec<_> =
        parts.iter().map(|&(memory, size)| (wander(random.u64(..), memory), size)).collect();
    Box::new(move || parts.iter_mut().map(|(series, size)| *size * series()).sum())
}

/// The level in dB of a power summed over windows that overlap by 90%.
fn overlapping_windows(seed: u64) -> Series {
    let (mut noise, mut powers) = (Noise::new(seed), [1.0; 10]);
    Box::new(move || {
        powers.rotate_left(1);
        powers[9] = noise.normal().powi(2);
        10.0 * powers.iter().sum::<f64>().log10()
    })
}

/// A sine with a period of 500 to 1500 samples.
fn cycle(seed: u64) -> Series {
    let step = TAU / (500.0 + 1000.0 * fastrand::Rng::with_seed(seed).f64());
    let mut phase = 0.0;
    Box::new(move || {
        phase = (phase + step) % TAU;
        2f64.sqrt() * phase.sin()
    })
}

/// Jumps to a new level once in 200 samples, on average.
fn steps(seed: u64) -> Series {
    let (mut random, mut level) = (fastrand::Rng::with_seed(seed), 0.0);
    Box::new(move || {
        if random.u32(..200) == 0 {
            level = 4.0 * random.f64() - 2.0;
        }
        level
    })
}

/// Rings with a period of 20 samples, as a badly tuned loop does.
fn resonant(seed: u64) -> Series {
    let (mut noise, mut last) = (Noise::new(seed), [0.0; 2]);
    Box::new(move || {
        last = [1.85 * last[0] - 0.945 * last[1] + 0.1 * noise.normal(), last[0]];
        last[0]
    })
}

/// One sample in 1000 is fifty times as noisy.
fn spiky(seed: u64) -> Series {
    let (mut random, mut noise) = (fastrand::Rng::with_seed(!seed), Noise::new(seed));
    Box::new(move || noise.normal() * if random.u32(..1000) == 0 { 50.0 } else { 1.0 })
}

/// Straight lines between points up to 60 samples apart, as a historian gives them back.
fn interpolated(seed: u64) -> Series {
    let (mut random, mut points) = (fastrand::Rng::with_seed(!seed), wander(seed, 0.8));
    let (mut value, mut slope, mut left) = (0.0, 0.0, 0);
    Box::new(move || {
        if left == 0 {
            left = random.u32(1..=60);
            slope = (points() - value) / f64::from(left);
        }
        left -= 1;
        value += slope;
        value
    })
}
