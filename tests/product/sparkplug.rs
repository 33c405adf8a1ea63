//! Sparkplug B input, in virtual time.

use offkilter::{
    alarm::{Cause, Kind},
    decode::sparkplug::payload::{Metric, MetricValue, Payload, datatype},
    engine::Loss,
    simulate::Pump,
    time::SECOND,
};
use prost::Message;

use crate::rig::{FAULT, Folder, Machine, assert_has, json_lines, virtual_time::Bench};

/// An edge node that names its metrics in births, and afterwards uses aliases.
pub struct Node {
    pub sequence: u64,
    pub pump: Machine,
}

impl Node {
    pub fn new() -> Self {
        Self { sequence: 0, pump: Machine::new(2) }
    }

    fn message(&mut self, kind: &str, metrics: Vec<Metric>) -> (String, Vec<u8>) {
        let payload = Payload {
            timestamp: Some(self.pump.second as u64 * 1000),
            metrics,
            seq: Some(self.sequence % 256),
        };
        self.sequence += 1;
        (format!("spBv1.0/PlantA/{kind}"), payload.encode_to_vec())
    }

    /// NBIRTH or NDEATH.
    pub fn session(&mut self, kind: &str, birth_sequence: u64) -> (String, Vec<u8>) {
        let sequence = if kind == "NBIRTH" { 0 } else { self.sequence - 1 };
        self.sequence = sequence;
        self.message(
            &format!("{kind}/gw1"),
            vec![Metric::new("bdSeq", datatype::INT64, Some(MetricValue::Long(birth_sequence)), 0)],
        )
    }

    /// DBIRTH or DDATA.
    pub fn device(&mut self, kind: &str, number: u64, fault: f64) -> (String, Vec<u8>) {
        let is_birth = kind == "DBIRTH";
        let metric = |(index, value): (usize, f64)| Metric {
            name: is_birth.then(|| Pump::CHANNELS[index].into()),
            datatype: is_birth.then_some(datatype::DOUBLE),
            alias: Some(10 * number + index as u64),
            value: Some(MetricValue::Double(value)),
            ..Metric::default()
        };
        let metrics = self.pump.values(fault).into_iter().enumerate().map(metric).collect();
        self.message(&format!("{kind}/gw1/pump{number}"), metrics)
    }
}

pub const MONITOR: &str =
    "topic = 'spBv1.0/PlantA/+/gw1/{device}'\nformat = 'sparkplug'\nmodel = 'pump.json'";

pub fn send(bench: &mut Bench, (topic, payload): (String, Vec<u8>)) {
    bench.deliver(&topic, payload, false);
}

pub fn born(devices: u64) -> (Bench, Node) {
    let (mut bench, mut node) = (Bench::new(Folder::with_model(), MONITOR), Node::new());
    send(&mut bench, node.session("NBIRTH", 3));
    (1..=devices).for_each(|number| send(&mut bench, node.device("DBIRTH", number, 0.0)));
    (bench, node)
}

#[test]
fn aliases_survive_a_reload_and_the_sequence_wraps_without_a_gap() {
    let (mut bench, mut node) = born(1);
    (0..600).for_each(|_| send(&mut bench, node.device("DDATA", 1, 0.0)));
    bench.reload(MONITOR);
    (0..20).for_each(|_| send(&mut bench, node.device("DDATA", 1, FAULT)));
    assert_eq!(
        (bench.heard.scores.len(), bench.lost(Loss::SequenceGap), bench.heard.rebirths.len()),
        (619, 0, 0)
    );
    assert_eq!(bench.active("pump1", Kind::Condition).unwrap().contributors[0].channel, "vib_y");
}

#[test]
fn gaps_junk_and_unknown_aliases_are_counted_and_harm_nothing() {
    let (mut bench, mut node) = born(1);
    node.sequence += 5;
    send(&mut bench, node.device("DDATA", 1, 0.0));
    bench.deliver("spBv1.0/PlantA/DDATA/gw1/pump1", b"\x12\xff\xff\xff\xff\x0f", false);
    bench.deliver("spBv1.0/STATE/scada", "{}", false);
    send(&mut bench, ("spBv1.0/PlantA/DDATA/gw1/pump1".into(), node.device("DDATA", 9, 0.0).1));
    (0..10).for_each(|_| send(&mut bench, node.device("DDATA", 1, 0.0)));
    assert_eq!((bench.lost(Loss::SequenceGap), bench.lost(Loss::Unreadable)), (1, 2));
    assert!(bench.heard.rebirths.len() > 10, "it keeps asking");
    bench.heard.rebirths.clear();
    send(&mut bench, node.session("NBIRTH", 3));
    send(&mut bench, node.device("DBIRTH", 1, 0.0));
    assert!(bench.heard.rebirths.is_empty());
    assert!(bench.heard.scores.len() >= 10 && bench.heard.records.is_empty());
}

