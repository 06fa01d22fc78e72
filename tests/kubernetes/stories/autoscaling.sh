#!/bin/bash
# Kubernetes' own autoscaler grows the pool with the queue, and shrinks it once that is empty.
set -euo pipefail
# shellcheck source=tests/kubernetes/lib.sh
. ./lib.sh
# shellcheck source=tests/kubernetes/fleet.sh
. ./fleet.sh

start_prometheus
kubectl apply -f - >/dev/null <<END
apiVersion: v1
kind: Service
metadata: {name: metrics-adapter, namespace: default}
spec: {type: ExternalName, externalName: localhost}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1beta1.external.metrics.k8s.io}
spec:
  group: external.metrics.k8s.io
  version: v1beta1
  service: {name: metrics-adapter, namespace: default, port: 8443}
  insecureSkipTLSVerify: true
  groupPriorityMinimum: 100
  versionPriority: 100
END

deploy --set pools.main.autoscaling.enabled=true
close_gate
mapfile -t runs < <(start_runs 5)
await_devices 3
open_gate
check_shipped_once "${runs[@]}"
await_devices 1

# An upgrade must not fight the autoscaler for the number of pods.
deploy --set pools.main.autoscaling.enabled=true --set pools.main.policy.limits.turns=50
deploy
