# shellcheck shell=bash
# Runs conda-forge's prmon and ours on one job and one mock nvidia-smi, compares them, and has its scripts read our file.

. tests/cluster/common.sh
need_conda prmon prmon=3.2.0
# Its script for compressing a file fails on pandas 3.
need_pip plot 'pandas<3' matplotlib
# prmon walks the tree with it, where the kernel does not list children.
need_command pstree psmisc

prepare
isolated "$TOOLS/plot/bin/python" tests/cluster/compare_prmon.py "$GPULSE" "$TOOLS/prmon/bin" "$WORK"
