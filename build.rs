//! Puts the code that a daemon runs in one place. The kernel maps code in large pieces, so
//! scattered among the rest it would take 4 MB more of a gateway's memory.

use std::env::var;

fn main() {
    println!("cargo::rerun-if-changed=deploy/resident.ld");
    // These linkers cannot add to their own script.
    let flags = var("CARGO_ENCODED_RUSTFLAGS").unwrap_or_default();
    let is_supported = ["mold", "gold", "wild"].iter().all(|linker| !flags.contains(linker));
    if is_supported && var("PROFILE").is_ok_and(|profile| profile == "release") {
        println!(
            "cargo::rustc-link-arg-bins=-Wl,-T,{}/deploy/resident.ld",
            env!("CARGO_MANIFEST_DIR")
        );
    }
}
