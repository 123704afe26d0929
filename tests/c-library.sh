# shellcheck shell=bash
# Installs the C library in $work/usr, beside the fake NVML, and goes to $work. Sourced by the steps that build against it.

need_command cmake cmake
need_command pkg-config pkg-config
need_command g++ g++

repo=$PWD
target=${CARGO_TARGET_DIR:-$repo/target}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

build_workspace
DESTDIR=$work ffi/install --prefix /usr --from "$target/debug"
DESTDIR=$work ffi/install --prefix /usr --freestanding
ln -s "$target/debug/libgpulse_fake_nvml.so" "$work/usr/lib/libnvidia-ml.so.1"
ln -s "$target/debug/libgpulse_rdc.so" "$work/usr/lib"
cd "$work" || exit

export PKG_CONFIG_PATH=$work/usr/lib/pkgconfig CFLAGS CXXFLAGS
CFLAGS='-g -Wall -Wextra -Wpedantic -Werror -fsanitize=address,undefined -fno-sanitize-recover=all'
CXXFLAGS="$CFLAGS -std=c++11"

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

# c_examples FOLDER [PREFIX]: builds the C and C++ examples there, and checks what they print.
c_examples() {
    local built
    built=$(mktemp -d -p "$work")
    cmake -S "$1" -B "$built" -DCMAKE_PREFIX_PATH="${2:-$work/usr}" -DCMAKE_CUDA_COMPILER=NOTFOUND >/dev/null
    cmake --build "$built" --parallel 2 >/dev/null
    on_fake 'power=350' "$built/watch" | shows '^350.0 W$'
    on_fake 'gpus=2; gpu=1 fan=40' "$built/event_loop" | shows '^gpu 1 fan: 40 %$'
    on_fake '' "$built/phases" | shows 'infer +5 '
    on_fake '' "$built/freestanding" 2>own | "$target/debug/gpulse" report - | shows 'busy +1 .*4\.00 kJ'
    shows '^busy: (399[89]|400[01]) J$' <own

    # Marks from C++ reach a recorder around the program, as well as its own monitor.
    on_fake '' gpulse run -- "$built/phases" 2>&1 >/dev/null | shows 'infer +5 '
}
