# shellcheck shell=bash
# The viewer: its committed page is fresh, its code passes tsc and Biome, and it works in Chromium and Firefox.

need_command node nodejs
need_command npm npm
need_command chromium chromium
have firefox || need_command firefox-esr firefox-esr
build_workspace
(
    cd web-demo || exit
    npm ci --silent
    npx tsc
    npx biome ci --error-on-warnings .
    npx playwright test
)
web-demo/build --check
