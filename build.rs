//! Puts the code that a daemon runs in one place. The kernel maps code in large pieces, so
//! scattered among the rest it would take 4 MB more of a gateway's memory.

use std::env::var;

fn main() {
    println!("cargo::rerun-if-changed=deploy/resident.ld");
    let is = |name: &str, value: &str| var(name).is_ok_and(|it| it == value);
    // Only LLD, which Rust uses on this target, gets through the script in seconds.
    let has_lld = is("TARGET", "x86_64-unknown-linux-gnu")
        && var("RUSTC_LINKER").is_err()
        && !var("CARGO_ENCODED_RUSTFLAGS").is_ok_and(|flags| flags.contains("link"));
    if has_lld && is("PROFILE", "release") {
        let root = env!("CARGO_MANIFEST_DIR");
        println!("cargo::rustc-link-arg-bins=-Wl,-T,{root}/deploy/resident.ld");
    }
}
