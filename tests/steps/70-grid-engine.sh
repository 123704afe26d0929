# shellcheck shell=bash
# Has a real sge_execd run the load sensor on the fake NVML, and looks at what qhost shows.

. tests/cluster/common.sh
need_apt libdb5.3 libhwloc15 libjemalloc2 libmunge2 libtirpc3

# Unpacked and not installed, since installing it starts daemons that listen on every interface.
if [ ! -d "$TOOLS/gridengine" ]; then
    draft=$(mktemp -d "$TOOLS/draft.XXXXXX")
    apt-cache show gridengine-exec >/dev/null 2>&1 || as_root apt-get update -qq
    (cd "$draft" && apt-get download -qq -o APT::Sandbox::User="$(id -un)" gridengine-{common,master,exec,client})
    for package in "$draft"/*.deb; do dpkg -x "$package" "$draft/root"; done
    mv "$draft/root" "$TOOLS/gridengine"
    rm -r "$draft"
fi

prepare
isolated tests/cluster/grid-engine "$TOOLS/gridengine"
