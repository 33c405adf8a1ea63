//! `train`, `replay` and the reports, from small files to large.

use std::{process::Stdio, time::Instant};

use crate::{data, live::peak_megabytes, rig::Folder};

/// Seconds, and peak memory in MB as last seen.
fn measure(folder: &Folder, words: &str) -> String {
    let (began, mut peak) = (Instant::now(), 0.0);
    let mut child = folder.command(words).stdout(Stdio::null()).spawn().unwrap();
    loop {
        if let Some(status) = child.try_wait().unwrap() {
            assert!(status.success(), "{words}");
            return format!("{:6.2} s {peak:5.0} MB", began.elapsed().as_secs_f64());
        }
        peak = peak_megabytes(child.id()).unwrap_or(peak);
        std::thread::sleep(std::time::Duration::from_millis(2));
    }
}

pub fn run() {
    println!(
        "  rows × channels    CSV MB  train             replay            with --scores     with --report     inspect --report"
    );
    for (rows, width) in
        [(1000, 8), (100_000, 8), (1_000_000, 8), (100_000, 100), (1_000_000, 100), (100_000, 1000)]
    {
        let folder = Folder::new();
        data::write_history(&folder, rows, width);
        let replay = "replay history.csv --model model.json";
        let jobs = [
            "train history.csv --output model.json",
            replay,
            &format!("{replay} --scores scores.csv"),
            &format!("{replay} --report backtest.html"),
            "inspect model.json --report model.html",
        ];
        let figures = jobs.map(|words| measure(&folder, words)).join(" ");
        let size = |name: &str| folder.path(name).metadata().unwrap().len() as f64 / 1e6;
        println!(
            "  {rows:9} × {width:4} {:8.1} {figures}   page {:.1} MB",
            size("history.csv"),
            size("backtest.html")
        );
    }
}
