# shellcheck shell=bash
# What was written for a release still works: its C, C++ and Python examples run, and its recordings open whole.

. tests/c-library.sh
(cd "$repo" && install_wheel "$work")

# c_programs TREE: its examples, built with today's headers and then with its own, as a program compiled back then was.
c_programs() {
    c_examples "$1/ffi/examples"
    cp -a usr "$1/usr"
    cp "$1"/ffi/include/* "$1/usr/include"
    c_examples "$1/ffi/examples" "$1/usr"

    local declared exported
    declared=$(grep -v '^ *//' "$1/ffi/include/gpulse.h" | grep -oP '\bgpulse_\w+(?=\()' | sort -u)
    exported=$(nm --dynamic --defined-only --format=just-symbols usr/lib/libgpulse.so | sort)
    comm -23 <(echo "$declared") <(echo "$exported") | sed 's/$/ is no longer exported/' | lacks .
}

# python_programs TREE
python_programs() {
    PYTHONPATH=$repo/ffi/python/tests/fake_torch on_fake 'power=350' gpulse run -- \
        "$work/env/bin/python" -B "$repo/tests/promises/with_fake_tensors.py" "$1/ffi/python/examples/pytorch_phases.py" \
        2>report || { cat report >&2; return 1; }
    for phase in matmul copy cumsum stall; do shows "$phase +100 " <report; done
}

# recordings TREE: for each one, its path and how many samples and occurrences of phases come out of it.
recordings() (
    cd "$1" || exit
    find . -name '*.gpulse' -printf '%P\n' | LC_ALL=C sort | while read -r path; do
        "$target/debug/gpulse" report --json "$path" >summary.json
        python3 -c 'import json; [i] = json.load(open("summary.json"))["inputs"]; assert not (i["skipped"] or i["warnings"]), i'
        samples=$("$target/debug/gpulse" export --format jsonl "$path" | wc -l)
        phases=$("$target/debug/gpulse" export --format phases "$path" | tail -n +2 | wc -l)
        echo "$path $samples $phases"
    done
)

for release in "$repo"/tests/releases/*; do
    commit=${release##*/}
    (cd "$repo" && unpack_commit "$commit" "$work/$commit")
    recordings "$work/$commit" | diff -u <(grep -v '^#' "$release") -
    c_programs "$work/$commit"
    python_programs "$work/$commit"
    echo "$commit: its examples run, and its recordings open whole"
done
