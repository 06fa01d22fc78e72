{{/* The start of every object's name. */}}
{{- define "connectd.name" -}}
{{- if contains "connectd" .Release.Name }}{{ .Release.Name }}{{ else }}{{ .Release.Name }}-connectd{{ end }}
{{- end }}

{{- define "connectd.orchestrator.name" -}}
{{ include "connectd.name" . }}-orchestrator
{{- end }}

{{/* The name of the orchestrator's Service in the cluster's DNS. */}}
{{- define "connectd.orchestrator.host" -}}
{{ include "connectd.orchestrator.name" . }}.{{ .Release.Namespace }}.svc
{{- end }}

{{/* Where workers reach the orchestrator. */}}
{{- define "connectd.orchestrator.url" -}}
{{ .Values.orchestrator.url | default (printf "https://%s:7420" (include "connectd.orchestrator.host" .)) }}
{{- end }}

{{- define "connectd.adminTokenSecret" -}}
{{ .Values.orchestrator.adminTokenSecret | default (printf "%s-admin-token" (include "connectd.name" .)) }}
{{- end }}

{{- define "connectd.tlsSecret" -}}
{{ .Values.orchestrator.tlsSecret | default (printf "%s-tls" (include "connectd.name" .)) }}
{{- end }}

{{/* The Secret with the authority of the orchestrator's certificate. It is empty for a public one. */}}
{{- define "connectd.caSecret" -}}
{{- if .Values.orchestrator.caSecret }}
{{- .Values.orchestrator.caSecret }}
{{- else if and .Values.orchestrator.enabled (not .Values.orchestrator.tlsSecret) }}
{{- include "connectd.name" . }}-ca
{{- end }}
{{- end }}

{{- define "connectd.workerNamespace" -}}
{{ .Values.workerNamespace | default .Release.Namespace }}
{{- end }}

{{/* An image's whole name. Takes the chart's context and the image's last part. */}}
{{- define "connectd.image" -}}
{{- $top := index . 0 -}}
{{ $top.Values.images.registry }}/{{ index . 1 }}:{{ $top.Values.images.tag | default $top.Chart.AppVersion }}
{{- end }}

{{/* The labels of everything in the release. */}}
{{- define "connectd.labels" -}}
app.kubernetes.io/name: connectd
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "connectd.orchestrator.labels" -}}
{{ include "connectd.labels" . }}
app.kubernetes.io/component: orchestrator
{{- end }}

{{/* The labels of a pool's objects. Takes the chart's context and the pool. */}}
{{- define "connectd.worker.labels" -}}
{{ include "connectd.labels" (index . 0) }}
app.kubernetes.io/component: worker
connectd/pool: {{ (index . 1).name | quote }}
{{- end }}
