{{- /* What the schema could only refuse without saying why. */ -}}
{{- $authority := .Values.authority -}}
{{- if not .Values.mode -}}
{{- fail "choose a mode, with --values values-simulation.yaml or --values values-sgx.yaml" -}}
{{- end -}}
{{- $members := include "standby.members" . -}}
{{- if ne (len (compact (list $members $authority.addresses $authority.inCluster))) 1 -}}
{{- fail "choose one authority: authority.group.members for a group of enclaves, authority.addresses for one outside the cluster, or authority.inCluster" -}}
{{- end -}}
{{- if and (gt (int $authority.replicas) 1) (not $authority.etcd.endpoints) -}}
{{- fail "more than one authority needs authority.etcd.endpoints" -}}
{{- end -}}
{{- if and (or $authority.inCluster $members) (eq .Values.mode "sgx") (not $authority.pccs.url) -}}
{{- fail "an authority for SGX needs authority.pccs.url" -}}
{{- end -}}
{{- if and (or .Values.monitoring.podMonitor .Values.monitoring.scrapeAnnotations) .Values.networkPolicy.enabled (not .Values.networkPolicy.adminFrom) -}}
{{- fail "the NetworkPolicies would keep Prometheus out: name it in networkPolicy.adminFrom" -}}
{{- end -}}
{{- if and (eq .Values.autoscaling.mode "scaler") (gt (int .Values.autoscaling.minReplicas) (int .Values.autoscaling.maxReplicas)) -}}
{{- fail "autoscaling.minReplicas is above autoscaling.maxReplicas" -}}
{{- end -}}
{{- if gt (int .Values.wrapper.standby) (int .Values.wrapper.max) -}}
{{- fail "wrapper.standby is above wrapper.max" -}}
{{- end -}}
{{- if regexMatch "^0+%? 0+%?$" (printf "%v %v" .Values.wrapper.maxSurge .Values.wrapper.maxUnavailable) -}}
{{- fail "with wrapper.maxSurge and wrapper.maxUnavailable both 0, no wrapper could be replaced: raise one" -}}
{{- end -}}
{{- if and .Values.store.s3.credentialsSecret (not .Values.store.s3.url) -}}
{{- fail "store.s3.credentialsSecret needs store.s3.url, or the data would go to a volume" -}}
{{- end -}}
