#!/bin/bash
# Sourced by the stories: installs the chart, starts runs, and looks at what became of them.
#
# The release is in the namespace $namespace, and its workers are in $workers.

namespace=${namespace:-connect}
workers=${workers:-workers}
pool=connectd-worker-main

# Makes both namespaces. The orchestrator's takes only pods that meet the `restricted` standard.
make_namespaces() {
    kubectl create namespace "$namespace"
    kubectl label namespace "$namespace" pod-security.kubernetes.io/enforce=restricted
    kubectl create namespace "$workers"
    kubectl -n "$workers" create secret generic outside --from-file=/srv/ca.pem --from-file=/srv/git.token
}

# deploy [ARGUMENT...]: installs or upgrades the release, with values.yaml and these arguments for Helm.
deploy() {
    helm -n "$namespace" upgrade --install connectd /project/deploy/helm/connectd \
        --values values.yaml --set "workerNamespace=$workers" "$@" >/dev/null
}

orchestrator() { kubectl -n "$namespace" exec -i deploy/connectd-orchestrator -- connect-orchestrator "$@"; }

# in_worker NUMBER COMMAND...
in_worker() { kubectl -n "$workers" exec "$pool-$1" -- "${@:2}"; }

# of_worker NUMBER PATH: prints a field of a worker's pod.
of_worker() { kubectl -n "$workers" get pod "$pool-$1" --output json | jq -r "$2"; }

# devices FILTER: prints what jq makes of the list of devices.
devices() { orchestrator device list --json </dev/null | jq -c "$1"; }

# await_devices NUMBER: waits until exactly so many devices are listed, and all ask for work.
await_devices() {
    await "$1 devices" prints "[$1,$1]" devices '[length, (map(select(.online and .profile)) | length)]'
}

save_design() { orchestrator design save /dev/stdin <design.toml >/dev/null; }

open_gate() { touch /srv/site/gate; }
close_gate() { rm -f /srv/site/gate; }

# start_runs NUMBER: starts so many runs, and prints their ids.
start_runs() {
    # shellcheck disable=SC2016  # the pod's shell expands these
    kubectl -n "$namespace" exec deploy/connectd-orchestrator -- sh -ec 'for number in $(seq "$0"); do
        echo "Task $number" | connect-orchestrator run start everything --repo https://git.outside.test/app.git --task /dev/stdin
    done' "$1"
}

# has_shipped_runs NUMBER: succeeds if at least so many runs have shipped.
has_shipped_runs() {
    local statuses
    statuses=$(orchestrator run list --limit 1000 --json </dev/null | jq -r '.[].status')
    sort <<<"$statuses" | uniq -c
    [ "$(grep -c shipped <<<"$statuses")" -ge "$1" ]
}

# has_shipped RUN: succeeds if the run has shipped, and otherwise says how it stands.
has_shipped() {
    local shown
    shown=$(orchestrator run show "$1" --json </dev/null | jq -c '{status, reason}')
    echo "$shown"
    [ "$(jq -r .status <<<"$shown")" = shipped ]
}

# check_shipped_once RUN...: waits for each run, and checks that its work was done once and pushed once.
check_shipped_once() {
    local run branch git=(git -C /srv/git/app.git)
    for run in "$@"; do
        await "the run $run" has_shipped "$run"
        branch=$("${git[@]}" for-each-ref --format='%(refname)' "refs/heads/*/$run")
        expect "the work of $run" "set-up served from-outside" "${git[@]}" show "$branch:result"
        expect "the commits of $run" 1 "${git[@]}" rev-list --count "$branch" -- result
        expect "the pushes of $run" 1 grep -c " $branch$" /srv/pushes
    done
}

# Starts Prometheus on the node, unless it runs.
start_prometheus() {
    pgrep -x prometheus >/dev/null || background prometheus prometheus --config.file "$PWD/prometheus.yaml" \
        --storage.tsdb.path /srv/prometheus --web.listen-address 127.0.0.1:9090
    await "Prometheus" curl --silent --fail 127.0.0.1:9090/-/ready
}
