# shellcheck shell=bash
# Has a C compiler compare our constants, struct layouts and function types with NVIDIA's real header.

need_nvml_header
need_command cc gcc
# The whole workspace is named so that the build of the Rust tests is reused.
output=$(cargo test --locked --workspace --lib --quiet the_binding_matches_the_header -- --ignored) || true
grep 'ok. 1 passed' <<<"$output" || { echo "$output" >&2; exit 1; }
