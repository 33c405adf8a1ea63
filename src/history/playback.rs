//! Feeds history to the daemon's engine, in virtual time.

use std::{fs::File, path::Path};

use super::{Options, Progress, recording};
use crate::{
    alarm::AlarmTable,
    decode::Decoder,
    engine::{Engine, Loss, Monitor, Output, Plan},
    names::count,
    rows::frame::HELD_PERIODS,
    time::{Micros, Now, Time},
};

/// Hears a playback, and may step in between its samples.
pub trait Audience: Output {
    fn act(&mut self, _engine: &mut Engine, _now: Now) {}
}

pub struct Playback<O> {
    pub out: O,
    /// Made with the first sample, whose time is the start.
    engine: Option<Engine>,
    /// To come into force with the next sample.
    plan: Option<Plan>,
    now: Now,
    /// Whether the recorder was off before the next message.
    was_away: bool,
    /// A longer step is taken for a time in which nobody listened.
    longest_hold: Micros,
}

impl<O: Audience> Playback<O> {
    pub fn new(out: O) -> Self {
        Self {
            out,
            engine: None,
            plan: None,
            now: Now::default(),
            was_away: false,
            longest_hold: Micros::MAX,
        }
    }

    pub fn watch(&mut self, monitors: Vec<Monitor>) {
        let timings = monitors.iter().flat_map(Monitor::profiles).map(|profile| profile.timing);
        let holds = timings.filter(|it| it.by_exception).map(|it| HELD_PERIODS * it.period.0);
        self.longest_hold = holds.max().unwrap_or(Micros::MAX);
        self.plan = Some(Plan { instance: "replay".into(), monitors, ..Plan::default() });
    }

    /// Lets time pass until `time`.
    pub fn reach(&mut self, time: Time) -> (&mut Engine, &mut O, Now) {
        let engine = self.engine.get_or_insert_with(|| {
            self.now = Now::at(time);
            let (plan, alarm_table) = (
                self.plan.take().unwrap_or_default(),
                AlarmTable::new("replay".into(), Vec::new()),
            );
            self.was_away = false;
            Engine::new(plan, alarm_table, Vec::new(), self.now, &mut self.out)
        });
        let (before, passed) = (self.now, (time - self.now.wall).max(0));
        self.now = Now { wall: time, steady: before.steady + passed };
        // Held values must not fill a time in which nobody was listening.
        let was_away = std::mem::take(&mut self.was_away) || passed > self.longest_hold;
        engine.set_link(!was_away, before, &mut self.out);
        while engine.next_deadline() < self.now.steady {
            let steady = engine.next_deadline().max(before.steady);
            engine
                .tick(Now { wall: before.wall + (steady - before.steady), steady }, &mut self.out);
        }
        engine.set_link(true, self.now, &mut self.out);
        if let Some(plan) = self.plan.take() {
            engine.reconfigure(plan, self.now, &mut self.out);
        }
        self.out.act(engine, self.now);
        (engine, &mut self.out, self.now)
    }

    /// Plays a recording. From each header's decoders, `monitors` may make those to watch with.
    pub fn play(
        &mut self,
        (path, options): (&Path, &Options),
        (progress, notes): (Progress<'_>, &mut Vec<String>),
        monitors: impl Fn(Vec<Decoder>) -> Option<Vec<Monitor>>,
    ) -> Result<(), String> {
        let file = File::open(path).map_err(|error| error.to_string())?;
        recording::read(file, options, progress, notes, |entry| {
            match entry {
                recording::Entry::Sources(decoders) => {
                    monitors(decoders).into_iter().for_each(|monitors| self.watch(monitors));
                    self.was_away = true;
                }
                recording::Entry::Message(message, arrival) => {
                    let (engine, out, now) = self.reach(arrival);
                    engine.handle(message, now, out);
                }
            }
            Ok(())
        })
    }

    /// Gives the output, and a note for each kind of message that was not used.
    pub fn finish(mut self, notes: &mut Vec<String>) -> O {
        if let Some(engine) = &mut self.engine {
            engine.finish(self.now, &mut self.out);
            let losses = Loss::ALL.into_iter().zip(engine.counts().losses);
            let told = losses.filter(|((loss, _), lost)| *lost > 0 && *loss != Loss::Irrelevant);
            notes.extend(told.map(|((_, why), lost)| {
                format!(
                    "Not used ({}): {}.",
                    why.replace('_', " "),
                    count(lost as usize, "message")
                )
            }));
        }
        self.out
    }
}
