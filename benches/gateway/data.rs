//! Simulated machines of any width, and models for them.

use std::{
    fs::File,
    io::{BufWriter, Write},
};

use offkilter::simulate::Noise;

use crate::rig::{Folder, START, vibration};

pub fn channel(index: usize) -> String {
    format!("tag_{index:04}")
}

/// Channels that follow three causes.
pub fn row(noise: &mut Noise, width: usize) -> Vec<f64> {
    let causes = [noise.normal(), noise.normal(), noise.normal()];
    let mixed = |index: usize| {
        (0..3).map(|cause| causes[cause] * ((index * 7 + cause * 3) as f64).sin()).sum::<f64>()
    };
    (0..width).map(|index| ((50.0 + mixed(index) + noise.normal()) * 1e4).round() / 1e4).collect()
}

pub fn write_history(folder: &Folder, rows: usize, width: usize) {
    let (mut file, mut noise) =
        (BufWriter::new(File::create(folder.path("history.csv")).unwrap()), Noise::new(1));
    writeln!(file, "time,{}", (0..width).map(channel).collect::<Vec<_>>().join(",")).unwrap();
    for second in 0..rows as i64 {
        write!(file, "{}", offkilter::time::Time((START + second) * 1_000_000)).unwrap();
        row(&mut noise, width).iter().for_each(|value| write!(file, ",{value}").unwrap());
        writeln!(file).unwrap();
    }
}

/// With `model.json` for that many channels.
pub fn trained(width: usize) -> Folder {
    let folder = Folder::new();
    write_history(&folder, 20_000, width);
    folder.ok("train history.csv --output model.json");
    folder
}

/// With `model.json` for a stream at the stamping-press setting, or for snapshots.
pub fn trained_on_waves(continuous: bool) -> Folder {
    let folder = Folder::new();
    if continuous {
        vibration::write_wav(
            &folder,
            "waves/all.wav",
            vibration::RATE,
            &vibration::samples(&mut Noise::new(1), 0..1_000_000, 0.0),
        );
    } else {
        vibration::write_snapshots(&folder, "waves", 1, 1400, 1400);
    }
    folder.ok(&format!(
        "train waves --output model.json {}",
        if continuous { "--window 1000 --step 100" } else { "" }
    ));
    folder
}

pub fn join(parts: impl Iterator<Item = String>) -> String {
    parts.collect::<Vec<_>>().join(",")
}

pub fn members(values: &[f64]) -> String {
    join(values.iter().enumerate().map(|(index, value)| format!("\"{}\":{value}", channel(index))))
}
