#!/bin/bash
# Runs the stories in the node's container: `install` first, and then those that are named, or all.
set -euo pipefail
cd "$(dirname "$0")"

stories=("$@")
[ $# -gt 0 ] || stories=(policy going-back churn autoscaling monitoring replicas)
[ "${stories[0]}" = install ] || stories=(install "${stories[@]}")

for story in "${stories[@]}"; do
    echo "=== $story"
    began=$SECONDS
    if ! "stories/$story.sh"; then
        kubectl get pods --all-namespaces
        kubectl get events --all-namespaces --field-selector type=Warning | tail -n 20
        echo "$story: FAILED"
        exit 1
    fi
    echo "$story: passed in $((SECONDS - began)) s"
done
