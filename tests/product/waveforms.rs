//! Raw vibration, from WAV files and from messages.

use offkilter::{alarm::Kind, simulate::Noise, time::SECOND};
use serde_json::json;

use crate::rig::{
    Folder, Machine, START, assert_has, json_lines,
    vibration::{self, RATE, block, write_snapshots, write_wav},
    virtual_time::Bench,
};

pub const BLOCKS: &str = "topic = 'plant/{device}/wave'\nformat = 'binary'\nmodel = 'bearing.json'\nbinary = { timestamp = true }\n";

pub fn bearing() -> Folder {
    let folder = Folder::new();
    write_snapshots(&folder, "healthy", 1, 400, 400);
    folder.ok("train healthy --output bearing.json");
    folder
}

#[test]
fn an_alarm_names_the_band_in_hertz() {
    let folder = bearing();
    write_snapshots(&folder, "worn", 2, 60, 90);
    folder.write("worn/bearing1_20260105T050000Z.wav", "RIFF");
    let said = folder.ok("replay worn --model bearing.json --events events.jsonl");
    assert_has(&said, "1 file that cannot be read");
    let first = &json_lines(&folder.read("events.jsonl"))[0];
    assert_has(first["message"].as_str().unwrap(), "wave 3.4-3.5 kHz is up ");
    assert_has(first["time"].as_str().unwrap(), "2026-01-05T01:0");
}

#[test]
fn among_few_bands_the_one_that_rose_is_blamed() {
    let folder = bearing();
    folder.ok("train healthy --output bearing.json --bands 16");
    write_snapshots(&folder, "worn", 2, 60, 90);
    folder.ok("replay worn --model bearing.json --events events.jsonl");
    for event in json_lines(&folder.read("events.jsonl")) {
        assert_eq!(event["contributors"][0]["channel"], "wave 3.2-4.0 kHz", "{event}");
    }
}

#[test]
fn a_wrong_sample_rate_is_refused_by_name() {
    let folder = bearing();
    write_wav(&folder, "other/20260105T000000Z.wav", 20_000, &[0; 4096]);
    assert_has(
        &folder.fails("replay other --model bearing.json"),
        "the sample rate of wave is 20000 Hz, but the model needs 25600 Hz",
    );
    folder.write("offkilter.toml", format!("[mqtt]\nurl = 'mqtt://127.0.0.1'\n[[monitor]]\n{BLOCKS}waveform = {{ sample_rate = 20000 }}"));
    assert_has(&folder.fails("check"), "20000 Hz, but the model needs 25600 Hz");

    let mut bench = Bench::new(
        folder,
        "topic = 'plant/{device}'\nmodel = 'bearing.json'\nwaveform = { rate_field = 'odr' }",
    );
    (0..10).for_each(|_| bench.send("plant/b", json!({"odr": "12800Hz", "wave": [1, 2, 3]})));
    assert_has(
        &bench.active("b", Kind::Data).unwrap().message,
        "12800 Hz, but the model needs 25600 Hz",
    );
}

#[test]
fn a_stream_scores_the_same_whatever_the_block_size_and_a_lost_block_is_a_gap() {
    let scores = |size: usize, lost: Option<usize>| {
        let folder = Folder::new();
        write_wav(
            &folder,
            "press.wav",
            RATE,
            &vibration::samples(&mut Noise::new(1), 0..100_000, 0.0),
        );
        assert_has(
            &folder.ok("train press.wav --output bearing.json --window 1000 --step 100 --lags 1"),
            "continuous stream at 25600 Hz",
        );
        let mut bench = Bench::new(folder, BLOCKS);
        for (index, samples) in vibration::samples(&mut Noise::new(2), 0..25_600, 0.0)
            .chunks(size)
            .enumerate()
            .filter(|(index, _)| Some(*index) != lost)
        {
            bench.deliver(
                "plant/press/wave",
                block(START * 1000 + (index * size) as i64 * 1000 / i64::from(RATE), samples),
                false,
            );
        }
        (bench.heard.scores, bench.engine.counts().gaps)
    };
    let whole = scores(25_600, None);
    assert_eq!((whole.0.len(), whole.1), (246, 0));
    assert_eq!([scores(64, None), scores(777, None)], [whole.clone(), whole]);
    let (fewer, gaps) = scores(2560, Some(4));
    assert_eq!((fewer.len(), gaps), (92 + 118, 1));
}

#[test]
fn waveforms_and_process_channels_share_a_model() {
    let folder = Folder::new();
    write_snapshots(&folder, "healthy", 1, 400, 400);
    let mut pump = Machine::new(1);
    folder.write(
        "process.csv",
        format!(
            "time,amps\n{}",
            (0..1200)
                .map(|row| format!("{},{}\n", START + 20 * row + 3, pump.values(0.0)[2]))
                .collect::<String>()
        ),
    );
    assert_has(
        &folder.ok("train healthy process.csv --output bearing.json"),
        "a sample every 60 s with amps, wave.",
    );

    let mut bench =
        Bench::new(folder, &format!("{BLOCKS}[[monitor.source]]\ntopic = 'plant/{{device}}/plc'"));
    let mut noise = Noise::new(2);
    for minute in 0..70 {
        let now = bench.now.wall.0 / SECOND;
        bench.deliver(
            "plant/b/wave",
            block(now * 1000, &vibration::samples(&mut noise, 0..4096, 0.0)),
            false,
        );
        bench.send("plant/b/plc", json!({"time": now + 3, "amps": pump.values(0.0)[2] + if minute < 50 { 0.0 } else { 30.0 }}));
        bench.wait(60);
    }
    assert_eq!((bench.heard.scores.len(), bench.events(Kind::Data).len()), (68, 0));
    assert_eq!(bench.events(Kind::Condition)[0].contributors[0].channel, "amps");
}

#[test]
fn a_ready_made_spectrum_is_channels() {
    let folder = Folder::with_model();
    folder.write(
        "bands.csv",
        folder.read("pump.csv").replacen(
            "vib_x,vib_y,amps,flow,pressure,temp",
            "fft.0,fft.1,fft.2,fft.3,fft.4,fft.5",
            1,
        ),
    );
    folder.ok("train bands.csv --output bands.json");
    let (mut bench, mut pump) =
        (Bench::new(folder, "topic = 'spectra'\nmodel = 'bands.json'"), Machine::new(2));
    (0..70).for_each(|row| {
        bench.send(
            "spectra",
            json!({"fft": pump.values(if row < 50 { 0.0 } else { 5.0 }), "ts": pump.second}),
        )
    });
    assert_eq!(bench.active("spectra", Kind::Condition).unwrap().contributors[0].channel, "fft.1");
}
