# shellcheck shell=bash
# The C library as its users get it: installed, built against, and run under ASan and UBSan on the fake NVML.

need_command cmake cmake
need_command pkg-config pkg-config
need_command g++ g++

repo=$PWD
target=${CARGO_TARGET_DIR:-$repo/target}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

cargo build --quiet --locked --workspace --exclude gpulse-python
DESTDIR=$work ffi/install --prefix /usr --from "$target/debug"
DESTDIR=$work ffi/install --prefix /usr --freestanding
ln -s "$target/debug/libgpulse_fake_nvml.so" "$work/usr/lib/libnvidia-ml.so.1"
ln -s "$target/debug/libgpulse_rdc.so" "$work/usr/lib"
cd "$work" || exit

export PKG_CONFIG_PATH=$work/usr/lib/pkgconfig CFLAGS CXXFLAGS
CFLAGS='-g -Wall -Wextra -Wpedantic -Werror -fsanitize=address,undefined -fno-sanitize-recover=all'
CXXFLAGS="$CFLAGS -std=c++11"
read -ra flags <<<"$CFLAGS -std=c11 -D_POSIX_C_SOURCE=200809L $(pkg-config --cflags gpulse)"
read -ra libs <<<"$(pkg-config --libs gpulse)"

# on_fake SCRIPT COMMAND...: runs it in a folder of its own, where the fake NVML is the only source.
# Some kernels' randomised addresses collide with AddressSanitizer's, so those are switched off where that is allowed.
on_fake() (
    cd "$(mktemp -d -p "$work")" || exit
    fixed=(setarch -R)
    "${fixed[@]}" true 2>/dev/null || fixed=()
    FAKE_NVML=$1 LD_LIBRARY_PATH=$work/usr/lib PATH=$target/debug:$PATH GPULSE_SYSFS=$PWD GPULSE_RDC_SOURCE=nvml \
        timeout 200 "${fixed[@]}" "${@:2}"
)

# shows PATTERN: fails unless a line of the input matches.
shows() {
    local output
    output=$(cat)
    grep -qE -- "$1" <<<"$output" || { printf 'error: no line matches %s in:\n%s\n' "$1" "$output" >&2; return 1; }
}

# lacks PATTERN: fails if a line of the input matches.
lacks() { ! grep -E -- "$1" || { echo "error: the lines above must not be there" >&2; return 1; }; }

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

cmake -S "$repo/ffi/examples" -B examples -DCMAKE_PREFIX_PATH="$work/usr" -DCMAKE_CUDA_COMPILER=NOTFOUND >/dev/null
cmake --build examples --parallel 2 >/dev/null
on_fake 'power=350' "$work/examples/watch" | shows '^350.0 W$'
on_fake 'gpus=2; gpu=1 fan=40' "$work/examples/event_loop" | shows '^gpu 1 fan: 40 %$'
on_fake '' "$work/examples/phases" | shows 'infer +5 '
on_fake '' "$work/examples/freestanding" 2>own | "$target/debug/gpulse" report - | shows 'busy +1 .*4\.00 kJ'
shows '^busy: (399[89]|400[01]) J$' <own
on_fake 'power=350' "$target/debug/gpulse-example" | shows 'work +1 '

# Marks from C++ reach a recorder around the program, as well as its own monitor.
on_fake '' gpulse run -- "$work/examples/phases" 2>&1 >/dev/null | shows 'infer +5 '

# The Rust example has none of the command's dependencies.
cargo tree --manifest-path "$repo/ffi/examples/rust/Cargo.toml" --edges normal | lacks 'clap|anyhow|signal-hook'
echo 'The examples ran.'
