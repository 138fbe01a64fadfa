{{- range $component := without (splitList " " (include "standby.components" .)) "scaler" }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "standby.metadata" (list $ $component) | nindent 2 }}
spec:
  maxUnavailable: 1
  {{- /* A member that is cut off is not ready, and the group may still need what it remembers. */}}
  {{- if ne $component "member" }}
  # Or an absent authority, which leaves every Pod unready, would hold up every node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  {{- end }}
  selector:
    matchLabels:
      {{- include "standby.selector" (list $ $component) | nindent 6 }}
{{- end }}
