//! What the tests share.

pub mod daemon;
pub mod mqtt;
pub mod proxy;
pub mod vibration;
pub mod virtual_time;

use std::{
    fmt::Write,
    path::{Path, PathBuf},
    process::{Command, Output},
    time::{Duration, Instant},
};

use offkilter::simulate::Pump;
use serde_json::{Value, json};

/// 2026-01-05T00:00:00Z, where simulated histories start.
pub const START: i64 = 1_767_571_200;

pub fn wait_for<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(60);
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(Instant::now() < deadline, "no {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "expected `{part}` in:\n{text}");
}

pub fn json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// A scratch folder in which the binary is run.
pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// With `pump.json`, trained on a healthy pump.
    pub fn with_model() -> Self {
        let folder = Self::new();
        folder.write("pump.csv", pump_csv(1, 6000, |_| 0.0));
        folder.ok("train pump.csv --output pump.json");
        folder
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn shell(&self, script: &str) {
        let output =
            Command::new("sh").args(["-ec", script]).current_dir(self.path("")).output().unwrap();
        assert!(output.status.success(), "{output:?}");
    }

    /// Two authorities, `ca` and `other`, and from the first a `server` and a `client` for localhost.
    pub fn make_certificates(&self) {
        self.shell(
            "key='-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2'
             for ca in ca other; do openssl req -x509 $key -subj /CN=$ca -keyout $ca.key -out $ca.pem; done
             for name in server client; do
               openssl req -x509 $key -subj /CN=$name -CA ca.pem -CAkey ca.key -keyout $name.key -out $name.pem \
                 -addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:localhost
             done",
        );
    }

    /// Words are divided by spaces; `~` stands for a space within one.
    pub fn command(&self, words: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_offkilter"));
        command.args(words.split_whitespace().map(|word| word.replace('~', " ")));
        command
            .current_dir(self.path(""))
            .env("TZ", "UTC")
            .env("OFFKILTER_CONFIG", "offkilter.toml");
        command
    }

    pub fn call(&self, words: &str) -> Output {
        self.command(words).output().unwrap()
    }

    #[track_caller]
    pub fn ok(&self, words: &str) -> String {
        let output = self.call(words);
        assert!(output.status.success(), "{words}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    #[track_caller]
    pub fn fails(&self, words: &str) -> String {
        let output = self.call(words);
        assert!(matches!(output.status.code(), Some(1 | 2 | 78)), "{words}: {output:?}");
        String::from_utf8(output.stderr).unwrap()
    }
}

/// A pump that makes a sample a second. A fault lifts `vib_y` out of step with the rest.
pub struct Machine {
    pump: Pump,
    pub second: i64,
}

impl Machine {
    pub fn new(seed: u64) -> Self {
        Self { pump: Pump::new(seed), second: START }
    }

    pub fn values(&mut self, fault: f64) -> [f64; 6] {
        self.second += 1;
        let mut values = self.pump.sample();
        values[1] += fault;
        values.map(|value| (value * 1e4).round() / 1e4)
    }

    pub fn sample(&mut self, fault: f64) -> Value {
        let values = self.values(fault);
        let mut sample = json!({"time": self.second});
        Pump::CHANNELS.iter().zip(values).for_each(|(name, value)| sample[name] = json!(value));
        sample
    }
}

/// A fault that raises the alarm within a few samples.
pub const FAULT: f64 = 5.0;

pub fn pump_csv(seed: u64, rows: usize, fault: impl Fn(usize) -> f64) -> String {
    let (mut machine, mut text) =
        (Machine::new(seed), format!("time,{}\n", Pump::CHANNELS.join(",")));
    for row in 0..rows {
        let values = machine.values(fault(row)).map(|value| value.to_string());
        writeln!(text, "{},{}", machine.second, values.join(",")).unwrap();
    }
    text
}
