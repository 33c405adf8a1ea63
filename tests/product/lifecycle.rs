//! What must hold of the alarm lifecycle, whatever happens in whatever order.

use offkilter::{
    alarm::{Action, AlarmTable, Change, Command, Event, Finding, Kind, Record, State},
    detect::Severity,
    time::{Length, MINUTE, Now, Time},
};
use proptest::{prelude::*, test_runner::RngSeed};

#[derive(Clone, Copy, Debug)]
enum Step {
    Raise(Severity),
    Clear,
    /// For the occurrence of the event this many back.
    Operator(Action, usize),
    Wait,
    Restart,
}

fn step() -> impl Strategy<Value = Step> {
    let action = prop::sample::select(vec![Action::Acknowledge, Action::Shelve, Action::Unshelve]);
    prop_oneof![
        2 => prop::sample::select(vec![Severity::Warning, Severity::Alarm]).prop_map(Step::Raise),
        2 => Just(Step::Clear),
        4 => (action, 0..3_usize).prop_map(|(action, back)| Step::Operator(action, back)),
        1 => Just(Step::Wait),
        1 => Just(Step::Restart),
    ]
}

fn finding(severity: Severity) -> Finding {
    Finding {
        severity,
        cause: None,
        ..Finding::data(offkilter::alarm::Cause::Silent, "why".into(), Vec::new())
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 500, ..ProptestConfig::default() })]

    #[test]
    fn no_history_hides_an_alarm(steps in prop::collection::vec(step(), 1..60)) {
        let (mut alarm_table, mut now) = (AlarmTable::new("0".into(), Vec::new()), Time(0));
        let mut records: Vec<Record> = Vec::new();
        let mut truth: Option<Severity> = None;
        for (number, step) in steps.into_iter().enumerate() {
            let before: Option<Event> = alarm_table.latest("d", Kind::Condition).cloned();
            match step {
                Step::Raise(severity) => {
                    records.extend(alarm_table.raise("d", now, finding(severity)).cloned());
                    let after = alarm_table.latest("d", Kind::Condition).unwrap();
                    let shelf_covers = records.last().unwrap().shelf_covers.is_some_and(|covers| covers >= severity);
                    if Some(severity) > truth && !shelf_covers {
                        prop_assert_eq!((after.state, &after.occurrence), (State::Unacknowledged, &after.id));
                    }
                    truth = truth.max(Some(severity));
                }
                Step::Clear => {
                    records.extend(alarm_table.clear("d", Kind::Condition, now).cloned());
                    if before.as_ref().is_some_and(|event| event.state == State::Unacknowledged) {
                        prop_assert_eq!(alarm_table.latest("d", Kind::Condition).unwrap().state, State::Returned);
                    }
                    truth = None;
                }
                Step::Operator(command, back) => {
                    let Some(named) = records.iter().rev().nth(back).map(|record| record.event.occurrence.clone()) else { continue };
                    let is_current = before.as_ref().unwrap().occurrence == named;
                    let command = Command { command, occurrence: named, length: Some(Length(15 * MINUTE)), by: None, reason: None };
                    let outcome = alarm_table.command("d", &command, Now::at(now)).map(Option::<&Record>::cloned);
                    prop_assert_eq!(outcome.is_ok(), is_current);
                    records.extend(outcome.ok().flatten());
                    prop_assert!(is_current || alarm_table.latest("d", Kind::Condition) == before.as_ref());
                }
                Step::Wait => {
                    now = now + 10 * MINUTE;
                    alarm_table.expire_shelves(Now::at(now), |record| records.push(record.clone()));
                }
                Step::Restart => {
                    let stored = records.last().map(|record| serde_json::from_str(&serde_json::to_string(record).unwrap()).unwrap());
                    alarm_table = AlarmTable::new(number.saturating_add(1).to_string(), stored.into_iter().collect());
                    prop_assert_eq!(alarm_table.latest("d", Kind::Condition), before.as_ref());
                }
            }
            let latest = alarm_table.latest("d", Kind::Condition);
            prop_assert_eq!(latest, records.last().map(|record| &record.event), "every change is an event");
            prop_assert_eq!(latest.filter(|event| event.active).map(|event| event.severity), truth);
            prop_assert!(latest.and_then(|event| event.shelved_until).is_none_or(|until| until > now));
            if let Some(event) = latest.filter(|event| event.change == Change::Unshelved && event.active) {
                prop_assert_eq!(event.state, State::Unacknowledged);
            }
        }
        let ids: std::collections::BTreeSet<_> = records.iter().map(|record| &record.event.id).collect();
        prop_assert_eq!(ids.len(), records.len());
    }
}
