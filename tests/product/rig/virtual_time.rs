//! The engine with a real configuration, and a clock that the test turns.

use offkilter::{
    alarm::{Book, Event, Kind, Record},
    config,
    decode::Message,
    engine::{Engine, Loss, Output, Plan, Sample},
    time::{Now, SECOND, Time},
};

use super::{Folder, Machine, START};

#[derive(Default)]
pub struct Heard {
    pub records: Vec<Record>,
    /// The T² of each scored sample.
    pub scores: Vec<f64>,
    pub rebirths: Vec<String>,
}

impl Output for Heard {
    fn event(&mut self, record: &Record) {
        self.records.push(record.clone());
    }

    fn sample(&mut self, sample: &Sample<'_>) {
        self.scores.extend(sample.scored.as_ref().map(|scored| scored.score.t2));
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

pub fn plan(folder: &Folder, monitor: &str) -> Plan {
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
            Book::new("a".into(), Vec::new()),
            Vec::new(),
            now,
            &mut heard,
        );
        Self { folder, engine, heard, now }
    }

    pub fn reload(&mut self, monitor: &str) {
        self.engine.reconfigure(plan(&self.folder, monitor), self.now, &mut self.heard);
    }

    /// Starts anew from what the daemon would have stored.
    pub fn restart(&mut self, monitor: &str) {
        let book = Book::new("b".into(), self.heard.records.clone());
        let remembered = self.engine.remember(i64::MIN).collect();
        self.engine =
            Engine::new(plan(&self.folder, monitor), book, remembered, self.now, &mut self.heard);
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
        let end = self.now.steady + seconds * SECOND;
        while self.engine.next_deadline() <= end {
            self.now = Now::at(Time(self.engine.next_deadline().max(self.now.steady)));
            self.engine.tick(self.now, &mut self.heard);
        }
        self.now = Now::at(Time(end));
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
        self.engine.book().active(device, kind)
    }

    pub fn lost(&self, loss: Loss) -> u64 {
        self.engine.counts().losses[loss as usize]
    }
}
