{{/* What every Pod has. These take (list $ COMPONENT). */}}
{{- define "standby.podMetadata" -}}
{{- $ := first . -}}
{{- $annotations := deepCopy $.Values.podAnnotations -}}
{{- $port := get (dict "router" "9180" "wrapper" "9181" "authority" "9182" "member" "9182") (last .) -}}
{{- if and $port $.Values.monitoring.scrapeAnnotations -}}
{{- $_ := merge $annotations (dict "prometheus.io/scrape" "true" "prometheus.io/port" $port "prometheus.io/path" "/metrics") -}}
{{- end -}}
labels:
  {{- include "standby.labels" . | nindent 2 }}
{{- with $annotations }}
annotations:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end -}}

{{- define "standby.podSpec" -}}
{{- $ := first . -}}
{{- $component := last . -}}
{{- $own := get $.Values (ternary "authority" $component (eq $component "member")) -}}
serviceAccountName: {{ include "standby.name" $ }}-{{ $component }}
automountServiceAccountToken: {{ has $component (list "router" "scaler") }}
# A Service's variables would begin with STANDBY_, as options do.
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  # Or every start would visit every blob.
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
  {{- if and (has $component (list "wrapper" "member")) $.Values.sgx.groups }}
  supplementalGroups: {{ toJson $.Values.sgx.groups }}
  {{- end }}
{{- with $.Values.imagePullSecrets }}
imagePullSecrets: {{ toJson . }}
{{- end }}
{{- with $own.nodeSelector }}
nodeSelector: {{ toJson . }}
{{- end }}
{{- with $own.tolerations }}
tolerations: {{ toJson . }}
{{- end }}
{{- end -}}

{{- define "standby.spread" -}}
topologySpreadConstraints:
  - topologyKey: kubernetes.io/hostname
    maxSkew: 1
    whenUnsatisfiable: {{ (first .).Values.spread }}
    nodeTaintsPolicy: Honor
    # An update's new Pods are spread without regard to those that they replace.
    matchLabelKeys: [pod-template-hash]
    labelSelector:
      matchLabels:
        {{- include "standby.selector" . | nindent 8 }}
{{- end -}}

{{- define "standby.container" -}}
{{- $ := first . -}}
name: {{ last . }}
{{- if and (eq (last .) "wrapper") (eq $.Values.mode "sgx") }}
image: {{ required "set sgx.image to the image built from the target sgx of images/builder.Containerfile" $.Values.sgx.image | quote }}
{{- else if and (eq (last .) "member") (or (eq $.Values.mode "sgx") $.Values.authority.group.image) }}
image: {{ required "set authority.group.image to the image built from the target sgx of images/builder.Containerfile, with APP=--member" $.Values.authority.group.image | quote }}
{{- else if and (eq (last .) "authority") $.Values.authority.image }}
image: {{ quote $.Values.authority.image }}
{{- else }}
image: {{ required "set image to the image built from the target standby of images/builder.Containerfile, or from images/Containerfile" $.Values.image | quote }}
{{- end }}
imagePullPolicy: {{ $.Values.imagePullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
startupProbe:
  httpGet: {path: /healthz, port: admin}
  periodSeconds: 1
  timeoutSeconds: 3
  failureThreshold: 120
livenessProbe:
  httpGet: {path: /healthz, port: admin}
  periodSeconds: 10
  timeoutSeconds: 5
  failureThreshold: 6
readinessProbe:
  httpGet: {path: /readyz, port: admin}
  periodSeconds: 2
  timeoutSeconds: 3
  failureThreshold: 3
{{- end -}}

{{/* These take $. */}}
{{- define "standby.tokenVolume" -}}
name: keys
secret:
  secretName: {{ .Values.keysSecret | quote }}
  defaultMode: 0440
  items: [{key: token, path: token}]
{{- end -}}

{{- define "standby.defaultEnclaveMiB" -}}
{{ ternary 128 64 (eq .Values.app "sql") }}
{{- end -}}

{{- define "standby.enclaveMiB" -}}
{{ int (.Values.sgx.enclaveMiB | default (include "standby.defaultEnclaveMiB" .)) }}
{{- end -}}

{{- define "standby.keysMount" -}}
{name: keys, mountPath: /etc/standby/keys, readOnly: true}
{{- end -}}

{{- define "standby.logLevel" -}}
{name: STANDBY_LOG, value: {{ .Values.logLevel | quote }}}
{{- end -}}

{{/* For the servers whose threads follow their load. See "Memory" in docs/operations.md. */}}
{{- define "standby.levelHeap" -}}
{name: GLIBC_TUNABLES, value: "glibc.malloc.tcache_count=0:glibc.malloc.arena_max=4"}
{{- end -}}

{{/* The directory and not the socket, which AESM makes anew when it restarts. */}}
{{- define "standby.aesmVolume" -}}
name: aesmd-socket
hostPath: {path: {{ quote .Values.sgx.aesmDirectory }}, type: DirectoryOrCreate}
{{- end -}}
