{{- $values := .Values.orchestrator }}
{{- if $values.enabled }}
{{- $name := include "connectd.orchestrator.name" . }}
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "connectd.orchestrator.labels" . | nindent 4 }}
spec:
  selector: {{- include "connectd.orchestrator.labels" . | nindent 4 }}
  ports:
    - {name: https, port: 7420, targetPort: https, appProtocol: https}
{{- with $values.ingress }}
{{- if .enabled }}
{{- $forNginx := dict
  "nginx.ingress.kubernetes.io/backend-protocol" "HTTPS"
  "nginx.ingress.kubernetes.io/proxy-body-size" "4m" }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ $name }}
  namespace: {{ quote $.Release.Namespace }}
  labels: {{- include "connectd.orchestrator.labels" $ | nindent 4 }}
  annotations: {{- mergeOverwrite $forNginx .annotations | toYaml | nindent 4 }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  tls:
    - hosts: [{{ quote .host }}]
      {{- with .tlsSecret }}
      secretName: {{ quote . }}
      {{- end }}
  rules:
    - host: {{ quote .host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: {{ $name }}, port: {name: https}}
{{- end }}
{{- end }}
{{- end }}
