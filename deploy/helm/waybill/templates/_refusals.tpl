{{/* Values that the schema lets through, but that would be ignored or could never work. */}}
{{- define "waybill.refusals" -}}
{{- $values := .Values }}
{{- $settings := $values.settings | default dict }}

{{- $elsewhere := dict "admin-user" "auth.adminUser" "admin-password" "auth.existingSecret" "tls-cert" "tls.secret" "tls-key" "tls.secret" "cluster" "etcd.cluster" "etcd" "etcd.endpoints" }}
{{- range $name, $_ := $settings }}
  {{- if hasKey $elsewhere $name }}
    {{- fail (printf "settings.%s is not for this chart: use %s" $name (get $elsewhere $name)) }}
  {{- else if regexMatch "^(data|amqps?|https?|metrics|peer|replica|config|etcd-.*|(admin-password|peer-secret)-file)$" $name }}
    {{- fail (printf "settings.%s is the chart's to decide: remove it" $name) }}
  {{- end }}
{{- end }}

{{- if $values.etcd.endpoints }}
  {{- $copies := get $settings "min-copies" | default 2 | int }}
  {{- if lt (int $values.replicas) $copies }}
    {{- fail (printf "nothing would be confirmed: raise replicas to %d, or lower settings.min-copies" $copies) }}
  {{- end }}
  {{- if ne (empty $values.etcd.user) (empty $values.etcd.passwordSecret) }}
    {{- fail "etcd.user and etcd.passwordSecret go together" }}
  {{- end }}
  {{- if and (or $values.etcd.caSecret $values.etcd.clientCertSecret) (not (contains "https://" (join "," $values.etcd.endpoints))) }}
    {{- fail "etcd.caSecret and etcd.clientCertSecret need https:// in etcd.endpoints" }}
  {{- end }}
{{- else }}
  {{- if gt (int $values.replicas) 1 }}
    {{- fail "more than one of replicas needs etcd.endpoints" }}
  {{- end }}
  {{- range $name, $value := $values.etcd }}
    {{- if $value }}{{ fail (printf "etcd.%s needs etcd.endpoints" $name) }}{{ end }}
  {{- end }}
  {{- range $name, $_ := pick $settings "min-copies" "peer-tls" }}
    {{- fail (printf "settings.%s needs etcd.endpoints" $name) }}
  {{- end }}
{{- end }}

{{- if eq $values.auth.adminUser "guest" }}
  {{- fail "auth.adminUser cannot be guest, who may log in only from the broker's own machine" }}
{{- end }}
{{- if and $values.podMonitor.labels (not $values.podMonitor.enabled) }}
  {{- fail "podMonitor.labels needs podMonitor.enabled" }}
{{- end }}

{{- $selector := include "waybill.selector" . | fromYaml }}
{{- range $name, $_ := $values.podLabels }}
  {{- if hasKey $selector $name }}{{ fail (printf "podLabels.%s is the chart's to decide: remove it" $name) }}{{ end }}
{{- end }}

{{- /* New, empty nodes would found a cluster beside the broker that has the messages. */}}
{{- with lookup "apps/v1" "StatefulSet" .Release.Namespace (include "waybill.name" .) }}
  {{- if and $.Release.IsUpgrade (not (deepEqual .spec.selector.matchLabels $selector)) }}
    {{- fail "an upgrade cannot add or remove etcd.endpoints: see \"From one node to three\" in docs/kubernetes.md" }}
  {{- end }}
{{- end }}
{{- end }}
