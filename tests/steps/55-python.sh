# shellcheck shell=bash
# The Python package: mypy on its source, then pytest and a check of its stub against the installed wheel.

need_pip python ruff mypy maturin pytest polars pandas
need_pip python pandas-stubs
python=$TOOLS/python/bin/python

"$python" -m mypy --strict --cache-dir target/mypy ffi/python/python/gpulse

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cargo build --quiet --locked -p gpulse-fake-nvml -p gpulse-ffi
"$TOOLS/python/bin/maturin" build --quiet --locked --profile dev --strip --interpreter "$python" --out "$work"

# An environment of its own for the wheel, which borrows the tools.
"$python" -m venv --without-pip "$work/env"
packages='import sysconfig; print(sysconfig.get_path("purelib"))'
"$python" -c "$packages" >"$("$work/env/bin/python" -c "$packages")/tools.pth"
"$work/env/bin/python" -m pip install --quiet --disable-pip-version-check --no-index "$work"/*-abi3-*.whl

"$work/env/bin/python" -m pytest --quiet -p no:cacheprovider ffi/python/tests
(cd "$work" && env/bin/python -m mypy.stubtest --concise gpulse._native)
