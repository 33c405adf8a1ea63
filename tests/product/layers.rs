//! Imports run one way.

use std::path::{Path, PathBuf};

const PURE: [&str; 19] = [
    "accept",
    "alarm",
    "calibrate",
    "chart",
    "constants",
    "decode",
    "detect",
    "engine",
    "episode",
    "expect",
    "fit",
    "limits",
    "maths",
    "model",
    "names",
    "rows",
    "time",
    "train",
    "trained",
];
const ADAPTERS: [&str; 9] =
    ["archive", "backtest", "config", "history", "notify", "past", "report", "simulate", "store"];
const DRIVERS: [&str; 2] = ["cli", "daemon"];
const NETWORK_AND_CLOCK: [&str; 9] = [
    "tokio",
    "rumqttc",
    "hyper",
    "Instant",
    "SystemTime",
    "now(",
    "TcpStream",
    "UnixStream",
    "UdpSocket",
];
const FILES: [&str; 10] =
    ["fs", "io", "net", "env", "process", "rusqlite", "tracing", "println", "eprintln", "system("];

pub fn sources(path: &Path) -> Vec<PathBuf> {
    match std::fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| sources(&entry.unwrap().path())).collect(),
        Err(_) => Some(path.to_path_buf())
            .filter(|path| path.extension().is_some_and(|ending| ending == "rs"))
            .into_iter()
            .collect(),
    }
}

/// The forbidden names that `source` uses outside comments, strings and tests. A module counts in
/// imports and paths only, and a name that ends in `(` where it is called on a type.
fn offences<'a>(source: &str, forbidden: &[&'a str]) -> Vec<&'a str> {
    let code = source
        .split("#[cfg(test)]")
        .next()
        .unwrap()
        .lines()
        .filter(|line| !line.trim_start().starts_with("//"));
    let code = code.collect::<Vec<_>>().join("\n");
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let imports: Vec<&str> = code
        .split("use ")
        .skip(1)
        .filter_map(|rest| rest.split_once(';'))
        .map(|(import, _)| import)
        .filter(|import| !import.contains('"'))
        .collect();
    let is_used = |name: &&str| match name.ends_with('(') {
        true => code.contains(&format!("::{name}")),
        false => {
            let stands_alone = |at: usize| !code[..at].ends_with(is_word);
            imports.iter().any(|import| import.split(|c| !is_word(c)).any(|word| word == *name))
                || ["::", "!"].iter().any(|after| {
                    code.match_indices(&format!("{name}{after}")).any(|(at, _)| stands_alone(at))
                })
        }
    };
    forbidden.iter().copied().filter(is_used).collect()
}

#[test]
fn pure_modules_do_no_io_and_adapters_know_no_driver() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut found = Vec::new();
    for path in sources(&root).into_iter().filter(|path| !path.ends_with("tests.rs")) {
        let module = path
            .strip_prefix(&root)
            .unwrap()
            .with_extension("")
            .iter()
            .next()
            .unwrap()
            .to_str()
            .unwrap()
            .to_string();
        let forbidden = match module.as_str() {
            name if PURE.contains(&name) => {
                [&NETWORK_AND_CLOCK[..], &FILES, &ADAPTERS, &DRIVERS].concat()
            }
            name if ADAPTERS.contains(&name) => [&NETWORK_AND_CLOCK[..], &DRIVERS].concat(),
            "cli" | "daemon" if !path.starts_with(root.join("daemon/mqtt")) => vec!["rumqttc"],
            "daemon" | "lib" | "main" => Vec::new(),
            name => panic!("{name} belongs to no layer"),
        };
        found.extend(
            offences(&std::fs::read_to_string(&path).unwrap(), &forbidden)
                .into_iter()
                .map(|name| format!("{} uses {name}", path.display())),
        );
    }
    assert_eq!(found, [""; 0]);
}

#[test]
fn the_check_sees_io_however_it_is_written() {
    let forbidden = [&NETWORK_AND_CLOCK[..], &FILES].concat();
    for source in [
        "use std::{fmt, fs};",
        "fn f() { std::io::stdin(); }",
        "fn f() { jiff::Timestamp::now(); }",
        "fn f() { println!(); }",
    ] {
        assert_eq!(offences(source, &forbidden).len(), 1, "{source}");
    }
    assert_eq!(
        offences("// std::fs\nfn f(net: f64) -> f64 { ratio::of(net) }", &forbidden),
        [""; 0]
    );
}
