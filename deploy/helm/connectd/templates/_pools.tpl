{{/*
The pools, as JSON: {"all": [POOL, ...]}.

Each has its values over `poolDefaults`, its `name`, the `objectName` of its objects, and the name of its
`tokenSecretName`. Values that do not go together are refused here, because a schema cannot say why.
*/}}
{{- define "connectd.pools" -}}
{{- with include "connectd.orchestrator.mistake" .Values.orchestrator }}
  {{- fail (printf "orchestrator: %s" .) }}
{{- end }}
{{- $all := list }}
{{- range $name, $own := .Values.pools }}
  {{- $pool := mergeOverwrite (deepCopy $.Values.poolDefaults) (deepCopy $own) }}
  {{- $objectName := printf "%s-worker-%s" (include "connectd.name" $) $name }}
  {{- $_ := set $pool "name" $name }}
  {{- $_ := set $pool "objectName" $objectName }}
  {{- $_ := set $pool "tokenSecretName" ($pool.tokenSecret | default (printf "%s-token" $objectName)) }}
  {{- with include "connectd.poolMistake" (list $ $pool $own) }}
    {{- fail (printf "pools.%s: %s" $name .) }}
  {{- end }}
  {{- $all = append $all $pool }}
{{- end }}
{{- dict "all" $all | toJson }}
{{- end }}

{{/* The first mistake in a pool, if it has any. Takes the chart's context, the pool, and its own values. */}}
{{- define "connectd.poolMistake" -}}
{{- $top := index . 0 }}
{{- $pool := index . 1 }}
{{- $own := index . 2 }}
{{- $scaling := $pool.autoscaling }}
{{- if gt (len $pool.objectName) 52 -}}
  {{ $pool.objectName }} is longer than 52 characters; shorten the name of the pool or of the release
{{- else if and $pool.policyConfigMap (or $own.policy $own.policyFiles) -}}
  `policyConfigMap` takes the place of `policy` and `policyFiles`; keep one of them
{{- else if not (or $pool.policyConfigMap $pool.policy.repositories (include "connectd.policyFileNames" $pool)) -}}
  list what it may work on in `policy.repositories`
{{- else if and $pool.policy.repositories (hasKey $pool.policyFiles "policy.toml") -}}
  `policy` becomes policy.toml; give the file in `policyFiles` another name
{{- else if and (not $top.Values.orchestrator.enabled) (not $pool.tokenSecret) -}}
  name a Secret with the token of its [pools.NAME] at the orchestrator in `tokenSecret`
{{- else if and (not $top.Values.orchestrator.enabled) $pool.labels -}}
  the orchestrator fixes its labels; move `labels` to its [pools.NAME] there
{{- else if not $scaling.enabled -}}
{{- else if gt (int $scaling.minReplicas) (int $scaling.maxReplicas) -}}
  `autoscaling.minReplicas` is above `autoscaling.maxReplicas`
{{- else if and (eq $scaling.kind "hpa") (eq (int $scaling.minReplicas) 0) -}}
  only `autoscaling.kind: keda` scales to 0
{{- else if and (eq $scaling.kind "keda") (not $scaling.prometheusUrl) -}}
  `autoscaling.kind: keda` needs `autoscaling.prometheusUrl`
{{- end }}
{{- end }}

{{/* The names of the policies among a pool's `policyFiles`. */}}
{{- define "connectd.policyFileNames" -}}
{{- range $name, $_ := .policyFiles }}{{ if hasSuffix ".toml" $name }}{{ $name }} {{ end }}{{ end }}
{{- end }}

{{/* The first pair of the orchestrator's values that do not go together, if there is one. */}}
{{- define "connectd.orchestrator.mistake" -}}
{{- $isShared := and (dig "database" "url" "" .settings) .settings.s3 }}
{{- if and (not .enabled) (not .url) -}}
  without `enabled`, give the `url` of the one that the workers are to use
{{- else if and (gt (int .replicas) 1) .storage.enabled -}}
  `replicas` cannot share a volume; use PostgreSQL and S3, and turn `storage.enabled` off
{{- else if and (not .storage.enabled) (not $isShared) -}}
  without `storage`, its data needs `settings.database.url` and `settings.s3`
{{- else if and .migrate (not (and .storage.enabled $isShared)) -}}
  `migrate` moves the data in `storage` to `settings.database.url` and `settings.s3`, and needs all three
{{- end }}
{{- end }}
