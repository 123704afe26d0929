# shellcheck shell=bash
# Each way of installing gpulse, outside the checkout. The git URLs see what is committed.

repository=$PWD
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# try NAME COMMAND...: the demo and the viewer work through that command, in an empty folder.
try() (
    mkdir "$work/try-$1"
    cd "$work/try-$1" || exit
    "${@:2}" demo >report 2>notes
    grep -q 'NVIDIA H100' report
    grep -q '<script' gpulse-demo.html
    "${@:2}" view "$repository/tests/fixtures/recordings/format-1-h100.gpulse" -o page.html 2>notes
    grep -q '<script' page.html
    echo "$1: demo and view work"
)

# pip_install NAME WHAT: into a new virtual environment.
pip_install() {
    python3 -m venv "$work/$1"
    "$work/$1/bin/pip" install --quiet --disable-pip-version-check "$2"
    try "$1" "$work/$1/bin/gpulse"
}

.ci/release
tar -C "$work" --strip-components 1 -xzf target/dist/gpulse-*.tar.gz
old=$TOOLS/glibc-2.28
libraries=$old/x86_64-conda-linux-gnu/sysroot/lib64
try glibc-2.28 "$libraries/ld-linux-x86-64.so.2" --library-path "$libraries:$old/lib" "$work/bin/gpulse"
pip_install wheel target/dist/gpulse-*-manylinux_2_28_x86_64.whl

crates=(gpulse-core gpulse-parsers gpulse-report gpulse)
cargo package --quiet --locked --no-verify --allow-dirty "${crates[@]/#/--package=}"
patches=()
for crate in "${crates[@]}"; do
    mkdir -p "$work/crates/$crate"
    tar -C "$work/crates/$crate" --strip-components 1 -xzf "target/package/$crate"-[0-9]*.crate
    ls "$work/crates/$crate"/{README.md,LICENSE-APACHE,LICENSE-MIT} >/dev/null
    # Nothing is published, so the packages stand in for the registry.
    [ "$crate" = gpulse ] || patches+=(--config "patch.crates-io.$crate.path='$work/crates/$crate'")
done

# Unoptimised, and sharing their dependencies, to save time.
cd "$work" || exit
export CARGO_TARGET_DIR=$repository/target/install CARGO_PROFILE_DEV_DEBUG=false
cargo install --quiet --debug --root from-crates --path crates/gpulse "${patches[@]}"
try from-crates "$work/from-crates/bin/gpulse"
cargo install --quiet --debug --root from-git --locked --git "file://$repository" gpulse
try from-git "$work/from-git/bin/gpulse"
MATURIN_PEP517_ARGS='--profile dev' pip_install pip-git "git+file://$repository"
