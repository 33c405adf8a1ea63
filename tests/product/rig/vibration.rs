//! Simulated vibration, as WAV files and as blocks.

use offkilter::simulate::{Die, Noise, Stamping};

use super::{Folder, START};

pub const RATE: u32 = 25_600;

/// Noise, with a tone at 3450 Hz of this many counts.
pub fn samples(noise: &mut Noise, range: std::ops::Range<usize>, tone: f64) -> Vec<i16> {
    range
        .map(|index| {
            (200.0 * noise.normal()
                + tone * (std::f64::consts::TAU * 3450.0 * index as f64 / f64::from(RATE)).sin())
                as i16
        })
        .collect()
}

pub fn write_wav(folder: &Folder, name: &str, rate: u32, samples: &[i16]) {
    folder.write(name, "");
    let spec = hound::WavSpec {
        channels: 1,
        sample_rate: rate,
        bits_per_sample: 16,
        sample_format: hound::SampleFormat::Int,
    };
    let mut file = hound::WavWriter::create(folder.path(name), spec).unwrap();
    samples.iter().for_each(|sample| file.write_sample(*sample).unwrap());
    file.finalize().unwrap();
}

/// Writes a snapshot a minute, with a tone from the `healthy`th on. Returns their times and samples.
pub fn write_snapshots(
    folder: &Folder,
    name: &str,
    seed: u64,
    healthy: i64,
    all: i64,
) -> Vec<(i64, Vec<i16>)> {
    let mut noise = Noise::new(seed);
    let snapshot = |minute: i64| {
        let samples =
            self::samples(&mut noise, 0..4096, if minute < healthy { 0.0 } else { 150.0 });
        write_wav(
            folder,
            &format!("{name}/bearing1_20260105T{:02}{:02}00Z.wav", minute / 60, minute % 60),
            RATE,
            &samples,
        );
        (START + 60 * minute, samples)
    };
    (0..all).map(snapshot).collect()
}

/// A little-endian block behind its time in milliseconds.
pub fn block(millis: i64, samples: &[i16]) -> Vec<u8> {
    millis
        .to_le_bytes()
        .into_iter()
        .chain(samples.iter().flat_map(|sample| sample.to_le_bytes()))
        .collect()
}

/// From g, at 1000 counts each.
pub fn counts(samples: &[f64]) -> Vec<i16> {
    samples.iter().map(|g| (1000.0 * g) as i16).collect()
}

/// A press at 50 to 70 strokes a minute.
pub fn strokes(seed: u64, rate: u32, count: usize, die: impl Fn(usize) -> Die) -> Vec<Vec<i16>> {
    let mut press = Stamping::new(seed, rate.into());
    let per_minute = |stroke: usize| 60.0 + 10.0 * (stroke as f64 / 30.0).sin();
    (0..count).map(|it| counts(&press.stroke(per_minute(it), die(it)))).collect()
}
