//! An operator who accepts each call that has stood for long enough.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
};

use crate::{
    accept::Accepted,
    alarm::{Cause, Event, Kind, Signature},
    engine::{Engine, Kept, ModelChange, Output, OwnModel},
    names::stable_hash,
    rows::kept::{KeptRow, Tier},
    time::{Length, Micros, Now, Time},
};

/// More than `accept` uses of any but the widest models.
const KEPT_ROWS: usize = 8192;
/// With too few rows so far, the next try comes after this part of the wait.
const RETRY_PART: i64 = 8;

#[derive(Default)]
pub struct Operator {
    wait: Micros,
    rows: BTreeMap<u64, VecDeque<KeptRow>>,
    /// When each standing alarm is to be accepted.
    due: BTreeMap<(String, Kind), Time>,
    versions: BTreeMap<String, u32>,
}

impl Operator {
    pub fn new(wait: Length) -> Self {
        Self { wait: wait.0, ..Self::default() }
    }

    pub fn keep(&mut self, kept: Kept<'_>) {
        if kept.tier == Tier::Recent {
            let rows = self.rows.entry(kept.device).or_default();
            rows.drain(..rows.len().saturating_sub(KEPT_ROWS));
            rows.push_back(KeptRow::new(kept.format, kept.row, kept.mode_text));
        }
    }

    pub fn see(&mut self, event: &Event) {
        let key = (event.device.clone(), event.alarm);
        if event.active && event.cause.is_none_or(Cause::is_acceptable) {
            self.due.entry(key).or_insert(event.time + self.wait);
        } else {
            self.due.remove(&key);
        }
    }

    /// The changes of model that are due.
    pub fn act(
        &mut self,
        engine: &mut Engine,
        now: Now,
        out: &mut dyn Output,
    ) -> Vec<(String, ModelChange)> {
        let mut changes: Vec<(String, ModelChange)> = Vec::new();
        for ((device, _), due) in self.due.iter_mut().filter(|(_, due)| **due <= now.wall) {
            *due = now.wall + self.wait / RETRY_PART;
            let upkeep = engine.upkeep(now, out);
            let (Ok(case), Ok(file)) = (upkeep.case(device, None), upkeep.file(device)) else {
                continue;
            };
            let Some(rows) = self.rows.get(&stable_hash(device.as_bytes())) else { continue };
            let latest = rows.range(rows.len().saturating_sub(case.most_rows())..);
            let is_first = changes.last().is_none_or(|(last, _)| last != device);
            let Some(Ok(Accepted { trained, summary })) = is_first.then(|| case.accept(latest))
            else {
                continue;
            };
            let version = self.versions.entry(device.clone()).or_default();
            *version += 1;
            let model =
                OwnModel { trained: Arc::new(trained), fingerprint: (*version).into(), file };
            let change = ModelChange {
                model: Some(model),
                version: *version,
                message: summary,
                signature: Signature { by: Some("replay".into()), reason: None },
                accepts: case.occurrence,
            };
            changes.push((device.clone(), change));
        }
        changes
    }
}
