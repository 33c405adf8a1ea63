//! The `--scores` file.

use std::{
    fs::File,
    io::{self, Write},
    path::Path,
};

use crate::{
    detect::Severity,
    engine::{Sample, health},
    names::spreadsheet_text,
};

const HEADER: &str = "time,device,t2,t2_limit,spe,spe_limit,warning,alarm,health,pc1,pc1_ma,pc1_std,pc2,pc2_ma,pc2_std,pc3,pc3_ma,pc3_std";

pub struct Scores {
    file: csv::Writer<File>,
    time: Vec<u8>,
}

impl Scores {
    pub fn create(path: &Path) -> io::Result<Self> {
        let mut file = csv::WriterBuilder::new().buffer_capacity(1 << 16).from_path(path)?;
        file.write_record(HEADER.split(','))?;
        Ok(Self { file, time: Vec::new() })
    }

    pub fn write(&mut self, sample: &Sample<'_>) -> io::Result<()> {
        self.time.clear();
        write!(self.time, "{}", sample.time)?;
        self.file.write_field(&self.time)?;
        self.file.write_field(spreadsheet_text(sample.device).as_bytes())?;
        let statistics = sample.scored.as_ref().map_or([f64::NAN; 4], |scored| {
            [
                scored.score.t2,
                scored.mode.detector.t2_limit(),
                scored.score.spe,
                scored.mode.detector.spe_limit(),
            ]
        });
        statistics.into_iter().try_for_each(|value| self.number(value))?;
        for severity in [Severity::Warning, Severity::Alarm] {
            self.file.write_field(if sample.severity == Some(severity) { "1" } else { "0" })?;
        }
        self.number(
            sample
                .scored
                .as_ref()
                .map_or(f64::NAN, |scored| (health(scored.score.ratio) * 10.0).round() / 10.0),
        )?;
        let mut traces = sample.scored.iter().flat_map(|scored| scored.tracker.components());
        for _ in 0..3 {
            let parts = traces
                .next()
                .map_or([f64::NAN; 3], |trace| [trace.score, trace.mean, trace.deviation]);
            parts.into_iter().try_for_each(|value| self.number(value))?;
        }
        Ok(self.file.write_record(None::<&[u8]>)?)
    }

    fn number(&mut self, value: f64) -> csv::Result<()> {
        let mut digits = ryu::Buffer::new();
        self.file.write_field(if value.is_nan() { "" } else { digits.format(value as f32) })
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.file.flush()
    }
}
