//! A first look at each channel, to decide how it is treated.

use super::profile::{Profile, Treatment};
use super::{ChannelKind, ChannelNote, TrainingData, parallel};

const BLOCKS: usize = 5;
const STEADY_REPEATS: f64 = 0.9;
const WANDERING_VARIANCE: f64 = 0.3;

#[derive(Default)]
pub(super) struct Survey {
    /// The training channels that the model keeps, each with its profile.
    pub kept: Vec<(usize, Profile)>,
    pub set_aside: Vec<ChannelNote>,
    pub treated: Vec<ChannelNote>,
}

#[derive(Clone, Default)]
struct Tally {
    count: f64,
    origin: f64,
    sum: f64,
    squares: f64,
    last: f64,
    repeats: f64,
    run: u32,
    longest_run: u32,
}

impl Tally {
    fn add(&mut self, value: f64) {
        if !value.is_finite() {
            return;
        }
        if self.count == 0.0 {
            self.origin = value;
        }
        self.count += 1.0;
        self.sum += value - self.origin;
        self.squares += (value - self.origin).powi(2);
        self.run = if value == self.last { self.run + 1 } else { 0 };
        self.repeats += f64::from(self.run > 0);
        self.longest_run = self.longest_run.max(self.run);
        self.last = value;
    }

    fn mean(&self) -> f64 {
        self.origin + self.sum / self.count.max(1.0)
    }
}

pub(super) fn survey(data: &TrainingData, textbook: bool) -> Survey {
    let rows = data.rows();
    let blocks = parallel::map(0..BLOCKS, |block| {
        let mut tallies = vec![Tally::default(); data.channels.len()];
        for row in block * rows / BLOCKS..(block + 1) * rows / BLOCKS {
            tallies.iter_mut().zip(data.row(row)).for_each(|(tally, &value)| tally.add(value));
        }
        tallies
    });
    let mut survey = Survey::default();
    for (index, channel) in data.channels.iter().enumerate() {
        let note = |why: &str| ChannelNote { channel: channel.name.clone(), why: why.into() };
        let tallies = || blocks.iter().map(|block| &block[index]).filter(|tally| tally.count > 0.0);
        let total = |part: &dyn Fn(&Tally) -> f64| tallies().map(part).sum::<f64>();
        let count = total(&|tally| tally.count);
        let origin = tallies().next().map_or(0.0, Tally::mean);
        let mean = origin + total(&|tally| tally.count * (tally.mean() - origin)) / count;
        let between = total(&|tally| tally.count * (tally.mean() - mean).powi(2));
        let within = total(&|tally| tally.squares - tally.sum * tally.sum / tally.count);
        let deviation = ((between + within) / (count - 1.0)).sqrt();
        if count < rows as f64 / 2.0 || !deviation.is_finite() {
            survey.set_aside.push(note("most of its values are missing"));
            continue;
        }
        let repeats = total(&|tally| tally.repeats) / count;
        let treatment = if deviation == 0.0 || (!textbook && repeats >= STEADY_REPEATS) {
            survey.treated.push(note("it hardly ever changes"));
            Treatment::Steady
        } else if !textbook
            && channel.kind == ChannelKind::Process
            && between > WANDERING_VARIANCE * (between + within)
        {
            survey.treated.push(note("it wanders, so its changes are watched"));
            Treatment::Change
        } else {
            Treatment::Level
        };
        let longest = tallies().map(|tally| tally.longest_run).max().unwrap_or(0);
        let frozen_after = (treatment != Treatment::Steady).then_some(10 * longest + 20);
        survey.kept.push((index, Profile { treatment, mean, deviation, frozen_after }));
    }
    survey
}
