//! What earlier releases stored still opens whole. These files are never made anew.

use offkilter::{alarm::State, store::Store, time::Time};

use crate::rig::{Folder, assert_has};

const VERSION_1: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stored/v1");

#[test]
fn a_model_and_a_recording_of_version_1_still_give_their_alarm() {
    for model in ["model.json", "model-with-spike-laws.json"] {
        let said =
            Folder::new().ok(&format!("replay {VERSION_1}/plant.rec --model {VERSION_1}/{model}"));
        ["called 1 time", "40 samples", "vib is "].iter().for_each(|part| assert_has(&said, part));
    }
}

#[test]
fn a_model_of_version_2_still_gives_its_alarm() {
    let said = Folder::new()
        .ok(&format!("replay {VERSION_1}/plant.rec --model {VERSION_1}/../v2/model.json"));
    ["called 1 time", "40 samples", "vib is "].iter().for_each(|part| assert_has(&said, part));
}

#[test]
fn a_store_of_version_1_keeps_its_alarm_device_outbox_and_journal() {
    let folder = Folder::new();
    folder.write("state.db", std::fs::read(format!("{VERSION_1}/state.db")).unwrap());
    let opened = Store::open(&folder.path(""), Time(0)).unwrap();
    let alarms: Vec<_> = opened
        .store
        .alarms()
        .values()
        .map(|record| (record.event.device.as_str(), record.event.state))
        .collect();
    assert_eq!((alarms, opened.store.outbox().len()), (vec![("pump", State::Acknowledged)], 1));
    assert!(opened.trouble.is_none() && opened.devices[0].1.averages[0].is_some());
    let journal = offkilter::store::journal(&folder.path(""), None, 10).unwrap();
    assert_eq!(journal.last().unwrap().by.as_deref(), Some("operator"));

    let mut store = opened.store;
    store.notify("phone", &journal[0]);
    store.commit().unwrap();
    drop(store);
    let store = Store::open(&folder.path(""), Time(0)).unwrap().store;
    assert_eq!((store.alarms().len(), store.outbox().len(), store.calls.count()), (1, 1, 1));
}

#[test]
fn a_copy_of_a_new_stores_main_file_alone_is_a_store() {
    let (folder, copy) = (Folder::new(), Folder::new());
    let _open = Store::open(&folder.path(""), Time(0)).unwrap();
    std::fs::copy(folder.path("state.db"), copy.path("state.db")).unwrap();
    assert!(offkilter::store::journal(&copy.path(""), None, 10).unwrap().is_empty());
}
