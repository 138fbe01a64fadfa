{{- $volumes := dict -}}
{{- if not .Values.store.s3.url -}}
{{- $_ := set $volumes "store" .Values.store.volume -}}
{{- end -}}
{{- if and .Values.authority.inCluster (not .Values.authority.etcd.endpoints) -}}
{{- $_ := set $volumes "authority" .Values.authority.volume -}}
{{- end -}}
{{- range $component, $volume := $volumes }}
{{- if not $volume.existingClaim }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "standby.metadata" (list $ $component) | nindent 2 }}
  annotations:
    # Uninstalling must not delete users' data.
    helm.sh/resource-policy: keep
spec:
  accessModes: [{{ $volume.accessMode | default "ReadWriteOnce" }}]
  {{- with $volume.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: {storage: {{ quote $volume.size }}}
{{- end }}
{{- end }}
