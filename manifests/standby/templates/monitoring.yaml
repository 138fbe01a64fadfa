{{- define "standby.monitoringMetadata" -}}
{{ include "standby.metadata" (list . "monitoring") }}
  {{- range $key, $value := .Values.monitoring.labels }}
  {{ quote $key }}: {{ quote $value }}
  {{- end }}
{{- end -}}

{{- if .Values.monitoring.podMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "standby.monitoringMetadata" . | nindent 2 }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: standby
      app.kubernetes.io/instance: {{ quote .Release.Name }}
    matchExpressions:
      - {key: app.kubernetes.io/component, operator: In, values: [router, wrapper, authority, member]}
  podMetricsEndpoints:
    - port: admin
      authorization:
        type: Bearer
        credentials: {name: {{ quote .Values.keysSecret }}, key: token}
{{- end }}
{{- if .Values.monitoring.prometheusRule }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "standby.monitoringMetadata" . | nindent 2 }}
spec:
  {{- .Files.Get "files/alerts.yaml" | required "files/alerts.yaml is missing" | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "standby.monitoringMetadata" . | nindent 2 }}
    {{- if not (hasKey .Values.monitoring.labels "grafana_dashboard") }}
    grafana_dashboard: "1"
    {{- end }}
data:
  standby.json: |
    {{- .Files.Get "files/dashboard.json" | required "files/dashboard.json is missing" | nindent 4 }}
{{- end }}
