# shellcheck shell=bash
# The C library as its users get it: installed, built against, and run under ASan and UBSan on the fake NVML.

. tests/c-library.sh
read -ra flags <<<"$CFLAGS -std=c11 -D_POSIX_C_SOURCE=200809L $(pkg-config --cflags gpulse)"
read -ra libs <<<"$(pkg-config --libs gpulse)"

# c_tests NAME LIBRARY...: builds ffi/tests/NAME.c, and runs each of its tests.
c_tests() {
    local tests name script
    cc "${flags[@]}" -o "$1" "$repo/ffi/tests/$1.c" "${@:2}" -ldl -lm -lpthread
    tests=$(on_fake '' "$work/$1")
    while read -r name script; do
        on_fake "$script" "$work/$1" "$name" </dev/null || { echo "error: $1.c: $name failed" >&2; return 1; }
    done <<<"$tests"
    echo "$1.c: $(wc -l <<<"$tests") passed"
}

c_tests monitor "${libs[@]}"
c_tests engine "${libs[@]}"
c_tests engine usr/lib/libgpulse-freestanding.a
c_tests rdc_host
readelf --dynamic monitor | shows 'NEEDED.*libgpulse\.so\.1'

# The freestanding library links with nothing but the routines that a C compiler always needs, and cannot panic.
mapfile -t roots < <(grep -oE 'gpulse_(engine_|metric_|status_text)\w*\(' usr/include/gpulse.h | sed 's/^/-u/; s/($//')
ld -o bare --gc-sections --entry 0 --defsym={memcpy,memmove,memset,memcmp,bcmp}=0 "${roots[@]}" usr/lib/libgpulse-freestanding.a
nm --demangle bare | lacks 'panic|rust_begin_unwind'

c_examples "$repo/ffi/examples"
on_fake 'power=350' "$target/debug/gpulse-example" | shows 'work +1 '

# The Rust example has none of the command's dependencies.
cargo tree --manifest-path "$repo/ffi/examples/rust/Cargo.toml" --edges normal | lacks 'clap|anyhow|signal-hook'
echo 'The examples ran.'
