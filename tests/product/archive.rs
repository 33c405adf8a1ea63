//! The gateway's memory: what comes back, and what it may cost.

use std::sync::Arc;

use offkilter::{
    archive::{Batch, Budget, Reader, Writer},
    engine::Kept,
    names::stable_hash,
    rows::{
        channel::{Channel, ChannelKind},
        frame::{Frame, Timing},
        kept::{RowFormat, Tier},
    },
    time::{DAY, SECOND, Time},
};

use crate::rig::Folder;

const AMPLE: Budget = Budget { disk: 1 << 30, writes_a_day: 1 << 30 };

fn values(second: i64) -> [f64; 4] {
    [second as f64 / 10.0, -0.1, if second % 7 == 0 { 4_294_967_295.0 } else { 1e-7 }, f64::NAN]
}

/// These seconds of ten devices.
fn batch(seconds: std::ops::Range<i64>) -> Batch {
    let channels =
        ["a", "b", "c", "d"].map(|name| Channel { name: name.into(), kind: ChannelKind::Process });
    let format = &Arc::new(RowFormat::new(channels.into(), Vec::new(), Timing::every(SECOND)));
    let mut batch = Batch::default();
    for (second, device) in seconds.flat_map(|second| (0..10).map(move |device| (second, device))) {
        let row =
            Frame { time: Time(second * SECOND), after_gap: second == 3, values: &values(second) };
        let device = stable_hash(device.to_string().as_bytes());
        batch.push(Kept {
            tier: Tier::Recent,
            device,
            format,
            row,
            mode_text: ["", "die 2"][second as usize % 2],
        });
    }
    batch
}

fn seconds(folder: &Folder, tier: Tier) -> Vec<i64> {
    Reader::new(&folder.path(""), "3").rows(tier).unwrap().map(|row| row.time.0 / SECOND).collect()
}

fn disk(folder: &Folder) -> u64 {
    let files = std::fs::read_dir(folder.path("archive")).unwrap();
    files.map(|file| file.unwrap().metadata().unwrap().len()).sum()
}

#[test]
fn rows_come_back_as_they_were_sent() {
    let folder = Folder::new();
    Writer::new(&folder.path(""), AMPLE).write(Tier::Recent, batch(0..100), 0).unwrap();
    let rows = Reader::new(&folder.path(""), "3").latest(95, Some(Time(97 * SECOND))).unwrap();
    assert_eq!(rows.len(), 95);
    for (second, row) in (3..).zip(rows) {
        assert_eq!(format!("{:?}", row.values), format!("{:?}", values(second)));
        assert_eq!((row.after_gap, row.mode_text.is_empty()), (second == 3, second % 2 == 0));
    }
}

#[test]
fn a_torn_end_or_a_flipped_byte_costs_only_its_own_rows() {
    let mut random = fastrand::Rng::with_seed(1);
    for round in 0..100 {
        let (folder, segment) = (Folder::new(), "archive/recent-0000000001");
        let mut writer = Writer::new(&folder.path(""), AMPLE);
        writer.write(Tier::Recent, batch(0..10), 0).unwrap();
        let first = disk(&folder) as usize;
        writer.write(Tier::Recent, batch(10..20), 0).unwrap();
        let mut bytes = std::fs::read(folder.path(segment)).unwrap();
        let at = random.usize(first..bytes.len());
        if round % 2 == 0 {
            bytes.truncate(at)
        } else {
            bytes[at] ^= 0x80
        }
        folder.write(segment, bytes);
        Writer::new(&folder.path(""), AMPLE).write(Tier::Recent, batch(20..30), 0).unwrap();
        let read = seconds(&folder, Tier::Recent);
        assert!(read == Vec::from_iter(0..30) || read == Vec::from_iter((0..10).chain(20..30)));
    }
}

#[test]
fn the_oldest_recent_rows_make_room_and_the_episodes_stay() {
    let (folder, budget) = (Folder::new(), Budget { disk: 1_000_000, ..AMPLE });
    Writer::new(&folder.path(""), budget).write(Tier::Episodes, batch(0..50), 0).unwrap();
    for start in [0, 5000] {
        let mut writer = Writer::new(&folder.path(""), budget);
        for first in (start..start + 5000).step_by(20) {
            assert!(writer.write(Tier::Recent, batch(first..first + 20), 0).unwrap());
            assert!(disk(&folder) <= budget.disk);
        }
    }
    let recent = seconds(&folder, Tier::Recent);
    assert!(recent.len() > 2500 && recent.iter().copied().eq(recent[0]..10_000));
    assert_eq!(seconds(&folder, Tier::Episodes).len(), 50);
}

#[test]
fn a_day_writes_its_budget_and_the_recent_rows_give_way_first() {
    let (folder, budget) = (Folder::new(), Budget { writes_a_day: 1_000_000, ..AMPLE });
    let mut writer = Writer::new(&folder.path(""), budget);
    for step in 0..1000 {
        writer.write(Tier::Recent, batch(20 * step..20 * step + 20), step * DAY / 1000).unwrap();
        if step % 10 == 0 {
            assert!(
                writer.write(Tier::Learning, batch(step..step + 10), step * DAY / 1000).unwrap()
            );
        }
    }
    assert!((1_000_000..1_100_000).contains(&disk(&folder)), "{}", disk(&folder));
}
