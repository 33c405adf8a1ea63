//! From blocks of waveform to rows of features: one for a snapshot or a curve, and one for each
//! window or stroke of a stream.

use std::collections::VecDeque;

use super::{
    clock::fingerprint,
    features::{Analyser, Cycle, Waveform, spectrum::SpectrumSettings},
    strokes::{Finder, LONGEST_STROKE},
};
use crate::time::{Micros, SECOND, Time};

/// The seconds by which a waveform may be ahead of the one that marks its strokes, or behind it.
const AHEAD: f64 = 2.0;
/// The parts in a million by which a sensor's crystal may be off.
const DRIFT: i64 = 200;

/// What a device's waveforms need to know of how it moves.
pub struct Motion {
    pub rpm: f64,
    pub is_paused: bool,
    /// The times at which each degree of a stroke begins, and its rate.
    strokes: VecDeque<(Vec<Time>, f64)>,
    stroke_seconds: f64,
}

impl Default for Motion {
    fn default() -> Self {
        Self { rpm: f64::NAN, is_paused: false, strokes: VecDeque::new(), stroke_seconds: 0.0 }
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
#[derive(Default)]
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
    finder: Option<Box<Finder>>,
    /// The end of the last stroke that it has given.
    last_stroke: Option<Time>,
}

impl Stream {
    /// Passes each new row of features to `emit`. Returns whether a gap comes before them.
    pub fn push(
        &mut self,
        block: Block<'_>,
        (analyser, motion): (&mut Analyser, &mut Motion),
        emit: &mut impl FnMut(Time, &[f64]),
    ) -> bool {
        if !analyser.waveform.continuous {
            emit(block.time, analyser.analyse(block.samples, motion.rpm));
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
            (self.finder, self.last_stroke) = (None, None);
        }
        self.previous = Some((block.time, block.samples.len()));
        self.samples.extend_from_slice(block.samples);
        self.received += block.samples.len();

        if let Some(cycle) = &analyser.waveform.cycle {
            self.mark_strokes(cycle, block.samples, analyser.waveform.sample_rate, motion);
            self.give_strokes(block.samples.len(), analyser, motion, emit);
            return after_gap;
        }
        let SpectrumSettings { window, step, .. } = analyser.waveform.spectrum;
        let kept_from = self.received - self.samples.len();
        while self.window_start + window <= self.received {
            let time = self.origin + analyser.waveform.duration(self.window_start + window);
            emit(
                time,
                analyser
                    .analyse(&self.samples[self.window_start - kept_from..][..window], motion.rpm),
            );
            self.window_start += step;
        }
        self.samples.drain(..self.window_start.min(self.received) - kept_from);
        after_gap
    }

    fn mark_strokes(
        &mut self,
        cycle: &Cycle,
        samples: &[f32],
        sample_rate: f64,
        motion: &mut Motion,
    ) {
        if !cycle.marks_strokes() {
            return;
        }
        // Those from before a restart are of another time.
        motion.strokes.retain(|_| self.finder.is_some());
        let finder = self.finder.get_or_insert_default();
        for stroke in finder.scan(cycle, (samples, self.received - samples.len()), sample_rate) {
            let time = |edge: &f64| self.origin + (edge / sample_rate * 1e6).round() as Micros;
            motion.strokes.push_back((
                stroke.edges.iter().map(time).collect(),
                60.0 * sample_rate / stroke.length,
            ));
        }
        motion.stroke_seconds = (finder.length() / sample_rate).min(LONGEST_STROKE);
        motion.is_paused = finder.is_paused(cycle, self.received, sample_rate);
    }

    fn give_strokes(
        &mut self,
        block: usize,
        analyser: &mut Analyser,
        motion: &mut Motion,
        emit: &mut impl FnMut(Time, &[f64]),
    ) {
        let (sample_rate, kept_from) =
            (analyser.waveform.sample_rate, self.received - self.samples.len());
        let place = |time: Time| {
            ((time - self.origin) as f64 * sample_rate / 1e6).round() as i64 - kept_from as i64
        };
        for (times, rate) in &motion.strokes {
            let (end, kept) = (times[times.len() - 1], self.samples.len() as i64);
            if Some(end) > self.last_stroke && (1..=kept).contains(&place(end)) {
                let edges: Vec<usize> =
                    times.iter().map(|it| place(*it).clamp(0, kept) as usize).collect();
                emit(end, analyser.analyse_stroke(&self.samples, &edges, *rate));
                self.last_stroke = Some(end);
            }
        }
        let waited = self.origin
            + analyser.waveform.duration(self.received.saturating_sub(2 * block))
            + -(AHEAD as i64 * SECOND);
        let is_old = |(times, _): &(Vec<Time>, f64)| times[times.len() - 1] < waited;
        let old = motion.strokes.iter().take_while(|it| is_old(it)).count();
        motion.strokes.drain(..old);
        let needed = match &analyser.waveform.cycle {
            Some(Cycle::Impacts) => 1.5 * motion.stroke_seconds * sample_rate,
            Some(Cycle::Follows(_)) => {
                (1.5 * motion.stroke_seconds + AHEAD) * sample_rate + block as f64
            }
            _ => 0.0,
        } as usize;
        // Seldom, as it moves all that stays.
        if self.samples.len() > needed + needed / 4 {
            self.samples.drain(..self.samples.len() - needed);
        }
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
        let most = match waveform.cycle {
            Some(_) => lasted * DRIFT / 1_000_000,
            None => waveform.duration(waveform.spectrum.step.min(block.samples.len())) / 100,
        };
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
        let (velocity, rotor, cycle) = Default::default();
        let waveform = Waveform {
            source: "x".into(),
            sample_rate: RATE,
            continuous: true,
            spectrum,
            velocity,
            rotor,
            cycle,
        };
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
                gaps += usize::from(stream.push(
                    block,
                    (&mut analyser, &mut Motion::default()),
                    &mut keep,
                ));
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
