# shellcheck shell=bash
# The Python package: mypy on its source, then pytest and a check of its stub against the installed wheel.

need_pip python ruff mypy maturin pytest polars pandas
need_pip python pandas-stubs
python=$TOOLS/python/bin/python

"$python" -m mypy --strict --cache-dir target/mypy ffi/python/python/gpulse

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
build_workspace
install_wheel "$work"

"$work/env/bin/python" -m pytest --quiet -p no:cacheprovider ffi/python/tests
(cd "$work" && env/bin/python -m mypy.stubtest --concise gpulse._native)
