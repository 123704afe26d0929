# shellcheck shell=bash
# The Python package: mypy on its source, then pytest and a check of its stub against the installed wheel,
# with a fake PyTorch and then with the real one.

need_pip python ruff mypy maturin pytest polars pandas
need_pip python pandas-stubs
python=$TOOLS/python/bin/python

"$python" -m mypy --strict --cache-dir target/mypy ffi/python/python/gpulse

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
build_workspace
install_wheel "$work"

"$work/env/bin/python" -m pytest --quiet -p no:cacheprovider ffi/python/tests --ignore ffi/python/tests/real_torch
(cd "$work" && env/bin/python -m mypy.stubtest --concise gpulse._native)

# The same wheel beside the real PyTorch. TensorBoard is from PyPI, since conda-forge's wants another protobuf.
need_conda torch 'pytorch-cpu>=2.14' pip
need_pip torch tensorboard pytest
"$TOOLS/torch/bin/python" -m venv --without-pip --system-site-packages "$work/torch"
"$work/torch/bin/python" -m pip install --quiet --disable-pip-version-check --no-index "$work"/*-abi3-*.whl
"$work/torch/bin/python" -m pytest --quiet -p no:cacheprovider ffi/python/tests/real_torch
