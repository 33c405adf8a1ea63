//! The process in which the daemon has a device trained on what it has learned.

use std::io;

use anyhow::Result;

use crate::{
    archive::Reader,
    daemon::Lesson,
    limits,
    rows::kept::{KeptRow, Tier},
    train::train,
    trained::Trained,
};

pub fn run() -> Result<()> {
    // Where the system allows it, this is the first to wait for the processor and the first to go
    // when memory runs out.
    let _ = rustix::process::setpriority_process(None, 19);
    let _ = std::fs::write("/proc/self/oom_score_adj", "1000");
    let lesson: Lesson = serde_json::from_reader(io::stdin())?;
    Ok(serde_json::to_writer(io::BufWriter::new(io::stdout()), &learn(&lesson))?)
}

fn learn(Lesson { state_dir, device, since, options }: &Lesson) -> Result<Trained, String> {
    let reader = Reader::new(state_dir, device);
    let newest = reader.rows(Tier::Learning).map_err(|error| error.to_string())?.rev();
    let mut values = 0;
    let has_room = |row: &KeptRow| {
        values += row.values.len();
        values <= limits::LEARNED_VALUES
    };
    let wanted = newest.take_while(|row| row.time >= *since).take(limits::LEARNED_ROWS);
    let rows: Vec<KeptRow> = wanted.take_while(has_room).collect();
    let format =
        rows.first().ok_or("the archive has none of its rows; is the disk full?")?.format.clone();
    let series = format.series(device, rows.iter().rev());
    drop(rows);
    train(vec![series], format.timing, &options.recipe()).map_err(|why| why.replace("--", ""))
}
