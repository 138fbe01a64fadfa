{{- range $component := without (splitList " " (include "standby.components" .)) "scaler" }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "standby.metadata" (list $ $component) | nindent 2 }}
spec:
  maxUnavailable: 1
  # Or an absent authority, which leaves every Pod unready, would hold up every node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "standby.selector" (list $ $component) | nindent 6 }}
{{- end }}
