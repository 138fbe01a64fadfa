{{- define "standby.peer" -}}
{podSelector: {matchLabels: {{ include "standby.selector" . | fromYaml | toJson }}}}
{{- end -}}

{{- if .Values.networkPolicy.enabled }}
{{- range $component := splitList " " (include "standby.components" .) }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "standby.metadata" (list $ $component) | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "standby.selector" (list $ $component) | nindent 6 }}
  policyTypes: [Ingress]
  {{- if or (ne $component "scaler") $.Values.networkPolicy.adminFrom }}
  ingress:
  {{- end }}
    {{- if eq $component "router" }}
    - ports: [{port: tls}]
    {{- else if eq $component "wrapper" }}
    # Any port, since instances listen where the system chooses.
    - from: [{{ include "standby.peer" (list $ "router") }}]
    - from: [{{ include "standby.peer" (list $ "scaler") }}]
      ports: [{port: routers}]
    {{- else if has $component (list "authority" "member") }}
    - from:
        {{- if eq $component "member" }}
        - {{ include "standby.peer" (list $ "member") }}
        {{- end }}
        - {{ include "standby.peer" (list $ "wrapper") }}
        - {{ include "standby.peer" (list $ "maintenance") }}
        {{- range $.Values.networkPolicy.authorityFrom }}
        - {{ toJson . }}
        {{- end }}
      ports: [{port: authority}]
    {{- end }}
    {{- with $.Values.networkPolicy.adminFrom }}
    - from: {{ toJson . }}
      ports: [{port: admin}]
    {{- end }}
{{- end }}
{{- end }}
