# shellcheck shell=bash
# A few seconds for each fuzz target, so that they keep building and their seeds keep passing.

cargo fmt --manifest-path fuzz/Cargo.toml --check
cargo clippy --quiet --locked --manifest-path fuzz/Cargo.toml --all-targets -- -D warnings
fuzz/run 3
