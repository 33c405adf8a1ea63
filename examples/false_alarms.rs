//! Counts false alarms a month on simulated healthy machines, under default settings.
//!
//! `cargo run --release --example false_alarms [MACHINES] [KIND...]`

#[path = "../tests/method/healthy.rs"]
mod healthy;

use std::error::Error;
use std::sync::Arc;

use healthy::{KINDS, Kind};
use offkilter::detect::{Detector, Scratch, Settings, Tracker};
use offkilter::fit::{FitOptions, TrainingData, fit};
use offkilter::rows::channel::{Channel, ChannelKind};

const DEFAULT_MACHINES: u64 = 8;
/// At one sample a second.
const MONTH: usize = 30 * 86_400;
const WIDTHS: [usize; 2] = [6, 32];
const TRAINING_ROWS: [usize; 2] = [20_000, 3000];

type Outcome<T> = Result<T, Box<dyn Error + Send + Sync>>;

fn main() -> Outcome<()> {
    let mut wanted: Vec<String> = std::env::args().skip(1).collect();
    let count = wanted.first().and_then(|word| word.parse().ok());
    let machines = count.inspect(|_| _ = wanted.remove(0)).unwrap_or(DEFAULT_MACHINES);
    let kinds = KINDS.iter().filter(|it| wanted.is_empty() || wanted.iter().any(|w| w == it.name));
    println!("One a month is asked for. Each figure is the mean of {machines} machines.\n");
    println!("| Machine | 20,000 training rows, 6 / 32 channels | 3,000 rows |\n|---|---|---|");
    for &kind in kinds {
        let [narrow, wide] = WIDTHS.map(|width| mean_of_machines(kind, width, machines));
        let (narrow, wide) = (narrow?, wide?);
        let cells = [0, 1].map(|it| format!("{:.1} / {:.1}", narrow[it], wide[it]));
        println!("| {} | {} |", kind.name, cells.join(" | "));
    }
    Ok(())
}

/// For each length of training.
fn mean_of_machines(kind: Kind, width: usize, machines: u64) -> Outcome<[f64; 2]> {
    std::thread::scope(|scope| {
        let watch = |seed| scope.spawn(move || watch_for_a_month(kind, seed, width));
        let mut means = [0.0; 2];
        for machine in (1..=machines).map(watch).collect::<Vec<_>>() {
            let counts = machine.join().map_err(|_| "a machine's thread panicked")??;
            for (mean, count) in means.iter_mut().zip(counts) {
                *mean += f64::from(count) / machines as f64;
            }
        }
        Ok(means)
    })
}

fn watch_for_a_month(kind: Kind, seed: u64, width: usize) -> Outcome<[u32; 2]> {
    let channel = |it| Channel { name: format!("c{it}"), kind: ChannelKind::Process };
    let channels: Vec<Channel> = (0..width).map(channel).collect();
    let mut machine = kind.machine(seed, width);
    let mut history = vec![0.0; TRAINING_ROWS[0] * width];
    history.chunks_mut(width).for_each(&mut machine);

    let mut devices = Vec::new();
    for rows in TRAINING_ROWS {
        let values = &history[history.len() - rows * width..];
        let data = TrainingData {
            channels: &channels,
            values: values.into(),
            starts: &[],
            period_seconds: 1.0,
        };
        let model = Arc::new(fit(data, &FitOptions::default())?);
        let detector = Detector::new(model, &Settings::default())?;
        devices.push((Tracker::new(&detector), detector));
    }

    let (mut counts, mut scratch, mut sample) = ([0; 2], Scratch::default(), vec![0.0; width]);
    for _ in 0..MONTH {
        machine(&mut sample);
        for ((tracker, detector), count) in devices.iter_mut().zip(&mut counts) {
            let was_clear = tracker.severity().is_none();
            tracker.step(detector, &mut scratch, &sample);
            *count += u32::from(was_clear && tracker.severity().is_some());
        }
    }
    Ok(counts)
}
