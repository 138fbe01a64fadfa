{{/* Short enough for the longest suffix, and for a StatefulSet's revision label. */}}
{{- define "standby.name" -}}
{{- $name := ternary .Release.Name (printf "%s-standby" .Release.Name) (contains "standby" .Release.Name) -}}
{{- $name | trunc 42 | trimSuffix "-" -}}
{{- end -}}

{{/* These take (list $ COMPONENT). */}}
{{- define "standby.selector" -}}
app.kubernetes.io/name: standby
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end -}}

{{- define "standby.labels" -}}
{{ include "standby.selector" . }}
app.kubernetes.io/version: {{ (first .).Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ (first .).Release.Service }}
{{- end -}}

{{- define "standby.metadata" -}}
name: {{ include "standby.name" (first .) }}-{{ last . }}
namespace: {{ (first .).Release.Namespace | quote }}
labels:
  {{- include "standby.labels" . | nindent 2 }}
{{- end -}}

{{- define "standby.anyAddress" -}}
{{ ternary "[::]" "0.0.0.0" .Values.ipv6 }}
{{- end -}}

{{/* Those that have Pods, separated by spaces. */}}
{{- define "standby.components" -}}
router wrapper{{ if eq .Values.autoscaling.mode "scaler" }} scaler{{ end }}{{ if .Values.authority.inCluster }} authority{{ end }}{{ if include "standby.members" . }} member{{ end }}
{{- end -}}

{{/* How many members the authority's group has, or nothing. Values of the first release lack the key. */}}
{{- define "standby.members" -}}
{{ with int (dig "group" "members" 0 .Values.authority) }}{{ . }}{{ end }}
{{- end -}}
