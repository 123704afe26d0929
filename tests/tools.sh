# shellcheck shell=bash
# Installs what the test steps need, once, outside the repository. Sourced by tests/run.

TOOLS=${GPULSE_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/gpulse-tools}
mkdir -p "$TOOLS/bin"
export PATH=$TOOLS/bin:$PATH

have() { command -v "$1" >/dev/null 2>&1; }

as_root() { if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi; }

# need_apt PACKAGE...: Debian packages.
need_apt() {
    local missing=() package
    for package; do
        dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
    done
    [ ${#missing[@]} = 0 ] && return
    have apt-get || { echo "error: install these first: ${missing[*]}" >&2; return 1; }
    as_root apt-get update -qq
    as_root env DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=300 install -y -qq \
        --no-install-recommends "${missing[@]}" >/dev/null
}

# need_command COMMAND PACKAGE: a program from wherever it is already, else from Debian.
need_command() { have "$1" || need_apt "$2"; }

# need_crate NAME VERSION [OPTION...]: a cargo tool. Unoptimised, since compiling takes longer than running. That goes for
# its dependencies too, which a tool's own manifest may ask to have optimised.
need_crate() {
    grep -qs "^\"$1 $2 " "$TOOLS/.crates.toml" ||
        CARGO_PROFILE_DEV_DEBUG=false cargo install --quiet --debug --root "$TOOLS" --version "$2" "$1" \
            --config 'profile.dev.package."*".opt-level=0' "${@:3}"
}

# need_pip ENV REQUIREMENT...: Python packages, in the virtual environment $TOOLS/ENV.
need_pip() {
    local env=$TOOLS/$1
    shift
    grep -qsxF "$*" "$env/installed" && return
    need_command python3 python3
    python3 -c 'import ensurepip' 2>/dev/null || need_apt python3-venv
    [ -x "$env/bin/pip" ] || python3 -m venv "$env"
    "$env/bin/pip" install --quiet "$@"
    echo "$*" >>"$env/installed"
}

# need_conda ENV ARGUMENT...: conda-forge packages, in $TOOLS/ENV.
need_conda() {
    local env=$TOOLS/$1
    shift
    grep -qsxF -- "$*" "$env/installed" && return
    if ! have micromamba; then
        need_command curl curl
        curl -fsSL -o "$TOOLS/bin/micromamba" \
            https://github.com/mamba-org/micromamba-releases/releases/latest/download/micromamba-linux-64
        chmod +x "$TOOLS/bin/micromamba"
    fi
    rm -rf "$env"
    micromamba create --quiet --yes --prefix "$env" --channel conda-forge "$@" >/dev/null
    echo "$*" >"$env/installed"
}

# cargo_for TARGET STD_CRATES SUBCOMMAND ARGUMENT...: cargo for another target. Where rustup cannot
# supply that target's standard library, STD_CRATES are built from source.
cargo_for() {
    local target=$1 crates=$2 subcommand=$3
    shift 3
    if [ -d "$(rustc --print target-libdir --target "$target")" ] || timeout 120 rustup target add "$target" 2>/dev/null; then
        cargo "$subcommand" --target "$target" "$@"
    else
        need_conda rust-src --no-deps "rust-src=$(rustc -V | cut -d' ' -f2)"
        RUSTC_BOOTSTRAP=1 __CARGO_TESTS_ONLY_SRC_ROOT=$TOOLS/rust-src/lib/rustlib/src/rust/library \
            cargo "$subcommand" --target "$target" "-Zbuild-std=$crates" "$@"
    fi
}

# build_workspace: the command, the C libraries and the fake NVML. Every step asks for the same set of packages, because
# another set would resolve features differently and be built again.
build_workspace() { cargo build --quiet --locked --workspace --exclude gpulse-python; }

# install_wheel FOLDER: builds the Python package into the new environment FOLDER/env, which also sees the test tools.
install_wheel() {
    local python=$TOOLS/python/bin/python packages='import sysconfig; print(sysconfig.get_path("purelib"))'
    need_pip python maturin
    "$TOOLS/python/bin/maturin" build --quiet --locked --profile dev --strip --interpreter "$python" --out "$1"
    "$python" -m venv --without-pip "$1/env"
    "$python" -c "$packages" >"$("$1/env/bin/python" -c "$packages")/tools.pth"
    "$1/env/bin/python" -m pip install --quiet --disable-pip-version-check --no-index "$1"/*-abi3-*.whl
}

# unpack_commit COMMIT FOLDER: that commit's files.
unpack_commit() {
    git cat-file -e "$1^{commit}" || { echo "error: this clone lacks commit $1; run: git fetch --unshallow" >&2; return 1; }
    mkdir "$2"
    git archive "$1" | tar -x -C "$2"
}

# need_nvml_header: NVIDIA's nvml.h, which its licence keeps out of the repository.
need_nvml_header() {
    need_pip nvml nvidia-nvml-dev-cu12==12.9.79
    NVML_INCLUDE=$(dirname "$(find "$TOOLS/nvml" -name nvml.h)")
    export NVML_INCLUDE
}
