//! The three rules, over seeded runs of samples, gaps, stops, modes, clock jumps, reloads and crashes.

use std::sync::{Arc, LazyLock};

use offkilter::{
    alarm::{Change, Kind},
    engine::{Profile, Tuning},
    history::{self, Options, model_file},
    time::{SECOND, Time},
};
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::json;

use crate::{
    commands::shift_csv,
    episodes::plus,
    replays::recording,
    rig::{
        FAULT, Folder, Machine,
        virtual_time::{Bench, PUMPS},
    },
};

/// Seconds. With a settling time of 10 s it may let 52 rows pass, which sparse ones take this long for.
const A_WHILE: i64 = 360;

static MODEL: LazyLock<String> = LazyLock::new(|| {
    let folder = Folder::new();
    folder.write("shift.csv", shift_csv());
    folder.ok("train shift.csv --output pump.json --run-when rpm>100 --settle 10s --mode recipe");
    folder.read("pump.json")
});

#[derive(Clone, Copy, Debug, PartialEq)]
enum Feed {
    Running(&'static str),
    Stopped,
    Nothing,
    Junk,
    LosingTheFaultySensor,
    LosingMost,
    FlickeringSpeed,
    FlickeringMode,
    Sparse,
    StuckClock,
    /// Healthy samples of hours ago, all at once.
    Backlog,
}

#[derive(Clone, Copy, Debug)]
enum Step {
    Feed(Feed, i64),
    SetFault(bool),
    SetDeviceClock(i64),
    SetGatewayClock(i64),
    Reload,
    Save,
    Crash,
}

fn feeds() -> impl Strategy<Value = Step> {
    use Feed::*;
    let odd = [Stopped, Nothing, Junk, LosingTheFaultySensor, LosingMost, FlickeringSpeed];
    let more = [FlickeringMode, Sparse, StuckClock, Backlog, Running("B"), Running("C")];
    let feed = prop::sample::select([odd, more, [Running("A"); 6]].concat());
    prop_oneof![
        8 => (feed, 1..500_i64).prop_map(|(feed, seconds)| Step::Feed(feed, seconds)),
        2 => any::<bool>().prop_map(Step::SetFault),
        1 => (-5000..5000_i64).prop_map(Step::SetDeviceClock),
    ]
}

fn steps() -> impl Strategy<Value = Step> {
    prop_oneof![
        10 => feeds(),
        1 => (-5000..5000_i64).prop_map(Step::SetGatewayClock),
        3 => prop::sample::select(vec![Step::Reload, Step::Save, Step::Crash]),
    ]
}

struct Plant {
    bench: Bench,
    pump: Machine,
    /// It shows only in mode A.
    is_faulty: bool,
    messages: Vec<(Time, String, String, bool)>,
}

impl Plant {
    fn new() -> Self {
        let folder = Folder::new();
        folder.write("pump.json", &*MODEL);
        let bench = Bench::new(folder, PUMPS);
        let mut plant =
            Self { bench, pump: Machine::new(2), is_faulty: false, messages: Vec::new() };
        (0..20).for_each(|_| plant.second(Feed::Running("A")));
        plant
    }

    fn send(&mut self, feed: Feed, is_faulty: bool) {
        let second = self.bench.now.steady / SECOND;
        let recipe = match feed {
            Feed::Running(recipe) => recipe,
            Feed::FlickeringMode => ["A", "B"][(second / 7 % 2) as usize],
            _ => "A",
        };
        let mut sample = self.pump.sample(if is_faulty && recipe == "A" { FAULT } else { 0.0 });
        let is_stopped =
            feed == Feed::Stopped || (feed == Feed::FlickeringSpeed && second % 9 == 0);
        sample["rpm"] =
            json!(if is_stopped { 0.0 } else { 1480.0 + sample["amps"].as_f64().unwrap() });
        sample["recipe"] = json!(recipe);
        plus("flow", if recipe == "B" { 8.0 } else { 0.0 })(&mut sample);
        let lost = match feed {
            Feed::LosingTheFaultySensor => &["vib_y"][..],
            Feed::LosingMost => &["vib_x", "amps", "flow", "pressure", "temp"],
            _ => &[],
        };
        lost.iter().for_each(|name| sample[name] = json!(null));
        let text = if feed == Feed::Junk { "{".into() } else { sample.to_string() };
        self.bench.send("plant/p/sensors", &text);
        self.messages.push((self.bench.now.wall, "plant/p/sensors".into(), text, false));
    }

    fn second(&mut self, feed: Feed) {
        self.bench.wait(1);
        // So that no message comes at the very instant of a deadline, when either may go first.
        let now = &mut self.bench.now;
        (now.wall, now.steady) = (now.wall + 1, now.steady + 1);
        match feed {
            Feed::Nothing => self.pump.second += 1,
            Feed::Sparse if self.bench.now.steady / SECOND % 6 > 0 => self.pump.second += 1,
            Feed::StuckClock => {
                self.pump.second -= 1;
                self.send(feed, self.is_faulty);
            }
            Feed::Backlog => {
                self.send(feed, self.is_faulty);
                let present = self.pump.second;
                self.pump.second -= 20_000;
                (0..30).for_each(|_| self.send(feed, false));
                self.pump.second = present;
            }
            _ => self.send(feed, self.is_faulty),
        }
    }

