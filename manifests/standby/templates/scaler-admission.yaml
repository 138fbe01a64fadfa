{{- if and (eq .Values.autoscaling.mode "scaler") .Values.scaler.admissionPolicy -}}
{{- $name := include "standby.name" . -}}
{{- $policy := printf "%s-scaler.%s" $name .Release.Namespace -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $policy }}
  labels:
    {{- include "standby.labels" (list . "scaler") | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: {{ quote .Release.Namespace }}}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods]}
  matchConditions:
    - name: the-scaler
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:{{ $name }}-scaler'
  variables:
    - {name: before, expression: "oldObject.metadata.?annotations.orValue({})"}
    - {name: after, expression: "object.metadata.?annotations.orValue({})"}
    - {name: cost, expression: "'controller.kubernetes.io/pod-deletion-cost'"}
  validations:
    - message: the scaler may change only a wrapper's deletion cost
      expression: >-
        oldObject.metadata.?labels[?'app.kubernetes.io/instance'].orValue('') == '{{ .Release.Name }}' &&
        oldObject.metadata.?labels[?'app.kubernetes.io/component'].orValue('') == 'wrapper' &&
        object.spec == oldObject.spec &&
        object.metadata.?labels == oldObject.metadata.?labels &&
        object.metadata.?finalizers == oldObject.metadata.?finalizers &&
        object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences &&
        variables.before.all(key, key in variables.after) &&
        variables.after.all(key, key == variables.cost ||
          key in variables.before && variables.before[key] == variables.after[key])
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $policy }}
  labels:
    {{- include "standby.labels" (list . "scaler") | nindent 4 }}
spec:
  policyName: {{ $policy }}
  validationActions: [Deny]
{{- end }}
