{{- if eq .Values.autoscaling.mode "scaler" -}}
{{- $scaler := list . "scaler" -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "standby.metadata" $scaler | nindent 2 }}
spec:
  replicas: 1
  # Two with different settings would undo each other's work.
  strategy: {type: Recreate}
  selector:
    matchLabels:
      {{- include "standby.selector" $scaler | nindent 6 }}
  template:
    metadata:
      {{- include "standby.podMetadata" $scaler | nindent 6 }}
    spec:
      {{- include "standby.podSpec" $scaler | nindent 6 }}
      containers:
        - {{- include "standby.container" $scaler | nindent 10 }}
          args:
            - scaler
            - --deployment={{ include "standby.name" . }}-wrapper
            - --admin={{ include "standby.anyAddress" . }}:9183
            - --token-file=/etc/standby/keys/token
            {{- with .Values.autoscaling }}
            - --min-replicas={{ int .minReplicas }}
            - --max-replicas={{ int .maxReplicas }}
            - --target={{ int .targetPercent }}
            - --window={{ int .windowSeconds }}s
            - --interval={{ int .intervalSeconds }}s
            {{- end }}
          env:
            - {{ include "standby.logLevel" . }}
          ports:
            - {name: admin, containerPort: 9183}
          resources: {{ toJson .Values.scaler.resources }}
          volumeMounts:
            - {{ include "standby.keysMount" . }}
      volumes:
        - {{- include "standby.tokenVolume" . | nindent 10 }}
{{- end }}