#[test]
fn starting_after_the_births_says_what_to_do() {
    let (mut bench, mut node) = (Bench::new(Folder::with_model(), MONITOR), Node::new());
    (0..10).for_each(|_| send(&mut bench, node.device("DDATA", 1, 0.0)));
    assert_has(&bench.active("pump1", Kind::Data).unwrap().message, "request_rebirth = true");
    send(&mut bench, node.session("NBIRTH", 0));
    send(&mut bench, node.device("DBIRTH", 1, 0.0));
    assert!(bench.active("pump1", Kind::Data).is_none());
}

#[test]
fn a_death_is_an_alarm_at_once_unless_it_is_an_earlier_sessions() {
    let (mut bench, mut node) = born(2);
    send(&mut bench, node.session("NDEATH", 2));
    assert!(bench.heard.records.is_empty());
    send(&mut bench, node.device("DDEATH", 2, 0.0));
    assert_eq!(
        (bench.heard.records.len(), bench.active("pump2", Kind::Data).unwrap().cause),
        (1, Some(Cause::Dead))
    );
    send(&mut bench, node.session("NDEATH", 3));
    assert_eq!(
        (bench.heard.records.len(), bench.active("pump1", Kind::Data).unwrap().cause),
        (2, Some(Cause::Dead))
    );
    let scored = bench.heard.scores.len();
    bench.wait(100);
    assert_eq!(bench.heard.scores.len(), scored, "a dead node's values are not held");
}

#[test]
fn the_death_of_a_large_node_is_one_event() {
    let (mut bench, mut node) = born(50);
    send(&mut bench, node.session("NDEATH", 3));
    assert_eq!(bench.heard.records.len(), 1);
    assert_has(&bench.heard.records[0].event.message, "50 devices died together");
}

#[test]
fn a_value_that_is_sent_once_is_held_until_it_raises() {
    let (mut bench, mut node) = born(1);
    for fault in std::iter::repeat_n(0.0, 100).chain([4.0 * FAULT]) {
        bench.wait(1);
        send(&mut bench, node.device("DDATA", 1, fault));
    }
    assert_eq!(bench.now.wall.0 / SECOND + 1, node.pump.second);
    bench.wait(60);
    assert!(bench.heard.scores.len() > 150 && bench.active("pump1", Kind::Condition).is_some());
    assert!(bench.events(Kind::Data).iter().all(|event| event.cause != Some(Cause::Silent)));
}

#[test]
fn our_own_node_is_never_input() {
    let monitor = "topic = 'spBv1.0/#'\nformat = 'sparkplug'\nmodel = 'pump.json'\n[sparkplug]\ngroup = 'PlantA'\nnode = 'gw1'";
    let (mut bench, mut node) = (Bench::new(Folder::with_model(), monitor), Node::new());
    send(&mut bench, node.device("DBIRTH", 1, 0.0));
    assert!(bench.engine.view().snapshot().devices.is_empty());
}

#[test]
fn signed_integers_are_cut_to_width_and_then_extended() {
    use MetricValue::{Boolean, Int, Long};
    let cases = [
        (1, Int(244), -12.0),
        (2, Int(65_524), -12.0),
        (2, Int(4_294_967_284), -12.0),
        (3, Int(4_294_967_284), -12.0),
        (4, Long(u64::MAX - 11), -12.0),
        (5, Int(244), 244.0),
        (6, Int(65_524), 65_524.0),
        (7, Long(4_294_967_284), 4_294_967_284.0),
        (8, Long(1 << 63), 2_f64.powi(63)),
        (11, Boolean(true), 1.0),
    ];
    let metrics = cases
        .iter()
        .map(|(datatype, value, _)| Metric::new("m", *datatype, Some(value.clone()), 1))
        .collect();
    let folder = Folder::new();
    folder.write("birth", Payload { metrics, ..Payload::default() }.encode_to_vec());
    let readings = json_lines(&folder.ok("decode --format sparkplug spBv1.0/g/NBIRTH/n=birth"));
    assert_eq!(
        readings.iter().map(|reading| reading["value"].as_f64().unwrap()).collect::<Vec<_>>(),
        cases.map(|case| case.2)
    );
}
