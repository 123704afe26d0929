# shellcheck shell=bash
# A Rust program written for a release still compiles: cargo-semver-checks, on each crate that can be depended on.

need_crate cargo-semver-checks 0.51.0 --locked
need_command python3 python3

target=${CARGO_TARGET_DIR:-$PWD/target}/semver
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# features TREE: a line `CRATE FEATURE` for each feature of each published Rust library. All have `default`.
features() {
    cargo metadata --no-deps --format-version 1 --manifest-path "$1/Cargo.toml" | python3 -c '
import json, sys
for package in json.load(sys.stdin)["packages"]:
    if package["publish"] != [] and any("lib" in target["kind"] for target in package["targets"]):
        for feature in {"default", *package["features"]}:
            print(package["name"], feature)' | sort
}

# describe TREE TARGET_DIR: rustdoc's JSON for $crates. Left to itself, the tool would build each one's dependencies anew.
describe() {
    RUSTC_BOOTSTRAP=1 \
        RUSTDOCFLAGS='-Zunstable-options --output-format=json --document-private-items --document-hidden-items --cap-lints=allow' \
        cargo doc --quiet --locked --no-deps --lib --all-features --manifest-path "$1/Cargo.toml" --target-dir "$2" \
        "${crates[@]/#/--package=}"
}

# An item may be hidden from the docs, but must keep working. So the check sees a copy in which nothing is hidden.
mkdir "$work/current"
git ls-files -z --cached --others --exclude-standard | tar -c --null --ignore-failed-read -T - | tar -x -C "$work/current"
find "$work/current" -name '*.rs' -exec sed -i 's/#!\?\[doc(hidden)\]//' {} +

status=0
for release in tests/releases/*; do
    commit=${release##*/}
    unpack_commit "$commit" "$work/$commit"
    features "$work/$commit" >"$work/released"
    features . | comm -23 "$work/released" - | sed 's/^/error: this feature is gone: /' | { ! grep .; }

    mapfile -t crates < <(cut -d' ' -f1 "$work/released" | uniq)
    describe "$work/$commit" "$target/$commit"
    describe "$work/current" "$target/current"
    for crate in "${crates[@]}"; do
        json=doc/${crate//-/_}.json
        echo "$crate against $commit"
        # The versions may be equal, from which the tool would infer nothing. A minor release may add, but not break.
        cargo semver-checks --release-type minor \
            --baseline-rustdoc "$target/$commit/$json" --current-rustdoc "$target/current/$json" || status=1
    done
done
exit "$status"
