#!/bin/bash
# A changed policy takes effect in the running pod, and one with a mistake changes nothing.
set -euo pipefail
# shellcheck source=tests/kubernetes/lib.sh
. ./lib.sh
# shellcheck source=tests/kubernetes/fleet.sh
. ./fleet.sh

timeout_in_force() { devices '.[0].profile.policies[0].settings."limits.timeout"'; }
is_stale() { curl --silent "http://$(of_worker 0 .status.podIP):7422/metrics" | sed -n 's/^connectd_policy_stale //p'; }
process() { of_worker 0 '.status.containerStatuses[0].containerID'; }

before=$(process)
deploy --set pools.main.policy.limits.timeout=20m
await "the new policy" prints '"20m"' timeout_in_force

deploy --set pools.main.policy.limits.timeout=never
await "the refusal" prints 1 is_stale
expect "the last good policy" '"20m"' timeout_in_force

deploy
await "the first policy" prints '"30m"' timeout_in_force
expect "the mended policy" 0 is_stale
expect "the daemon's process" "$before" process
