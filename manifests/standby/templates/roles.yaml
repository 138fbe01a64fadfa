{{- $name := include "standby.name" . -}}
{{- range $component := splitList " " (include "standby.components" .) }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "standby.metadata" (list $ $component) | nindent 2 }}
  {{- if and (eq $component "wrapper") $.Values.wrapper.serviceAccountAnnotations }}
  annotations: {{ toJson $.Values.wrapper.serviceAccountAnnotations }}
  {{- end }}
automountServiceAccountToken: false
{{- if has $component (list "router" "scaler") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "standby.metadata" (list $ $component) | nindent 2 }}
rules:
  {{- if eq $component "router" }}
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
  {{- else }}
  - {apiGroups: [""], resources: [pods], verbs: [list, patch]}
  - {apiGroups: [apps], resources: [deployments/scale], resourceNames: [{{ $name }}-wrapper], verbs: [get, patch]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "standby.metadata" (list $ $component) | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-{{ $component }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}-{{ $component }}, namespace: {{ quote $.Release.Namespace }}}
{{- end }}
{{- end }}
