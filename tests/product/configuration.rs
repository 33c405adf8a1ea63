//! `check`, and the configurations that are shipped.

use crate::rig::{Folder, assert_has, virtual_time::PUMPS};

fn faults(mqtt: &str, monitor: &str) -> String {
    let folder = Folder::with_model();
    folder.write("offkilter.toml", format!("[mqtt]\n{mqtt}\n[[monitor]]\n{monitor}\n"));
    assert_eq!(folder.call("run").status.code(), Some(78));
    folder.fails("check")
}

const URL: &str = "url = 'mqtt://127.0.0.1'";

#[test]
fn every_fault_is_shown_at_its_line_with_the_key_that_was_meant() {
    let shown = faults(
        "url = 'http://broker'\nkeep_alive = '2s'",
        &format!("{PUMPS}stale_afer = '30s'\nformat = 'kepwere'\nscores_every = 'often'"),
    );
    for part in [
        "offkilter.toml:2:7",
        "mqtt://HOST",
        "from 5s",
        "offkilter.toml:7:1",
        "did you mean `stale_after`?",
        "did you mean `kepware`?",
        "`often` is not a length",
    ] {
        assert_has(&shown, part);
    }
}

#[test]
fn what_would_go_wrong_silently_is_refused() {
    let with = |extra: &str| faults(URL, &format!("{PUMPS}{extra}"));
    assert_has(
        &faults(URL, "topic = '$share/g/plant/+'\nmodel = 'pump.json'"),
        "corrupts the lag window",
    );
    assert_has(&faults(URL, "topic = 'a'\nmodel = 'missing.json'"), "missing.json: No such file");
    assert_has(&faults(URL, "topic = 'a'\nmodel = 'pump.csv'"), "not a model file");
    assert_has(&faults(URL, "topic = 'a'\nmodle = 'pump.json'"), "did you mean `model`?");
    assert_has(&faults(URL, "model = 'pump.json'"), "needs a `topic`");
    assert_has(
        &faults(&format!("{URL}\nca_file = 'pump.csv'"), PUMPS),
        "only used with an mqtts:// URL",
    );
    assert_has(
        &faults(&format!("{URL}\nprefix = 'a/#'"), PUMPS),
        "`prefix` is one or more topic levels",
    );
    assert_has(&with("waveform = { sample_rate = 100 }"), "not trained on waveforms");
    assert_has(&with("timezone = 'Mars/Olympus'"), "not a time zone");
    assert_has(&with("false_alarms_per_month = 0"), "must be above 0");
    assert_has(&with("components = { pc99 = 'wear' }"), "pc99 is named");
}

#[test]
fn an_empty_instance_is_refused_and_windows_files_are_read() {
    let folder = Folder::with_model();
    folder.write("offkilter.toml", format!("instance = ''\n[mqtt]\n{URL}\n[[monitor]]\n{PUMPS}"));
    assert_has(&folder.fails("check"), "`instance` is one topic level");
    folder.write(
        "offkilter.toml",
        format!("\u{FEFF}[mqtt]\n{URL}\n[[monitor]]\n{PUMPS}").replace('\n', "\r\n"),
    );
    assert_has(&folder.ok("check"), "is good");
}

#[test]
fn a_misplaced_password_is_not_repeated_in_the_error() {
    for mqtt in [
        "url = 'mqtt://me:hunter2@broker'",
        "url = 'mqtt://broker'\npassword = 'hunter2'",
        "url = 'mqtt://broker'\npassword = hunter2",
        "url = 'mqtt://broker'\n\"password\" = \"hunter2\"",
        "login = { user = \"u\", password = \"hunter2\" }",
    ] {
        assert!(!faults(mqtt, PUMPS).contains("hunter2"), "{mqtt}");
    }
}

#[test]
fn the_example_is_good_as_it_is_and_with_every_setting_uncommented() {
    let (folder, example) = (Folder::with_model(), include_str!("../../config/offkilter.toml"));
    folder.write("models/pump.json", folder.read("pump.json"));
    folder.write("password", "secret");
    folder.write("webhook-url", "http://127.0.0.1:1/");
    folder.write("offkilter.toml", example);
    folder.ok("check");
    // Settings are commented out without a space. Certificates are tried elsewhere.
    let is_setting =
        |line: &&str| !line.starts_with("# ") && !line.contains(".pem") && !line.contains(".key");
    folder.write(
        "offkilter.toml",
        example
            .lines()
            .filter(is_setting)
            .map(|line| line.trim_start_matches('#'))
            .collect::<Vec<_>>()
            .join("\n"),
    );
    folder.ok("check");
}
