# shellcheck shell=bash
# Has promtool check our names and test the alert rules, a real Prometheus scrape us, and systemd read the unit.

. tests/cluster/common.sh
need_command curl curl
need_command promtool prometheus
need_command systemd-analyze systemd

promtool check rules docs/prometheus/alerts.yml
promtool test rules tests/cluster/alerts-test.yml

prepare
sed "s|/usr/local/bin/gpulse|$GPULSE|" docs/prometheus/gpulse.service >"$WORK/gpulse.service"
# A misspelt setting draws only a warning.
systemd-analyze verify "$WORK/gpulse.service" 2>"$WORK/remarks"
if grep gpulse.service "$WORK/remarks"; then exit 1; fi

isolated tests/cluster/prometheus
