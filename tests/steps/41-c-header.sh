# shellcheck shell=bash
# The committed header is what the Rust code gives.

ffi/generate-header | diff -u ffi/include/gpulse.h - || {
    echo 'error: the header has drifted; run: ffi/generate-header >ffi/include/gpulse.h' >&2
    exit 1
}
