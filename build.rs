//! Links release builds at a fixed address, as Go links kustomize. Relocating the binary at each start
//! is a fifth of the cost of rendering a typical tree. A controller starts once and faces other
//! people's input, so the image turns on the `aslr` feature and keeps the random address.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let is = |name: &str, value: &str| env::var(name).is_ok_and(|found| found == value);
    let is_gnu_linux = is("CARGO_CFG_TARGET_OS", "linux") && is("CARGO_CFG_TARGET_ENV", "gnu");
    if is_gnu_linux && is("PROFILE", "release") && !is("CARGO_FEATURE_ASLR", "1") {
        println!("cargo::rustc-link-arg-bins=-no-pie");
        // With the unwinder linked in, there is one library less to load.
        let unwinder = "-Wl,--whole-archive,-l:libgcc_eh.a,--no-whole-archive";
        println!("cargo::rustc-link-arg-bins={unwinder}");
    }
}
