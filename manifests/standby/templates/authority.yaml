{{- if .Values.authority.inCluster -}}
{{- $authority := list . "authority" -}}
{{- $name := printf "%s-authority" (include "standby.name" .) -}}
{{- $own := .Values.authority -}}
{{- $etcd := $own.etcd.endpoints -}}
apiVersion: apps/v1
{{- /* A StatefulSet never runs two Pods on one SQLite file, and gives replicas lasting names. */}}
kind: StatefulSet
metadata:
  {{- include "standby.metadata" $authority | nindent 2 }}
spec:
  replicas: {{ int $own.replicas }}
  serviceName: {{ $name }}
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      {{- include "standby.selector" $authority | nindent 6 }}
  template:
    metadata:
      {{- include "standby.podMetadata" $authority | nindent 6 }}
    spec:
      {{- include "standby.podSpec" $authority | nindent 6 }}
      {{- if $etcd }}
      {{- include "standby.spread" $authority | nindent 6 }}
      {{- end }}
      containers:
        - {{- include "standby.container" $authority | nindent 10 }}
          args:
            - authority
            - --dir=/etc/standby/authority
            - --listen={{ include "standby.anyAddress" . }}:9443
            - --admin={{ include "standby.anyAddress" . }}:9182
            - --token-file=/etc/standby/keys/token
            {{- if $etcd }}
            - {{ printf "--etcd=%s" (join "," $etcd) | quote }}
            - {{ printf "--etcd-prefix=%s" $own.etcd.prefix | quote }}
            - --etcd-ca=/etc/standby/etcd/ca.crt
            - --etcd-cert=/etc/standby/etcd/tls.crt
            - --etcd-key=/etc/standby/etcd/tls.key
            {{- else }}
            - --state=/var/lib/standby/authority/state.db
            {{- end }}
            {{- with $own.pccs.url }}
            - {{ printf "--pccs=%s" . | quote }}
            {{- end }}
            {{- if $own.pccs.caConfigMap }}
            - --pccs-ca=/etc/standby/pccs/ca.crt
            {{- end }}
            {{- range $own.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - {{ include "standby.logLevel" . }}
            - {{ include "standby.levelHeap" . }}
          ports:
            - {name: authority, containerPort: 9443}
            - {name: admin, containerPort: 9182}
          resources: {{ toJson $own.resources }}
          volumeMounts:
            - {{ include "standby.keysMount" . }}
            - {name: authority, mountPath: /etc/standby/authority, readOnly: true}
            {{- if $etcd }}
            - {name: etcd, mountPath: /etc/standby/etcd, readOnly: true}
            {{- else }}
            - {name: state, mountPath: /var/lib/standby/authority}
            {{- end }}
            {{- if $own.pccs.caConfigMap }}
            - {name: pccs, mountPath: /etc/standby/pccs, readOnly: true}
            {{- end }}
      volumes:
        - {{- include "standby.tokenVolume" . | nindent 10 }}
        - name: authority
          secret: {secretName: {{ quote $own.secret }}, defaultMode: 0440}
        {{- if $etcd }}
        - name: etcd
          secret:
            secretName: {{ required "set authority.etcd.secret to a Secret with ca.crt, tls.crt and tls.key" $own.etcd.secret | quote }}
            defaultMode: 0440
        {{- else }}
        - name: state
          persistentVolumeClaim: {claimName: {{ $own.volume.existingClaim | default $name | quote }}}
        {{- end }}
        {{- with $own.pccs.caConfigMap }}
        - name: pccs
          configMap: {name: {{ quote . }}}
        {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "standby.metadata" $authority | nindent 2 }}
spec:
  selector:
    {{- include "standby.selector" $authority | nindent 4 }}
  ports:
    - {name: authority, port: 9443, targetPort: authority}
{{- /* Behind one address, a caller could be sent to a dead replica time after time. */}}
{{- if gt (int $own.replicas) 1 }}
{{- range until (int $own.replicas) }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "standby.metadata" (list $ (printf "authority-%d" .)) | nindent 2 }}
spec:
  selector: {statefulset.kubernetes.io/pod-name: {{ $name }}-{{ . }}}
  ports:
    - {name: authority, port: 9443, targetPort: authority}
{{- end }}
{{- end }}
{{- end }}
