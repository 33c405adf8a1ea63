//! Keeps apart the fields that have one name in several of a device's measurements.

use std::hash::BuildHasher;

use foldhash::HashMap;

use super::batch::Batch;

/// Beyond so many fields it starts afresh.
const FIELDS: usize = 1 << 20;

#[derive(Debug, Default)]
pub struct Namesakes {
    /// By device and field: its measurement, or `None` once it has come in a second one.
    measurements: HashMap<u64, Option<u64>>,
    fields: Vec<(usize, u64, super::Span)>,
}

impl Namesakes {
    /// Puts the measurement's name before each such field's, from the first message that shows it.
    pub fn part(&mut self, batch: &mut Batch) -> Result<(), String> {
        if self.measurements.len() > FIELDS {
            self.measurements.clear();
        }
        self.fields.clear();
        for (readings, measurement) in &batch.measurements {
            let own = Some(self.measurements.hasher().hash_one(batch.bytes(*measurement)));
            for (index, reading) in readings.clone().zip(&batch.readings[readings.clone()]) {
                let names =
                    [batch.device, reading.device, reading.channel].map(|name| batch.bytes(name));
                let field = self.measurements.hasher().hash_one(names);
                self.measurements
                    .entry(field)
                    .and_modify(|known| *known = known.filter(|_| *known == own))
                    .or_insert(own);
                self.fields.push((index, field, *measurement));
            }
        }
        for &(index, _, measurement) in
            self.fields.iter().filter(|it| self.measurements[&it.1].is_none())
        {
            batch.readings[index].channel =
                batch.join(measurement, ".", batch.readings[index].channel)?;
        }
        Ok(())
    }
}
