//! Links with the board's memory map.

fn main() {
    println!("cargo::rerun-if-changed=link.x");
    println!("cargo::rustc-link-arg=-T{}/link.x", env!("CARGO_MANIFEST_DIR"));
    // Functions that compile to the same code are kept once.
    println!("cargo::rustc-link-arg=--icf=all");
}
