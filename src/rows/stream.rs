//! From blocks of waveform to rows of features: one for a snapshot, one for each window of a stream.

use serde::{Deserialize, Serialize};

use super::{
    clock::fingerprint,
    spectrum::{Spectrum, SpectrumSettings},
};
use crate::time::{Micros, SECOND, Time};

/// How a waveform's features are made. A model needs them made the same way every time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Waveform {
    pub source: String,
    pub sample_rate: f64,
    pub continuous: bool,
    pub spectrum: SpectrumSettings,
}

impl Waveform {
    pub fn check_rate(&self, sample_rate: f64) -> Result<(), String> {
        // Sensors report their crystal's true rate, a little off the nominal one.
        if (sample_rate / self.sample_rate - 1.0).abs() <= 0.002 {
            return Ok(());
        }
        Err(format!(
            "the sample rate of {} is {sample_rate} Hz, but the model needs {} Hz",
            self.source, self.sample_rate
        ))
    }

    pub fn duration(&self, samples: usize) -> Micros {
        (samples as f64 / self.sample_rate * 1e6).round() as Micros
    }
}

/// A waveform's transform and its buffer, shared by all devices.
pub struct Analyser {
    pub waveform: Waveform,
    pub spectrum: Spectrum,
    features: Vec<f64>,
}

impl Analyser {
    pub fn new(waveform: Waveform) -> Result<Self, String> {
        let spectrum = Spectrum::new(waveform.spectrum, waveform.sample_rate)?;
        let features = vec![0.0; spectrum.channels(&waveform.source).len()];
        Ok(Self { waveform, spectrum, features })
    }

    fn analyse(&mut self, samples: &[f32]) -> &[f64] {
        if samples.iter().fold(true, |finite, sample| finite & sample.is_finite()) {
            self.spectrum.features(samples, &mut self.features);
        } else {
            self.features.fill(f64::NAN);
        }
        &self.features
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Block<'a> {
    pub samples: &'a [f32],
    /// Of the first sample, if `stamped`; else of the block's arrival.
    pub time: Time,
    pub stamped: bool,
}

/// What one device's continuous stream has left over between blocks.
#[derive(Debug, Default)]
pub struct Stream {
    samples: Vec<f32>,
    /// The time of the stream's first sample, and how many have come since.
    origin: Time,
    received: usize,
    /// Where the next window starts, counted like `received`.
    window_start: usize,
    /// The stamp and length of the last block.
    previous: Option<(Time, usize)>,
    fingerprints: [u32; 8],
}

impl Stream {
    /// Passes each new row of features to `emit`. Returns whether a gap comes before them.
    pub fn push(
        &mut self,
        block: Block<'_>,
        analyser: &mut Analyser,
        emit: &mut impl FnMut(Time, &[f64]),
    ) -> bool {
        if !analyser.waveform.continuous {
            emit(block.time, analyser.analyse(block.samples));
            return false;
        }
        let print = fingerprint(
            block.time,
            block.samples.iter().take(64).map(|sample| sample.to_bits().into()),
        );
        if block.stamped && self.fingerprints.contains(&print) {
            return false;
        }
        self.fingerprints.rotate_right(1);
        self.fingerprints[0] = print;
        let restarts = !self.follow(block, &analyser.waveform);
        let after_gap = restarts && self.previous.is_some();
        if restarts {
            let lasted =
                if block.stamped { 0 } else { analyser.waveform.duration(block.samples.len()) };
            (self.origin, self.received, self.window_start) = (block.time + -lasted, 0, 0);
            self.samples.clear();
        }
        self.previous = Some((block.time, block.samples.len()));
        self.samples.extend_from_slice(block.samples);
        self.received += block.samples.len();

        let SpectrumSettings { window, step, .. } = analyser.waveform.spectrum;
        let kept_from = self.received - self.samples.len();
        while self.window_start + window <= self.received {
            let time = self.origin + analyser.waveform.duration(self.window_start + window);
            emit(time, analyser.analyse(&self.samples[self.window_start - kept_from..][..window]));
            self.window_start += step;
        }
        self.samples.drain(..self.window_start.min(self.received) - kept_from);
        after_gap
    }

    /// Whether `block` carries on from the last one; if so, keeps the stream's time in step with it.
    fn follow(&mut self, block: Block<'_>, waveform: &Waveform) -> bool {
        let Some((previous, length)) = self.previous else { return false };
        let lasted = waveform.duration(length);
        let early_or_late = block.time - previous - lasted;
        let whole_seconds =
            block.time.0 % SECOND == 0 && previous.0 % SECOND == 0 && lasted % SECOND != 0;
        let follows = match block.stamped {
            true if whole_seconds => early_or_late.abs() < SECOND,
            true => early_or_late.abs() <= (lasted / 2).max(1500),
            false => early_or_late <= (lasted / 2).max(SECOND),
        };
        // A sensor's crystal drifts against the clock. A step of under one window is never felt.
        let ahead = if block.stamped { 0 } else { block.samples.len() };
        let drift = block.time - (self.origin + waveform.duration(self.received + ahead));
        let most = waveform.duration(waveform.spectrum.step.min(block.samples.len())) / 100;
        self.origin = self.origin + drift.clamp(-most, most);
        follows
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const RATE: f64 = 25_600.0;

    /// The rows from a stream cut into blocks of `size`, and how many gaps it reported.
    fn cut(size: usize, deliver: impl Fn(usize) -> usize) -> (Vec<(Time, Vec<f64>)>, usize) {
        let spectrum = SpectrumSettings { window: 1000, step: 100, bands: 128 };
        let waveform =
            Waveform { source: "x".into(), sample_rate: RATE, continuous: true, spectrum };
        let mut analyser = Analyser::new(waveform.clone()).unwrap();
        let mut random = fastrand::Rng::with_seed(4);
        let signal: Vec<f32> = (0..6000).map(|_| random.f32()).collect();
        let (mut stream, mut rows, mut gaps) = (Stream::default(), Vec::new(), 0);
        for (index, samples) in signal.chunks(size).enumerate() {
            let block = Block {
                samples,
                time: Time(SECOND + waveform.duration(index * size)),
                stamped: true,
            };
            for _ in 0..deliver(index) {
                let mut keep = |time, row: &[f64]| rows.push((time, row.to_vec()));
                gaps += usize::from(stream.push(block, &mut analyser, &mut keep));
            }
        }
        (rows, gaps)
    }

    #[test]
    fn the_windows_are_the_same_whatever_the_block_size() {
        let (whole, _) = cut(6000, |_| 1);
        assert_eq!(whole.len(), 51);
        for size in [1, 7, 100, 999, 1024, 2560] {
            assert_eq!(cut(size, |_| 1), (whole.clone(), 0), "blocks of {size}");
        }
    }

    #[test]
    fn a_lost_block_is_a_gap_and_a_repeated_one_is_nothing() {
        let (rows, gaps) = cut(500, |index| usize::from(index != 5));
        assert_eq!((rows.len(), gaps), (16 + 21, 1));
        assert_eq!(cut(500, |_| 2), cut(500, |_| 1));
    }
}
