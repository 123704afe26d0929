# shellcheck shell=bash
# What the checks against real cluster software share. Sourced in the repository's root, after tests/tools.sh.

# Builds gpulse, and sets GPULSE to it, WORK to a temporary folder, and FAKE to a folder that holds the fake NVML.
prepare() {
    build_workspace
    local built=${CARGO_TARGET_DIR:-$PWD/target}/debug
    WORK=$(mktemp -d)
    trap 'rm -rf "$WORK"' EXIT
    GPULSE=$built/gpulse FAKE=$WORK/lib GPULSE_SYSFS=$WORK/no-sysfs
    mkdir "$FAKE"
    ln -s "$built/libgpulse_fake_nvml.so" "$FAKE/libnvidia-ml.so.1"
}

# eventually WHAT COMMAND...: waits until the command succeeds.
eventually() {
    local what=$1 deadline=$((SECONDS + 90))
    shift
    until "$@" >/dev/null 2>&1; do
        [ $SECONDS -lt $deadline ] || { echo "error: gave up waiting until $what" >&2; return 1; }
        sleep 0.5
    done
    echo "ok: $what"
}

# isolated COMMAND...: runs it as root of a machine that has only loopback, and ends all that it started when it ends.
isolated() {
    need_apt iproute2
    local namespaces=(unshare --net --uts --mount --pid --fork --kill-child --mount-proc)
    set -- env PATH="$PATH:/usr/sbin" WORK="$WORK" FAKE="$FAKE" GPULSE="$GPULSE" GPULSE_SYSFS="$GPULSE_SYSFS" \
        sh -c 'ip link set lo up && mount -t sysfs sysfs /sys && exec "$@"' sh "$@"
    if [ "$(id -u)" != 0 ] && "${namespaces[@]}" --map-root-user true 2>/dev/null; then
        "${namespaces[@]}" --map-root-user "$@"
    else
        trap 'as_root rm -rf "$WORK"' EXIT
        as_root "${namespaces[@]}" "$@"
    fi
}
