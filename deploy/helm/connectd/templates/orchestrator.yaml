{{- /* What the server's container and that of `migrate` have in common. */}}
{{- define "connectd.orchestrator.container" -}}
image: {{ include "connectd.image" (list . "connect-orchestrator") | quote }}
imagePullPolicy: {{ .Values.images.pullPolicy }}
resources: {{- toYaml .Values.orchestrator.resources | nindent 2 }}
securityContext: {{- include "connectd.restricted" . | nindent 2 }}
volumeMounts:
  - {name: data, mountPath: /var/lib/connect-orchestrator}
  - {name: tmp, mountPath: /tmp}
  - {name: settings, mountPath: /etc/connect-orchestrator/orchestrator.toml, subPath: orchestrator.toml}
  - {name: tls, mountPath: /etc/connect-orchestrator/tls}
  - {name: tokens, mountPath: /etc/connect-orchestrator/tokens}
  - {name: secrets, mountPath: /etc/connect-orchestrator/secrets}
{{- end }}

{{- $values := .Values.orchestrator }}
{{- if $values.enabled }}
{{- $name := include "connectd.orchestrator.name" . }}
{{- $settings := include "connectd.orchestrator.settings" . }}
{{- $caSecret := include "connectd.caSecret" . }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "connectd.orchestrator.labels" . | nindent 4 }}
data: {{- dict "orchestrator.toml" $settings | toYaml | nindent 2 }}
{{- if $values.storage.enabled }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "connectd.orchestrator.labels" . | nindent 4 }}
  annotations:
    helm.sh/resource-policy: keep
spec: {{- include "connectd.claimSpec" $values.storage | nindent 2 }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "connectd.orchestrator.labels" . | nindent 4 }}
spec:
  replicas: {{ int $values.replicas }}
  strategy:
    # Only one server at a time may have the volume.
    type: {{ ternary "Recreate" "RollingUpdate" $values.storage.enabled }}
  selector:
    matchLabels: {{- include "connectd.orchestrator.labels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "connectd.orchestrator.labels" . | nindent 8 }}
        {{- with $values.podLabels }}{{ toYaml . | nindent 8 }}{{ end }}
      annotations:
        connectd/settings: {{ sha256sum $settings | quote }}
        prometheus.io/scrape: "true"
        prometheus.io/port: "7421"
        {{- with $values.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      {{- include "connectd.podBasics" (list . $values) | nindent 6 }}
      {{- with $values.serviceAccountName }}
      serviceAccountName: {{ quote . }}
      {{- end }}
      securityContext:
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
      {{- if $values.migrate }}
      initContainers:
        - name: migrate
          args:
            - migrate
            - --data-dir=/var/lib/connect-orchestrator/data
            - --config=/etc/connect-orchestrator/orchestrator.toml
            - {{ printf "--to=%s" $values.settings.database.url | quote }}
          env: {{- toYaml $values.env | nindent 12 }}
          {{- include "connectd.orchestrator.container" . | nindent 10 }}
      {{- end }}
      containers:
        - name: orchestrator
          args:
            - serve
            - --data-dir=/var/lib/connect-orchestrator/data
            - --admin-token-file=/etc/connect-orchestrator/tokens/admin
            - --listen=0.0.0.0:7420
            - --metrics-listen=0.0.0.0:7421
            # For a renewed certificate.
            - --watch
          env:
            - {name: CONNECT_CONFIG, value: /etc/connect-orchestrator/orchestrator.toml}
            - {name: CONNECT_LOG_FORMAT, value: json}
            # With these, `kubectl exec` runs client commands as the admin.
            - {name: CONNECT_URL, value: {{ include "connectd.orchestrator.url" . | quote }}}
            - name: CONNECT_TOKEN
              valueFrom:
                secretKeyRef: {name: {{ include "connectd.adminTokenSecret" . | quote }}, key: token}
            {{- if $caSecret }}
            - {name: CONNECT_CA_FILE, value: /etc/connect-orchestrator/tls/ca.crt}
            {{- end }}
            {{- with $values.env }}{{ toYaml . | nindent 12 }}{{ end }}
          ports:
            - {name: https, containerPort: 7420}
            - {name: metrics, containerPort: 7421}
          # A first start after an upgrade may rewrite a large database.
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 1
            timeoutSeconds: 6
            failureThreshold: 1800
          readinessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 6
          # /healthz fails while the database is away, which no restart would mend.
          livenessProbe:
            tcpSocket: {port: metrics}
          {{- include "connectd.orchestrator.container" . | nindent 10 }}
      volumes:
        - name: data
          {{- if $values.storage.enabled }}
          persistentVolumeClaim: {claimName: {{ $name }}}
          {{- else }}
          emptyDir: {}
          {{- end }}
        - {name: tmp, emptyDir: {}}
        - {name: settings, configMap: {name: {{ $name }}}}
        - name: tls
          projected:
            sources:
              - secret:
                  name: {{ include "connectd.tlsSecret" . | quote }}
                  items: [{key: tls.crt, path: tls.crt}, {key: tls.key, path: tls.key}]
              {{- if $caSecret }}
              - secret: {name: {{ quote $caSecret }}, items: [{key: ca.crt, path: ca.crt}]}
              {{- end }}
        - name: tokens
          projected:
            sources:
              - secret: {name: {{ include "connectd.adminTokenSecret" . | quote }}, items: [{key: token, path: admin}]}
              {{- range (include "connectd.pools" . | fromJson).all }}
              - secret: {name: {{ quote .tokenSecretName }}, items: [{key: token, path: pools/{{ .name }}}]}
              {{- end }}
        - name: secrets
          {{- include "connectd.secretsVolume" $values.secrets | nindent 10 }}
{{- if gt (int $values.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "connectd.orchestrator.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "connectd.orchestrator.labels" . | nindent 6 }}
{{- end }}
{{- end }}
