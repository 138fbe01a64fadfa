{{- $router := list . "router" -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "standby.metadata" $router | nindent 2 }}
spec:
  replicas: {{ int .Values.router.replicas }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      {{- include "standby.selector" $router | nindent 6 }}
  template:
    metadata:
      {{- include "standby.podMetadata" $router | nindent 6 }}
    spec:
      {{- include "standby.podSpec" $router | nindent 6 }}
      {{- include "standby.spread" $router | nindent 6 }}
      terminationGracePeriodSeconds: {{ add .Values.router.deregisterSeconds .Values.router.drainSeconds 5 }}
      containers:
        - {{- include "standby.container" $router | nindent 10 }}
          args:
            - router
            - --domain={{ required "set domain to the policy's" .Values.domain }}
            - --wrapper-pods=app.kubernetes.io/name=standby,app.kubernetes.io/instance={{ .Release.Name }},app.kubernetes.io/component=wrapper
            - --listen={{ include "standby.anyAddress" . }}:8443
            - --admin={{ include "standby.anyAddress" . }}:9180
            - --token-file=/etc/standby/keys/token
            - --drain={{ int .Values.router.drainSeconds }}s
            {{- range .Values.service.trustedProxies }}
            - {{ printf "--trusted-proxy=%s" . | quote }}
            {{- end }}
            {{- range .Values.router.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - {{ include "standby.logLevel" . }}
          ports:
            - {name: tls, containerPort: 8443}
            - {name: admin, containerPort: 9180}
          lifecycle:
            preStop:
              sleep: {seconds: {{ int .Values.router.deregisterSeconds }}}
          resources: {{ toJson .Values.router.resources }}
          volumeMounts:
            - {{ include "standby.keysMount" . }}
      volumes:
        - {{- include "standby.tokenVolume" . | nindent 10 }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "standby.metadata" $router | nindent 2 }}
  {{- with .Values.service.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  {{- if ne .Values.service.type "ClusterIP" }}
  externalTrafficPolicy: {{ .Values.service.externalTrafficPolicy }}
  {{- end }}
  selector:
    {{- include "standby.selector" $router | nindent 4 }}
  ports:
    - {name: tls, port: {{ int .Values.service.port }}, targetPort: tls}
