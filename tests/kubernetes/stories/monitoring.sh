#!/bin/bash
# The alerts fire when they should, and each of the dashboard's queries finds the fleet's metrics.
set -euo pipefail
# shellcheck source=tests/kubernetes/lib.sh
. ./lib.sh
# shellcheck source=tests/kubernetes/fleet.sh
. ./fleet.sh

monitoring=/project/deploy/helm/connectd/monitoring
query() { curl --silent 127.0.0.1:9090/api/v1/query --data-urlencode "query=$1"; }
has_series() { query "$1" | jq --exit-status '.data.result | length > 0'; }

promtool test rules alerts_test.yaml

start_prometheus
open_gate
check_shipped_once "$(start_runs 1)"
# shellcheck disable=SC2016  # these are Grafana's variables
jq -r '.panels[].targets[].expr' "$monitoring/dashboard.json" | sed 's/$namespace/.*/g; s/$__rate_interval/1m/g' |
    while read -r expression; do
        await "$expression" has_series "$expression"
    done
