#!/bin/bash
# The chart installs, its worker pairs by itself, a run ships, and every promise holds in the worker.
set -euo pipefail
# shellcheck source=tests/kubernetes/lib.sh
. ./lib.sh
# shellcheck source=tests/kubernetes/fleet.sh
. ./fleet.sh

make_namespaces >/dev/null
open_gate
began=$SECONDS
deploy --wait
await "the orchestrator" save_design
run=$(start_runs 1)
await "the first run" has_shipped "$run"
echo "from \`helm install\` to a shipped run: $((SECONDS - began)) s"
check_shipped_once "$run"

expect "the device" '[["connectd-worker-main-0","main",["linux"]]]' devices 'map([.name, .pool, .profile.labels])'
expect "the privileged containers" engine \
    of_worker 0 '.spec | .initContainers + .containers | .[] | select(.securityContext.privileged) | .name'
token=/var/run/secrets/kubernetes.io
in_worker 0 test ! -e "$token"
kubectl -n "$workers" exec "$pool-0" -c engine -- test ! -e "$token"
kubectl -n "$namespace" exec deploy/connectd-orchestrator -- test ! -e "$token"

in_worker 0 connectd doctor
in_worker 0 connectd status
