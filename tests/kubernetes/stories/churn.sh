#!/bin/bash
# 30 runs all ship, each pushed once, while workers are deleted and killed, the pool is scaled and the chart is upgraded.
set -euo pipefail
# shellcheck source=tests/kubernetes/lib.sh
. ./lib.sh
# shellcheck source=tests/kubernetes/fleet.sh
. ./fleet.sh

attempts_of() { devices "map(select(.name == \"$pool-$1\")) | .[0].running"; }
is_draining() { in_worker "$1" connectd status | grep 'it is draining' || [ "${PIPESTATUS[1]}" = 0 ]; }
id_of() { devices "map(select(.name == \"$pool-$1\")) | .[0].id"; }
# Prints how many attempts of a run's were made, and how they ended.
outcomes_of() { orchestrator run show "$1" --json </dev/null | jq -c '[.attempts[].outcome]'; }

shipped_before=$(orchestrator run list --limit 1000 --json </dev/null | jq length)
await_shipped() { await "$1 runs to ship" has_shipped_runs $((shipped_before + $1)); }
first_device=$(id_of 0)
close_gate
mapfile -t runs < <(start_runs 30)
[ ${#runs[@]} = 30 ] || fail "only ${#runs[@]} runs have started"

echo "deleting a busy worker"
await "the worker's attempts" prints 2 attempts_of 0
kubectl -n "$workers" delete pod "$pool-0" --wait=false >/dev/null
await "the drain" is_draining 0
open_gate
await_shipped 2
for run in "${runs[@]:0:2}"; do
    expect "the drained attempts" '["completed"]' outcomes_of "$run"
done

echo "scaling up, and killing a busy worker"
close_gate
deploy --set pools.main.replicas=3
await_devices 3
await "the worker's attempts" prints 2 attempts_of 1
killed=$(of_worker 1 .metadata.uid)
is_replaced() { [ "$(of_worker 1 .metadata.uid)" != "$killed" ]; }
kubectl -n "$workers" delete pod "$pool-1" --grace-period=1 --wait=false >/dev/null
await "the killed worker's replacement" is_replaced
open_gate
await_shipped 8

echo "scaling down"
deploy --set pools.main.replicas=2
await_shipped 12

echo "upgrading the orchestrator and the workers"
close_gate
has_shipped_runs $((shipped_before + 30)) >/dev/null && fail "no run is left for the upgrade"
deploy --set pools.main.replicas=2 --set orchestrator.settings.retention=60d --set pools.main.settings.keep_for=20d
open_gate
kubectl -n "$workers" rollout status "sts/$pool" --timeout 5m >/dev/null
await_shipped 30
check_shipped_once "${runs[@]}"

deploy
kubectl -n "$workers" rollout status "sts/$pool" --timeout 5m >/dev/null
await_devices 1
expect "the first worker's device, after three pods" "$first_device" id_of 0
