{{- /*
The tokens and the certificate that the values do not name. Each is made once.

They are hooks, which are no part of a revision. So a rollback cannot bring back a token that was replaced, and they
outlast an uninstall, as the volumes do. They are in one file, because a random value must be the same in both namespaces.
*/}}

{{- /* Writes a Secret into each namespace that lacks it. Takes the chart's context, the namespaces, its name and its data. */}}
{{- define "connectd.secret" }}
{{- $name := index . 2 }}
{{- $data := index . 3 }}
{{- range $namespace := uniq (index . 1) }}
{{- if not (deepEqual (lookup "v1" "Secret" $namespace $name).data $data) }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  namespace: {{ quote $namespace }}
  labels: {{- include "connectd.labels" (index $ 0) | nindent 4 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
data: {{- toYaml $data | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}

{{- $values := .Values.orchestrator }}
{{- if $values.enabled }}
  {{- $own := list .Release.Namespace }}
  {{- $both := append $own (include "connectd.workerNamespace" .) }}

  {{- if not $values.adminTokenSecret }}
    {{- $name := include "connectd.adminTokenSecret" . }}
    {{- $data := (lookup "v1" "Secret" .Release.Namespace $name).data | default (dict "token" (randAlphaNum 48 | b64enc)) }}
    {{- include "connectd.secret" (list . $own $name $data) }}
  {{- end }}

  {{- range (include "connectd.pools" . | fromJson).all }}
    {{- if not .tokenSecret }}
      {{- $kept := (lookup "v1" "Secret" $.Release.Namespace .tokenSecretName).data }}
      {{- $data := $kept | default (dict "token" (randAlphaNum 48 | b64enc)) }}
      {{- include "connectd.secret" (list $ $both .tokenSecretName $data) }}
    {{- end }}
  {{- end }}

  {{- if not $values.tlsSecret }}
    {{- $name := include "connectd.tlsSecret" . }}
    {{- $data := (lookup "v1" "Secret" .Release.Namespace $name).data }}
    {{- if not $data }}
      {{- /* Workers trust the authority for every host, so its key is kept nowhere. */}}
      {{- $host := include "connectd.orchestrator.host" . }}
      {{- $authority := genCA (printf "%s authority" (include "connectd.name" .)) 3650 }}
      {{- $issued := genSignedCert "connect-orchestrator" (list "127.0.0.1") (list $host "localhost") 3650 $authority }}
      {{- $data = dict "tls.crt" (b64enc $issued.Cert) "tls.key" (b64enc $issued.Key) "ca.crt" (b64enc $authority.Cert) }}
    {{- end }}
    {{- include "connectd.secret" (list . $own $name $data) }}
    {{- if not $values.caSecret }}
      {{- include "connectd.secret" (list . $both (include "connectd.caSecret" .) (pick $data "ca.crt")) }}
    {{- end }}
  {{- end }}
{{- end }}
