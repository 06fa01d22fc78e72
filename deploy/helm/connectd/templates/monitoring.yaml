{{- /* The metadata of these objects, which share the release's name. */}}
{{- define "connectd.monitoring.metadata" -}}
name: {{ include "connectd.name" . }}
namespace: {{ quote .Release.Namespace }}
labels:
  {{- include "connectd.labels" . | nindent 2 }}
  {{- with .Values.monitoring.labels }}{{ toYaml . | nindent 2 }}{{ end }}
{{- end }}

{{- if .Values.monitoring.podMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {{- include "connectd.monitoring.metadata" . | nindent 2 }}
spec:
  namespaceSelector:
    matchNames: {{ list .Release.Namespace (include "connectd.workerNamespace" .) | uniq | toJson }}
  selector:
    matchLabels: {{- include "connectd.labels" . | nindent 6 }}
  podMetricsEndpoints:
    - {port: metrics, interval: 15s}
{{- end }}

{{- if .Values.monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "connectd.monitoring.metadata" . | nindent 2 }}
spec: {{- .Files.Get "monitoring/alerts.yaml" | fromYaml | toYaml | nindent 2 }}
{{- end }}

{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "connectd.monitoring.metadata" . | nindent 2 }}
    grafana_dashboard: "1"
data: {{- dict "connectd.json" (.Files.Get "monitoring/dashboard.json") | toYaml | nindent 2 }}
{{- end }}
