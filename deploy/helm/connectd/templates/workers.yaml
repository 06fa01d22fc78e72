{{- /*
A pool is a StatefulSet, so that a pod which is replaced finds its volume again: its cache, its identity, and
any result that it has yet to deliver.
*/}}
{{- $namespace := include "connectd.workerNamespace" . | quote }}
{{- $caSecret := include "connectd.caSecret" . }}
{{- range $pool := (include "connectd.pools" . | fromJson).all }}
{{- $labels := include "connectd.worker.labels" (list $ $pool) }}
{{- $settings := include "connectd.worker.settings" (list $ $pool) }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .objectName }}-settings
  namespace: {{ $namespace }}
  labels: {{- $labels | nindent 4 }}
data: {{- dict "connectd.toml" $settings | toYaml | nindent 2 }}
{{- if not .policyConfigMap }}
{{- $files := deepCopy .policyFiles }}
{{- if .policy.repositories }}
  {{- $_ := set $files "policy.toml" (include "connectd.toml" .policy) }}
{{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .objectName }}-policy
  namespace: {{ $namespace }}
  labels: {{- $labels | nindent 4 }}
data: {{- toYaml $files | nindent 2 }}
{{- end }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ .objectName }}
  namespace: {{ $namespace }}
  labels: {{- $labels | nindent 4 }}
spec:
  {{- if not .autoscaling.enabled }}
  replicas: {{ int .replicas }}
  {{- end }}
  # Nothing calls a worker, so there is no such Service.
  serviceName: {{ .objectName }}
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- $labels | nindent 6 }}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {{- include "connectd.claimSpec" .storage | nindent 8 }}
  template:
    metadata:
      labels:
        {{- $labels | nindent 8 }}
        {{- with .podLabels }}{{ toYaml . | nindent 8 }}{{ end }}
      annotations:
        # A change of the settings replaces the pods. One of the policy does not.
        connectd/settings: {{ sha256sum $settings | quote }}
        kubectl.kubernetes.io/default-container: connectd
        prometheus.io/scrape: "true"
        prometheus.io/port: "7422"
        {{- with .podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      {{- include "connectd.podBasics" (list $ $pool) | nindent 6 }}
      terminationGracePeriodSeconds: {{ int .drainSeconds }}
      initContainers:
        # As a sidecar, the engine starts before the daemon and is stopped only once that has drained.
        - name: engine
          restartPolicy: Always
          image: {{ include "connectd.image" (list $ "connectd-engine") | quote }}
          imagePullPolicy: {{ $.Values.images.pullPolicy }}
          {{- with .engine.args }}
          args: {{- toYaml . | nindent 12 }}
          {{- end }}
          {{- with .engine.env }}
          env: {{- toYaml . | nindent 12 }}
          {{- end }}
          startupProbe:
            exec: {command: [test, -e, /run/ready]}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 900
          # A restart ends every attempt here, so it takes five minutes without an answer.
          livenessProbe:
            exec: {command: [docker, version]}
            periodSeconds: 60
            timeoutSeconds: 50
            failureThreshold: 5
          resources: {{- toYaml .engine.resources | nindent 12 }}
          securityContext:
            privileged: true
          volumeMounts:
            - {name: data, mountPath: /var/lib/connectd}
            - {name: engine-socket, mountPath: /run/engine}
            {{- with .volumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      containers:
        - name: connectd
          image: {{ include "connectd.image" (list $ "connectd") | quote }}
          imagePullPolicy: {{ $.Values.images.pullPolicy }}
          args: [serve, --watch, --require-secrets]
          env:
            - {name: DOCKER_HOST, value: "unix:///run/engine/docker.sock"}
            - {name: CONNECTD_LOG_FORMAT, value: json}
            {{- with .daemon.env }}{{ toYaml . | nindent 12 }}{{ end }}
          ports:
            - {name: metrics, containerPort: 7422}
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 3
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 10
            failureThreshold: 6
          resources: {{- toYaml .daemon.resources | nindent 12 }}
          securityContext: {{- include "connectd.restricted" $ | nindent 12 }}
          volumeMounts:
            - {name: data, mountPath: /var/lib/connectd}
            - {name: engine-socket, mountPath: /run/engine}
            - {name: tmp, mountPath: /tmp}
            - {name: settings, mountPath: /etc/connectd/connectd.toml, subPath: connectd.toml}
            - {name: policy, mountPath: /etc/connectd/policy.d}
            - {name: pairing, mountPath: /etc/connectd/pairing}
            - {name: secrets, mountPath: /etc/connectd/secrets}
            {{- with .volumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      volumes:
        - {name: engine-socket, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
        - {name: settings, configMap: {name: {{ .objectName }}-settings}}
        - {name: policy, configMap: {name: {{ .policyConfigMap | default (printf "%s-policy" .objectName) | quote }}}}
        - name: pairing
          projected:
            sources:
              - secret: {name: {{ quote .tokenSecretName }}, items: [{key: token, path: token}]}
              {{- if $caSecret }}
              - secret: {name: {{ quote $caSecret }}, items: [{key: ca.crt, path: ca.crt}]}
              {{- end }}
        - name: secrets
          {{- include "connectd.secretsVolume" .secrets | nindent 10 }}
        {{- with .volumes }}{{ toYaml . | nindent 8 }}{{ end }}
{{- end }}
