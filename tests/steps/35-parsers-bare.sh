# shellcheck shell=bash
# The line parsers build for a microcontroller, with no heap.

cargo_for thumbv7em-none-eabihf core build --quiet --locked -p gpulse-parsers --no-default-features
