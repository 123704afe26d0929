# shellcheck shell=bash
# The parsers' own tests, compiled to WASM and run under node. Every test that passes natively must pass there too.

need_command node nodejs
if [ ! -d "$(rustc --print target-libdir --target wasm32-wasip1)" ]; then
    # A standard library that is built from source brings no C library with it.
    need_apt wasi-libc
    libc=/usr/lib/wasm32-wasi
    export CARGO_TARGET_WASM32_WASIP1_RUSTFLAGS="-L$libc -Clink-self-contained=no -Clink-arg=$libc/crt1-command.o"
fi
export CARGO_TARGET_WASM32_WASIP1_RUNNER=$PWD/web-demo/tests/wasi
# Otherwise insta would start cargo to find it.
export INSTA_WORKSPACE_ROOT=$PWD

passed() { grep '^test .* \.\.\. ok$' | sort; }
# The snapshot tests are native only. For WASM, the viewer step compares the report on every fixture instead.
tests=(--locked -p gpulse-parsers --tests -- --skip snapshots::)
native=$(cargo test "${tests[@]}" | passed)
wasm=$(cargo_for wasm32-wasip1 std,panic_abort test "${tests[@]}" | tee >(grep -v ' ok$' >&2) | passed)
diff <(echo "$native") <(echo "$wasm")
echo "$(wc -l <<<"$wasm") parser tests pass both natively and as WASM"
