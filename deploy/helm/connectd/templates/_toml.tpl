{{/*
Writes a table as a TOML file, with one line for each key.

Helm's own toToml writes every whole number as a float, which the programs refuse.
*/}}
{{- define "connectd.toml" -}}
{{- range $key, $value := . }}
{{- if not (kindIs "invalid" $value) -}}
{{ $key }} = {{ include "connectd.tomlValue" $value }}
{{ end }}
{{- end }}
{{- end }}

{{/* Writes one value. TOML spells strings, numbers and truth values as JSON does, and has no null. */}}
{{- define "connectd.tomlValue" -}}
{{- $parts := list }}
{{- if kindIs "map" . }}
  {{- range $key, $value := . }}
    {{- if not (kindIs "invalid" $value) }}
      {{- $parts = append $parts (printf "%s = %s" (toRawJson $key) (include "connectd.tomlValue" $value)) }}
    {{- end }}
  {{- end }}
  {{- printf "{ %s }" (join ", " $parts) }}
{{- else if kindIs "slice" . }}
  {{- range . }}
    {{- $parts = append $parts (include "connectd.tomlValue" .) }}
  {{- end }}
  {{- printf "[%s]" (join ", " $parts) }}
{{- else }}
  {{- toRawJson . }}
{{- end }}
{{- end }}
