# shellcheck shell=bash
# The engine on a Cortex-M4F: no allocator, no panic path, within its budget, and with the host's results.

need_command qemu-system-arm qemu-system-arm
need_command python3 python3

target=${CARGO_TARGET_DIR:-$PWD/target}
firmware=(--quiet --manifest-path tests/firmware/Cargo.toml --target-dir "$target/firmware" --profile firmware)
cargo fmt --check --manifest-path tests/firmware/Cargo.toml
cargo_for thumbv7em-none-eabihf core build "${firmware[@]}"
cargo_for thumbv7em-none-eabihf core clippy "${firmware[@]}" -- -D warnings
cargo_for thumbv7em-none-eabihf core clippy --quiet --locked -p gpulse-ffi --no-default-features -- -D warnings

build_workspace
tests/firmware/check "$target/firmware/thumbv7em-none-eabihf/firmware" "$target/debug/gpulse"
