//! The engine with a real configuration, and a clock that the test turns.

use std::collections::BTreeMap;

use offkilter::{
    alarm::{AlarmTable, Change, Event, Kind, Record},
    config,
    decode::Message,
    engine::{Engine, Loss, Output, Plan, Remembered, Sample},
    rows::frame::Frame,
    time::{Now, SECOND, Time},
};

use super::{Folder, Machine, START};

#[derive(Default)]
pub struct Heard {
    pub records: Vec<Record>,
    /// The T² of each scored sample.
    pub scores: Vec<f64>,
    /// Each row's time, and the bits of its values.
    pub rows: Vec<(Time, Vec<u64>)>,
    pub rebirths: Vec<String>,
    /// The devices as the store would have them.
    pub stored: BTreeMap<String, Remembered>,
}

impl Output for Heard {
    fn event(&mut self, record: &Record) {
        self.records.push(record.clone());
    }

    fn sample(&mut self, sample: &Sample<'_>) {
        self.scores.extend(sample.scored.as_ref().map(|scored| scored.score.t2));
    }

    fn row(&mut self, _: &str, row: Frame<'_>, _: &str) {
        self.rows.push((row.time, row.values.iter().map(|value| value.to_bits()).collect()));
    }

    fn appeared(&mut self, device: &str, remembered: Remembered) {
        self.stored.insert(device.into(), remembered);
    }

    fn forgotten(&mut self, device: &str) {
        self.stored.remove(device);
    }

    fn doubts_node(&mut self, node: &str) {
        self.rebirths.push(node.into());
    }

    fn needs_birth(&mut self, node: &str) {
        self.rebirths.push(node.into());
    }
}

pub struct Bench {
    pub folder: Folder,
    pub engine: Engine,
    pub heard: Heard,
    pub now: Now,
}

pub const PUMPS: &str = "topic = 'plant/{device}/sensors'\nmodel = 'pump.json'\n";

fn plan(folder: &Folder, monitor: &str) -> Plan {
    folder.write(
        "offkilter.toml",
        format!("instance = 'gw'\n[mqtt]\nurl = 'mqtt://127.0.0.1'\n[[monitor]]\n{monitor}"),
    );
    config::load(&folder.path("offkilter.toml")).unwrap_or_else(|error| panic!("{error}")).plan
}

impl Bench {
    pub fn pumps(extra: &str) -> Self {
        Self::new(Folder::with_model(), &format!("{PUMPS}{extra}"))
    }

    pub fn new(folder: Folder, monitor: &str) -> Self {
        let (mut heard, now) = (Heard::default(), Now::at(Time(START * SECOND)));
        let engine = Engine::new(
            plan(&folder, monitor),
            AlarmTable::new("a".into(), Vec::new()),
            Vec::new(),
            now,
            &mut heard,
        );
        Self { folder, engine, heard, now }
    }

    pub fn reload(&mut self, monitor: &str) {
        self.engine.reconfigure(plan(&self.folder, monitor), self.now, &mut self.heard);
    }

    pub fn save(&mut self) {
        self.heard.stored.extend(self.engine.remember(i64::MIN));
    }

    /// Starts anew after a clean stop.
    pub fn restart(&mut self, monitor: &str) {
        self.save();
        self.crash(monitor);
    }

    /// Starts anew from what was last stored.
    pub fn crash(&mut self, monitor: &str) {
        let latest: BTreeMap<_, _> = (self.heard.records.iter())
            .map(|it| ((&it.event.device, it.event.alarm), serde_json::to_string(it).unwrap()))
            .collect();
        let records = latest.values().map(|it| serde_json::from_str::<Record>(it).unwrap());
        let records = records.filter(|record| record.event.change != Change::Forgotten).collect();
        let alarm_table = AlarmTable::new(format!("run{}", self.heard.records.len()), records);
        let remembered = self.heard.stored.clone().into_iter().collect();
        self.engine = Engine::new(
            plan(&self.folder, monitor),
            alarm_table,
            remembered,
            self.now,
            &mut self.heard,
        );
    }

    pub fn deliver(&mut self, topic: &str, payload: impl AsRef<[u8]>, retained: bool) {
        self.engine.handle(
            Message { topic, payload: payload.as_ref(), retained },
            self.now,
            &mut self.heard,
        );
    }

    pub fn send(&mut self, topic: &str, payload: impl ToString) {
        self.deliver(topic, payload.to_string(), false);
    }

    pub fn wait(&mut self, seconds: i64) {
        let (end, offset) = (self.now.steady + seconds * SECOND, self.now.wall.0 - self.now.steady);
        let at = |steady| Now { wall: Time(steady + offset), steady };
        while self.engine.next_deadline() <= end {
            self.now = at(self.engine.next_deadline().max(self.now.steady));
            self.engine.tick(self.now, &mut self.heard);
        }
        self.now = at(end);
        self.engine.expire_shelves(self.now, &mut self.heard);
    }

    /// A sample a second from `machine`, each changed by `edit`.
    pub fn run(
        &mut self,
        device: &str,
        machine: &mut Machine,
        seconds: usize,
        fault: f64,
        edit: impl Fn(&mut serde_json::Value),
    ) {
        for _ in 0..seconds {
            self.wait(1);
            machine.second = self.now.wall.0 / SECOND - 1;
            let mut sample = machine.sample(fault);
            edit(&mut sample);
            self.send(&format!("plant/{device}/sensors"), sample);
        }
    }

    pub fn events(&self, kind: Kind) -> Vec<&Event> {
        self.heard
            .records
            .iter()
            .map(|record| &record.event)
            .filter(|event| event.alarm == kind)
            .collect()
    }

    pub fn active(&self, device: &str, kind: Kind) -> Option<&Event> {
        self.engine.alarm_table().active(device, kind)
    }

    pub fn lost(&self, loss: Loss) -> u64 {
        self.engine.counts().losses[loss as usize]
    }
}
