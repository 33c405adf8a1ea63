//! No modules import each other in a ring, at any depth.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use crate::layers::sources;

type Name = Vec<String>;
/// Each module's code, outside tests and comments.
type Crate = BTreeMap<Name, String>;

fn modules() -> Crate {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let files = sources(&root).into_iter().filter(|path| !path.ends_with("tests.rs"));
    let module = |path: std::path::PathBuf| {
        let name = path.strip_prefix(&root).unwrap().with_extension("");
        let parts = name.iter().map(|part| part.to_str().unwrap().to_string());
        let text = std::fs::read_to_string(&path).unwrap();
        let lines = text.split("#[cfg(test)]").next().unwrap().lines();
        let code: Vec<_> = lines.filter(|line| !line.trim_start().starts_with("//")).collect();
        (parts.filter(|part| part != "mod").collect(), code.join("\n"))
    };
    files.map(module).collect()
}

/// Adds each path of the tree that `text` starts with, and gives the text after it.
fn expand<'a>(mut text: &'a str, mut path: Name, paths: &mut Vec<Name>) -> &'a str {
    loop {
        text = text.trim_start();
        if text.starts_with('{') {
            while !text.starts_with('}') {
                text = expand(&text[1..], path.clone(), paths);
                text = &text[text.find([',', '}']).unwrap()..];
            }
            return &text[1..];
        }
        let (word, rest) =
            text.split_at(text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap());
        match word {
            "crate" => path.clear(),
            "super" => _ = path.pop(),
            "" => return rest,
            _ => path.push(word.into()),
        }
        let Some(rest) = rest.strip_prefix("::") else {
            paths.push(path);
            return rest;
        };
        text = rest;
    }
}

/// What a module names after any of these.
fn paths(all: &Crate, module: &Name, marks: &[&str]) -> Vec<Name> {
    let (code, mut paths) = (&all[module], Vec::new());
    for (at, mark) in marks.iter().flat_map(|mark| code.match_indices(mark)) {
        if !code[..at].ends_with("::") {
            expand(&code[at + mark.rfind(' ').unwrap_or(0)..], module.clone(), &mut paths);
        }
    }
    paths
}

/// The module in which an item is written, though another may pass it on.
fn home(all: &Crate, path: &Name) -> Name {
    let depth = (0..=path.len()).rfind(|depth| all.contains_key(&path[..*depth])).unwrap_or(0);
    let module = path[..depth].to_vec();
    let passed_on = (depth > 0).then(|| paths(all, &module, &["\nuse ", "\npub use "]));
    let is_it =
        |it: &Name| it.last() == path.get(depth) && it.len() > depth + 1 && it.starts_with(&module);
    passed_on.into_iter().flatten().find(is_it).map_or(module, |source| home(all, &source))
}

/// Modules side by side in a folder, less each that imports none of the rest or that none imports.
fn in_rings(all: &Crate) -> BTreeSet<[String; 2]> {
    let mut imports = BTreeSet::new();
    for module in all.keys() {
        for other in paths(all, module, &["crate::", "super::"]).iter().map(|it| home(all, it)) {
            if let Some(depth) = module.iter().zip(&other).position(|(a, b)| a != b) {
                imports.insert([module, &other].map(|name| name[..=depth].join("::")));
            }
        }
    }
    loop {
        let before = imports.clone();
        imports.retain(|[from, to]| {
            before.iter().any(|it| it[0] == *to) && before.iter().any(|it| it[1] == *from)
        });
        if imports == before {
            return imports;
        }
    }
}

#[test]
fn no_modules_import_each_other_in_a_ring() {
    assert_eq!(in_rings(&modules()), BTreeSet::new());
}

#[test]
fn a_ring_is_seen_between_folders_and_inside_one() {
    for (module, import, ring) in [
        (&["time"][..], "use crate::{names::list, engine::Engine};", ["time", "engine"]),
        (&["engine", "output"], "use super::Plan;", ["engine::output", "engine::plan"]),
    ] {
        let mut all = modules();
        let name = |parts: &[&str]| Name::from_iter(parts.iter().map(|it| it.to_string()));
        all.get_mut(&name(module)).unwrap().push_str(import);
        all.get_mut(&name(&["engine", "plan"])).unwrap().push_str("use super::{output::Loss};");
        assert!(in_rings(&all).contains(&ring.map(String::from)), "{import}");
    }
}
