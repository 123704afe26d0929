# shellcheck shell=bash
# Unit, property, documentation and end-to-end tests.

cargo test --locked --workspace --no-fail-fast --quiet
