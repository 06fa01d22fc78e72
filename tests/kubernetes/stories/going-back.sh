#!/bin/bash
# A pod without its key never serves. A rollback keeps a token replaced, and a new install takes up the old one's work.
set -euo pipefail
# shellcheck source=tests/kubernetes/lib.sh
. ./lib.sh
# shellcheck source=tests/kubernetes/fleet.sh
. ./fleet.sh

token() { kubectl -n "$workers" get secret "$pool-token" --output 'jsonpath={.data.token}'; }
names_the_key() { kubectl -n "$workers" logs "$pool-0" | grep git.tokn; }
is_ready() { of_worker 0 '.status.containerStatuses[0].ready'; }

first=$(token)
kubectl -n "$namespace" delete secret "$pool-token" >/dev/null
deploy --set pools.main.settings.credentials.git.token_file=secrets/git.tokn
second=$(token)
[ "$second" != "$first" ]
await "the pod to name its mistake" names_the_key
expect "its readiness" false is_ready

helm -n "$namespace" rollback connectd --wait >/dev/null
expect "the token after a rollback" "$second" token
await_devices 1

close_gate
run=$(start_runs 1)
await "the run to start" prints 1 devices '.[0].running'
helm -n "$namespace" uninstall connectd >/dev/null
await "the orchestrator to go" prints "" kubectl -n "$namespace" get pods --output name
open_gate
deploy --wait
expect "the token after a new install" "$second" token
check_shipped_once "$run"
