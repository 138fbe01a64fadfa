{{- /*
Pods that are given the wrong place still become ready, so nothing would hold up their update. Each
place is recorded as a list of its names, and has moved when none of the recorded ones is left.
*/ -}}
{{- $name := include "standby.name" . -}}
{{- $store := printf "claim/%s" (.Values.store.volume.existingClaim | default (printf "%s-store" $name)) -}}
{{- with .Values.store.s3 -}}
{{- if .url -}}
{{- $store = trimSuffix "/" .url -}}
{{- with coalesce .env.AWS_ENDPOINT_URL_S3 .env.AWS_ENDPOINT_URL .env.AWS_ENDPOINT -}}
{{- $store = printf "%s@%s" $store . -}}
{{- end -}}
{{- end -}}
{{- end -}}
{{- $own := .Values.authority -}}
{{- $state := list -}}
{{- if include "standby.members" . -}}
{{- $state = list (printf "group/%d" (int $own.group.members)) -}}
{{- else if not $own.inCluster -}}
{{- $state = list "outside" -}}
{{- else if $own.etcd.endpoints -}}
{{- range $own.etcd.endpoints -}}
{{- $state = append $state (printf "%s@%s" $own.etcd.prefix .) -}}
{{- end -}}
{{- else -}}
{{- $state = list (printf "claim/%s" ($own.volume.existingClaim | default (printf "%s-authority" $name))) -}}
{{- end -}}
{{- $places := dict "store" (list $store) "app" (list .Values.app) "authority" $state "domain" (list (lower .Values.domain)) -}}
{{- $losses := dict
  "store" "Unless every blob has been copied there, the wrappers would refuse it or users would get `rollback`."
  "app" "Data is kept under the application's name, so no user would find theirs."
  "authority" "Unless its state has been moved there, it would start without its policy, heads, revocations and erasures."
  "domain" "Routers would turn away every client that uses the old name." -}}
{{- $recorded := (lookup "v1" "ConfigMap" .Release.Namespace (printf "%s-places" $name)).data | default dict -}}
{{- $refusals := list -}}
{{- range $key, $names := $places -}}
{{- $old := get $recorded $key | default "[]" | fromJsonArray -}}
{{- $stays := or (empty $old) (has (get $.Values.confirm $key) $names) -}}
{{- range $old -}}
{{- $stays = or $stays (has . $names) -}}
{{- end -}}
{{- if not $stays -}}
{{- $refusals = append $refusals (printf "this upgrade would change the %s from %s to %s. %s If you mean it, add --set-string confirm.%s=%s" $key (first $old) (first $names) (get $losses $key) $key (first $names)) -}}
{{- end -}}
{{- end -}}
{{- with $refusals -}}
{{- fail (join "\n" .) -}}
{{- end -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "standby.metadata" (list . "places") | nindent 2 }}
data:
  {{- range $key, $names := $places }}
  {{ $key }}: {{ toJson $names | quote }}
  {{- end }}
