apiVersion: v2
name: connectd
description: Runs each phase of a coding agent's work in a confined container, on pools of worker pods.
type: application
version: 0.1.0
appVersion: 0.1.0
# The engine is a sidecar, which outlasts the daemon's drain.
kubeVersion: ">=1.29.0-0"
