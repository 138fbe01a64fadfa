{{- $wrapper := list . "wrapper" -}}
{{- $name := include "standby.name" . -}}
{{- $scratch := int (dig "scratchGiB" 16 .Values.wrapper) -}}
{{- $sgx := eq .Values.mode "sgx" -}}
{{- $s3 := .Values.store.s3 -}}
{{- $resources := deepCopy .Values.wrapper.resources -}}
{{- if $sgx -}}
{{- /*
The device and AESM's socket are named here, and not left to Intel's webhook. Before 0.28 it rewrites
a Pod that has its quote-provider annotation on every update, so the scaler's patches would be refused.
*/ -}}
{{- $devices := dict "sgx.intel.com/epc" (printf "%dMi" (mul .Values.wrapper.max (include "standby.enclaveMiB" .))) "sgx.intel.com/enclave" "1" -}}
{{- $resources = merge $resources (dict "limits" $devices "requests" $devices) -}}
{{- end -}}
{{- /*
Replicas are left out, so that an upgrade does not undo the scaling. But Kubernetes resets them to 1
when Helm stops giving them, so a release that has ever been `fixed` goes on giving the live number.
*/ -}}
{{- $fixed := eq .Values.autoscaling.mode "fixed" -}}
{{- $live := lookup "apps/v1" "Deployment" .Release.Namespace (printf "%s-wrapper" $name) -}}
{{- $givesReplicas := or $fixed (dig "metadata" "annotations" "standby/helm-gives-replicas" "" $live) -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "standby.metadata" $wrapper | nindent 2 }}
  {{- if $givesReplicas }}
  annotations: {standby/helm-gives-replicas: "true"}
  {{- end }}
spec:
  {{- if $fixed }}
  replicas: {{ int .Values.autoscaling.minReplicas }}
  {{- else if $givesReplicas }}
  replicas: {{ int $live.spec.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: {{ toJson (pick .Values.wrapper "maxSurge" "maxUnavailable") }}
  selector:
    matchLabels:
      {{- include "standby.selector" $wrapper | nindent 6 }}
  template:
    metadata:
      {{- include "standby.podMetadata" $wrapper | nindent 6 }}
    spec:
      {{- include "standby.podSpec" $wrapper | nindent 6 }}
      {{- if or $s3.url (eq .Values.store.volume.accessMode "ReadWriteMany") }}
      {{- include "standby.spread" $wrapper | nindent 6 }}
      {{- else }}
      affinity:
        podAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  {{- include "standby.selector" $wrapper | nindent 18 }}
      {{- end }}
      # After the drain, instances get 15 s to leave, and their leases are given back.
      terminationGracePeriodSeconds: {{ add .Values.wrapper.drainSeconds 30 }}
      containers:
        - {{- include "standby.container" $wrapper | nindent 10 }}
          args:
            - wrapper
            - --name=$(POD_NAME)
            - --app={{ .Values.app }}
            - --listen={{ include "standby.anyAddress" . }}:9190
            - --admin={{ include "standby.anyAddress" . }}:9181
            - --token-file=/etc/standby/keys/token
            - --trust=/etc/standby/keys
            - {{ printf "--store=%s" ($s3.url | default "/var/lib/standby/store") | quote }}
            {{- if include "standby.members" . }}
            {{- range until (int .Values.authority.group.members) }}
            - --authority={{ $name }}-member-{{ . }}:9443
            {{- end }}
            {{- else if not .Values.authority.inCluster }}
            - {{ printf "--authority=%s" (join "," .Values.authority.addresses) | quote }}
            {{- else if gt (int .Values.authority.replicas) 1 }}
            {{- range until (int .Values.authority.replicas) }}
            - --authority={{ $name }}-authority-{{ . }}:9443
            {{- end }}
            {{- else }}
            - --authority={{ $name }}-authority:9443
            {{- end }}
            - --standby={{ int .Values.wrapper.standby }}
            - --max={{ int .Values.wrapper.max }}
            - --scratch-limit={{ $scratch }}GiB
            - --drain={{ int .Values.wrapper.drainSeconds }}s
            {{- if $sgx }}
            - --launcher=gramine-sgx
            - --enclave=/opt/standby/enclave
            {{- else }}
            - --simulate=/etc/standby/keys/quoter
            {{- end }}
            {{- range .Values.wrapper.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - {{ include "standby.logLevel" . }}
            - {{ include "standby.levelHeap" . }}
            # A variable and not a flag, which an image of the first release would refuse.
            - {name: STANDBY_ROUTER, value: "{{ $name }}-router:{{ int .Values.service.port }}"}
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            {{- if $sgx }}
            - {name: STANDBY_EPC_MIB, value: {{ include "standby.enclaveMiB" . | quote }}}
            {{- end }}
            {{- range $key, $value := $s3.env }}
            - {name: {{ quote $key }}, value: {{ quote $value }}}
            {{- end }}
          {{- with $s3.credentialsSecret }}
          envFrom:
            - secretRef: {name: {{ quote . }}}
          {{- end }}
          ports:
            - {name: routers, containerPort: 9190}
            - {name: admin, containerPort: 9181}
          resources: {{ toJson $resources }}
          volumeMounts:
            - {{ include "standby.keysMount" . }}
            - {name: tmp, mountPath: /tmp}
            {{- if not $s3.url }}
            - {name: store, mountPath: /var/lib/standby/store}
            {{- end }}
            {{- if $sgx }}
            - {name: aesmd-socket, mountPath: /var/run/aesmd}
            {{- end }}
      volumes:
        - name: keys
          secret: {secretName: {{ quote .Values.keysSecret }}, defaultMode: 0440}
        - name: tmp
          # Above the wrapper's own limit, since a Pod that passes this one is evicted.
          emptyDir: {sizeLimit: {{ add1 $scratch }}Gi}
        {{- if not $s3.url }}
        - name: store
          persistentVolumeClaim: {claimName: {{ .Values.store.volume.existingClaim | default (printf "%s-store" $name) | quote }}}
        {{- end }}
        {{- if $sgx }}
        - {{- include "standby.aesmVolume" . | nindent 10 }}
        {{- end }}