    /// Calls `check` after each second.
    fn take(&mut self, step: Step, mut check: impl FnMut(&Self, Feed)) {
        match step {
            Step::Feed(feed, seconds) => (0..seconds).for_each(|_| {
                self.second(feed);
                check(self, feed);
            }),
            Step::SetFault(is_faulty) => self.is_faulty = is_faulty,
            Step::SetDeviceClock(seconds) => self.pump.second += seconds,
            Step::SetGatewayClock(seconds) => {
                self.bench.now.wall = self.bench.now.wall + seconds * SECOND
            }
            Step::Reload => {
                let rate = 1.0 / (1 + self.messages.len() % 2) as f64;
                self.bench.reload(&format!("{PUMPS}false_alarms_per_month = {rate}"));
            }
            Step::Save => self.bench.save(),
            Step::Crash => self.bench.crash(PUMPS),
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 60, max_shrink_iters: 300, ..ProptestConfig::default() })]

    #[test]
    fn a_device_that_is_not_judged_has_a_data_alarm(steps in prop::collection::vec(steps(), 1..30)) {
        let (mut plant, mut scored, mut unjudged) = (Plant::new(), 0, 0);
        for step in steps {
            // What was not yet enough for an alarm is not stored.
            if matches!(step, Step::Crash | Step::Reload) {
                unjudged = 0;
            }
            plant.take(step, |Plant { bench, .. }, feed| {
                let is_judged = std::mem::replace(&mut scored, bench.heard.scores.len()) < scored;
                let is_told = bench.active("p", Kind::Data).is_some();
                unjudged = if is_judged || is_told || feed == Feed::Stopped { 0 } else { unjudged + 1 };
                assert!(unjudged <= A_WHILE, "{feed:?}");
            });
        }
    }

    #[test]
    fn nothing_clears_without_evidence_and_events_keep_their_order(steps in prop::collection::vec(steps(), 1..30)) {
        let mut plant = Plant::new();
        plant.take(Step::SetFault(true), |_, _| {});
        plant.take(Step::Feed(Feed::Running("A"), 30), |_, _| {});
        // Seconds in which the faulty channel has shown healthy in its mode, since the alarm was last borne out.
        let (mut evidence, mut seen) = (0, plant.bench.heard.records.len());
        for step in steps {
            plant.take(step, |Plant { bench, is_faulty, .. }, feed| {
                let is_shown = matches!(feed, Feed::Running("A") | Feed::StuckClock | Feed::Backlog);
                for event in bench.heard.records[seen..].iter().map(|record| &record.event) {
                    match (event.alarm, event.change) {
                        (Kind::Condition, Change::Cleared) => assert!(evidence >= 15, "{feed:?} {event:?}"),
                        (Kind::Condition, _) => evidence = 0,
                        (Kind::Data, _) => {}
                    }
                }
                seen = bench.heard.records.len();
                evidence += usize::from(is_shown && !is_faulty);
            });
        }
        prop_assert!(plant.bench.heard.records.is_sorted_by_key(|record| record.event.time));
    }

    #[test]
    fn run_train_and_replay_make_the_same_rows(steps in prop::collection::vec(feeds(), 1..10)) {
        let mut plant = Plant::new();
        // A pace for training to find.
        plant.take(Step::Feed(Feed::Running("A"), 1500), |_, _| {});
        steps.into_iter().for_each(|step| plant.take(step, |_, _| {}));
        let Plant { bench: Bench { folder, heard, .. }, messages, .. } = plant;
        folder.write("p.rec", recording(json!({"topic": "plant/{device}/sensors"}), messages));
        let mut live = heard.rows;
        live.sort_by_key(|(time, _)| *time);

        let (trained, _) = model_file::read(&folder.path("pump.json")).unwrap();
        let model = Arc::new(Profile::new(trained, 0, Tuning::default()).unwrap());
        for target in [None, Some(model.clone())] {
            let rows = offkilter::rows::choices::RowChoices { mode_channel: Some("recipe".into()), ..Default::default() };
            let options = Options { target, rows, ..Options::default() };
            let files = history::files(&[folder.path("p.rec")]).unwrap();
            let series = history::load(&files, &options, &|_| {}).unwrap().series.remove(0);
            let columns: Vec<usize> = model.inputs.names.iter().map(|it| series.column(it).unwrap()).collect();
            let row = |row| (series.times[row], columns.iter().map(|&it| series.row(row)[it].to_bits()).collect());
            prop_assert!((0..series.times.len()).map(row).eq(live.iter().cloned()));
        }
        folder.ok("replay p.rec --model pump.json --scores scores.csv");
        let scores = folder.read("scores.csv");
        let replayed = scores.lines().skip(1).filter_map(|line| line.split(',').nth(2)?.parse::<f32>().ok());
        let live: Vec<f32> = heard.scores.iter().map(|t2| *t2 as f32).collect();
        prop_assert_eq!(replayed.collect::<Vec<_>>(), live);
    }
}
