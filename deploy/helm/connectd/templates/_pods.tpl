{{/* What all pods' specs have. Takes the chart's context, and the values of the orchestrator or of a pool. */}}
{{- define "connectd.podBasics" -}}
{{- $top := index . 0 }}
{{- $values := index . 1 -}}
automountServiceAccountToken: false
# Otherwise a Service's name could turn into one of the programs' variables.
enableServiceLinks: false
{{- with $top.Values.images.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- range $key := list "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
{{- with get $values $key }}
{{ dict $key . | toYaml }}
{{- end }}
{{- end }}
{{- end }}

{{/* The security context of both programs. It meets the `restricted` Pod Security Standard. */}}
{{- define "connectd.restricted" -}}
runAsNonRoot: true
runAsUser: 10001
runAsGroup: 10001
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: {drop: [ALL]}
seccompProfile: {type: RuntimeDefault}
{{- end }}

{{/* The source of a volume with the keys of these Secrets. */}}
{{- define "connectd.secretsVolume" -}}
projected:
  sources:
    {{- range . }}
    - secret: {name: {{ quote . }}}
    {{- else }} []
    {{- end }}
{{- end }}

{{/* The spec of a claim for a volume. Takes the values of a `storage`. */}}
{{- define "connectd.claimSpec" -}}
accessModes: [ReadWriteOnce]
{{- with .className }}
storageClassName: {{ quote . }}
{{- end }}
resources:
  requests: {storage: {{ quote .size }}}
{{- end }}
