{{- if include "standby.members" . -}}
{{- $member := list . "member" -}}
{{- $name := printf "%s-member" (include "standby.name" .) -}}
{{- $own := .Values.authority -}}
{{- $sgx := eq .Values.mode "sgx" -}}
{{- $resources := deepCopy $own.resources -}}
{{- if $sgx -}}
{{- $devices := dict "sgx.intel.com/epc" (printf "%dMi" (int $own.group.enclaveMiB)) "sgx.intel.com/enclave" "1" -}}
{{- $resources = merge $resources (dict "limits" $devices "requests" $devices) -}}
{{- end -}}
apiVersion: apps/v1
{{- /* It updates one Pod at a time, and a member is ready only once it has its seat. */}}
kind: StatefulSet
metadata:
  {{- include "standby.metadata" $member | nindent 2 }}
spec:
  replicas: {{ int $own.group.members }}
  serviceName: {{ $name }}
  {{- /* A missing Pod must be made again even while another is not ready, or is waiting to leave. */}}
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      {{- include "standby.selector" $member | nindent 6 }}
  template:
    metadata:
      {{- include "standby.podMetadata" $member | nindent 6 }}
    spec:
      {{- include "standby.podSpec" $member | nindent 6 }}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  {{- include "standby.selector" $member | nindent 18 }}
      terminationGracePeriodSeconds: {{ int $own.group.graceSeconds }}
      containers:
        - {{- include "standby.container" $member | nindent 10 }}
          args:
            - member
            - --trust=/etc/standby/keys
            - --listen={{ include "standby.anyAddress" . }}:9443
            - --advertise={{ ternary "[$(POD_IP)]" "$(POD_IP)" .Values.ipv6 }}:9443
            {{- range until (int $own.group.members) }}
            - --peer={{ $name }}-{{ . }}:9443
            {{- end }}
            - --admin={{ include "standby.anyAddress" . }}:9182
            - --token-file=/etc/standby/keys/token
            - --checkpoint=/var/lib/standby/member/checkpoint
            {{- if $sgx }}
            - --launcher=gramine-sgx
            - --enclave=/opt/standby/enclave
            {{- else }}
            - --simulate=/etc/standby/keys/quoter
            - --memory={{ int $own.group.enclaveMiB }}MiB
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
            - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
          ports:
            - {name: authority, containerPort: 9443}
            - {name: admin, containerPort: 9182}
          resources: {{ toJson $resources }}
          volumeMounts:
            - {{ include "standby.keysMount" . }}
            - {name: checkpoint, mountPath: /var/lib/standby/member}
            {{- if $own.pccs.caConfigMap }}
            - {name: pccs, mountPath: /etc/standby/pccs, readOnly: true}
            {{- end }}
            {{- if $sgx }}
            - {name: aesmd-socket, mountPath: /var/run/aesmd}
            {{- end }}
      volumes:
        - name: keys
          secret: {secretName: {{ quote .Values.keysSecret }}, defaultMode: 0440}
        {{- with $own.pccs.caConfigMap }}
        - name: pccs
          configMap: {name: {{ quote . }}}
        {{- end }}
        {{- if $sgx }}
        - {{- include "standby.aesmVolume" . | nindent 10 }}
        {{- end }}
  volumeClaimTemplates:
    - metadata: {name: checkpoint}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $own.group.checkpoints.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ quote $own.group.checkpoints.size }}}
{{- /* Behind one address, a caller could be sent to a dead member time after time. */}}
{{- range until (int $own.group.members) }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "standby.metadata" (list $ (printf "member-%d" .)) | nindent 2 }}
spec:
  selector: {statefulset.kubernetes.io/pod-name: {{ $name }}-{{ . }}}
  {{- /* A member that is leaving, or that has just joined, answers as well as any. */}}
  publishNotReadyAddresses: true
  ports:
    - {name: authority, port: 9443, targetPort: authority}
{{- end }}
{{- end }}
