{{/* The text of orchestrator.toml. */}}
{{- define "connectd.orchestrator.settings" -}}
{{- $values := .Values.orchestrator }}
{{- $settings := deepCopy $values.settings }}
{{- if not $settings.public_url }}
  {{- /* Without an address from outside, people come through `kubectl port-forward`. */}}
  {{- $url := $values.url | default "https://localhost:7420" }}
  {{- if $values.ingress.enabled }}
    {{- $url = printf "https://%s" $values.ingress.host }}
  {{- end }}
  {{- $_ := set $settings "public_url" $url }}
{{- end }}
{{- $_ := set $settings "tls" (dict "cert_file" "tls/tls.crt" "key_file" "tls/tls.key") }}
{{- $pools := dict }}
{{- range (include "connectd.pools" . | fromJson).all }}
  {{- $_ := set $pools .name (dict "token_file" (printf "tokens/pools/%s" .name) "labels" .labels) }}
{{- end }}
{{- $_ := set $settings "pools" $pools }}
{{- include "connectd.toml" $settings }}
{{- end }}

{{/* The text of connectd.toml. Takes the chart's context and the pool. */}}
{{- define "connectd.worker.settings" -}}
{{- $top := index . 0 }}
{{- $settings := deepCopy (index . 1).settings }}
{{- $_ := set $settings "state_dir" "/var/lib/connectd/state" }}
{{- $_ := set $settings "policy" "policy.d" }}
{{- $_ := set $settings "monitor" "0.0.0.0:7422" }}
{{- $_ := set $settings "pairing" (dict "url" (include "connectd.orchestrator.url" $top) "token_file" "pairing/token") }}
{{- if include "connectd.caSecret" $top }}
  {{- $_ := set $settings "ca_files" (append ($settings.ca_files | default list) "pairing/ca.crt") }}
{{- end }}
{{- include "connectd.toml" $settings }}
{{- end }}
