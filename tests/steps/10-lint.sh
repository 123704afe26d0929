# shellcheck shell=bash
# The usual linters, on all code, tests too.

cargo fmt --all --check
cargo clippy --locked --workspace --all-targets -- -D warnings
RUSTDOCFLAGS='-D warnings' cargo doc --quiet --no-deps -p gpulse -p gpulse-core -p gpulse-parsers -p gpulse-report

need_command python3 python3
tests/import-cycles

# scripts EXTENSION INTERPRETER: the files in that language, by name or by first line.
scripts() { { git ls-files "*.$1"; git grep -n "^#!.*$2" | sed -n 's/:1:.*//p'; } | sort -u; }

need_command shellcheck shellcheck
scripts sh 'sh$' | xargs shellcheck --external-sources

need_pip python ruff mypy
scripts py python | xargs --no-run-if-empty "$TOOLS/python/bin/ruff" check --quiet
scripts py python | xargs --no-run-if-empty "$TOOLS/python/bin/ruff" format --check --quiet
"$TOOLS/python/bin/mypy" --strict --cache-dir target/mypy tests/import-cycles
