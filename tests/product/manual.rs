//! The manual's commands and configurations, as they stand there.

use std::{fs::File, path::Path, process::Command};

use offkilter::{
    simulate::{Die, Noise},
    time::{SECOND, Time},
};
use serde_json::json;

use crate::rig::{
    Folder, Machine, START,
    daemon::Daemon,
    mqtt::{Broker, Client, Process},
    pump_csv,
    vibration::{strokes, write_snapshots, write_wav},
    wait_for,
};

const PAGES: [&str; 7] = [
    include_str!("../../README.md"),
    include_str!("../../docs/getting-started.md"),
    include_str!("../../docs/sparkplug.md"),
    include_str!("../../docs/history.md"),
    include_str!("../../docs/payloads.md"),
    include_str!("../../docs/vibration.md"),
    include_str!("../../docs/upkeep.md"),
];

fn blocks(pages: &[&'static str], fence: &'static str) -> Vec<&'static str> {
    pages
        .iter()
        .flat_map(|page| page.split(fence).skip(1))
        .filter_map(|it| it.split("```").next())
        .collect()
}

#[test]
fn its_complete_configurations_are_good() {
    let (folder, blocks) = (Folder::with_model(), blocks(&PAGES[..3], "```toml"));
    assert!(blocks.len() >= 4);
    for block in blocks {
        folder.write("offkilter.toml", block);
        folder.ok("check");
    }
}

fn write_inputs(folder: &Folder) {
    let (text, january_10) = (pump_csv(1, 8000, |_| 0.0), 1_799_539_200);
    let (header, rows) = text.split_once('\n').unwrap();
    let rows = rows.lines().zip(0..).map(|(row, at)| {
        format!(
            "{},{},900,{}\n",
            january_10 + 120 * at,
            row.split_once(',').unwrap().1,
            at / 1000 % 2
        )
    });
    folder.write("export.csv", format!("{header},rpm,die\n{}", rows.collect::<String>()));
    folder.write("message.json", include_bytes!("../payloads/kepware.json"));
    folder.write("sample.json", Machine::new(1).sample(0.0).to_string());
    write_snapshots(folder, "snapshots", 1, 200, 200);
    let speeds = (0..200).map(|it| format!("{},{}\n", START + 60 * it, 3000 + it % 7 * 50));
    folder.write("speed.csv", format!("time,rpm\n{}", speeds.collect::<String>()));
    write_wav(folder, "press.wav", 5120, &strokes(1, 5120, 200, |_| Die::default()).concat());
    let mut noise = Noise::new(1);
    let cycles = (0..200).map(|it| {
        let text =
            json!({"torque": (0..50).map(|_| noise.normal()).collect::<Vec<_>>()}).to_string();
        format!(
            "\n{}",
            json!({"arrival": Time((START + it) * SECOND), "topic": "screw", "text": text})
        )
    });
    let header = json!({"offkilter_recording": 1, "sources": [{"topic": "screw"}]});
    folder.write("cycles.rec", format!("{header}{}", cycles.collect::<String>()));
}

#[test]
fn its_commands_work() {
    let broker = Broker::start();
    let (operator, mut daemon) = (Client::operator(broker.port), Daemon::new(broker.port, "", ""));
    write_inputs(&daemon.folder);
    daemon.start(&operator);
    let mut pump = Machine::new(2);
    operator.run("pump-2", &mut pump, 1000, 0.0);
    operator.break_down("pump-2", &mut pump);

    let lines = blocks(&PAGES, "```sh").into_iter().flat_map(str::lines);
    // The daemon that runs here stands for `run`.
    let commands: Vec<&str> =
        lines.filter(|it| it.contains("offkilter ") && !it.contains(" run ")).collect();
    assert!(commands.len() >= 20, "{commands:?}");
    let programs = Path::new(env!("CARGO_BIN_EXE_offkilter")).parent().unwrap();
    for line in commands {
        if line.contains("systemctl stop") {
            daemon.terminate();
        }
        let listens = line.contains("--url") || line.ends_with("# live");
        let script = line
            .replace("mqtt://broker", &format!("mqtt://127.0.0.1:{}", broker.port))
            .replace("/var/backups/", "")
            .replace("TOPIC=FILE", "plant/p/sensors=sample.json")
            .replace("sudo ", "")
            .replace("systemctl", ":");
        let mut shell = Command::new("sh");
        shell.args(["-ec", &format!("{}{script}", if listens { "exec " } else { "" })]);
        shell
            .current_dir(daemon.folder.path(""))
            .env("TZ", "UTC")
            .env("OFFKILTER_CONFIG", "offkilter.toml");
        shell.env("PATH", format!("{}:/usr/bin:/bin", programs.display()));
        if !listens {
            let output = shell.output().unwrap();
            assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
            continue;
        }
        let heard =
            daemon.folder.path(if line.contains(" record ") { "healthy.rec" } else { "heard" });
        let _listener = Process(
            shell.stdout(File::create(daemon.folder.path("heard")).unwrap()).spawn().unwrap(),
        );
        wait_for(line, || {
            operator.run("pump-3", &mut pump, 1, 0.0);
            std::fs::read_to_string(&heard).ok()?.contains("vib_x").then_some(())
        });
    }
}
