{{- /* Keeps a pod for each `concurrency` of the attempts that a pool runs or could take. */}}
{{- $namespace := include "connectd.workerNamespace" . | quote }}
{{- range $pool := (include "connectd.pools" . | fromJson).all }}
{{- with .autoscaling }}
{{- if .enabled }}
{{- $slots := $pool.settings.concurrency | default 4 | int | quote }}
{{- $series := dict "pool" $pool.name }}
{{- if $.Values.orchestrator.enabled }}
  {{- $_ := set $series "namespace" $.Release.Namespace }}
{{- end }}
{{- $behavior := dict "scaleDown" (dict "stabilizationWindowSeconds" (int .scaleDownAfterSeconds)) }}
---
{{- if eq .kind "hpa" }}
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
{{- else }}
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
{{- end }}
metadata:
  name: {{ $pool.objectName }}
  namespace: {{ $namespace }}
  labels: {{- include "connectd.worker.labels" (list $ $pool) | nindent 4 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: StatefulSet, name: {{ $pool.objectName }}}
  {{- if eq .kind "hpa" }}
  minReplicas: {{ int .minReplicas }}
  maxReplicas: {{ int .maxReplicas }}
  behavior: {{- toYaml $behavior | nindent 4 }}
  metrics:
    - type: External
      external:
        metric:
          name: connect_pool_demand
          selector:
            matchLabels: {{- toYaml $series | nindent 14 }}
        target: {type: AverageValue, averageValue: {{ $slots }}}
  {{- else }}
  {{- $matchers := list }}
  {{- range $label, $value := $series }}
    {{- $matchers = append $matchers (printf "%s=%q" $label $value) }}
  {{- end }}
  minReplicaCount: {{ int .minReplicas }}
  maxReplicaCount: {{ int .maxReplicas }}
  pollingInterval: 10
  cooldownPeriod: {{ int .scaleDownAfterSeconds }}
  advanced:
    horizontalPodAutoscalerConfig:
      behavior: {{- toYaml $behavior | nindent 8 }}
  triggers:
    - type: prometheus
      metadata:
        serverAddress: {{ quote .prometheusUrl }}
        # Every replica of the orchestrator shows the same.
        query: {{ printf "max(connect_pool_demand{%s})" (join "," $matchers) | quote }}
        threshold: {{ $slots }}
        # A missing series must not count as an empty queue.
        ignoreNullValues: "false"
  {{- end }}
{{- end }}
{{- end }}
{{- end }}
