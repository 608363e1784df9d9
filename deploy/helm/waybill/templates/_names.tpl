{{/* It always holds "waybill", which the alerts look for. A StatefulSet's may have 52 characters. */}}
{{- define "waybill.name" -}}
{{- $release := .Release.Name | trunc 52 | trimSuffix "-" }}
{{- contains "waybill" $release | ternary $release (printf "%s-waybill" ($release | trunc 44 | trimSuffix "-")) }}
{{- end }}

{{- define "waybill.secretName" -}}
{{ .Values.auth.existingSecret | default (include "waybill.name" .) }}
{{- end }}

{{/* The component tells a lone broker from a cluster's node, so that no selector takes both. */}}
{{- define "waybill.selector" -}}
app.kubernetes.io/name: waybill
app.kubernetes.io/instance: {{ quote .Release.Name }}
app.kubernetes.io/component: {{ empty .Values.etcd.endpoints | ternary "broker" "node" }}
{{- end }}

{{- define "waybill.labels" -}}
app.kubernetes.io/name: waybill
app.kubernetes.io/instance: {{ quote .Release.Name }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end }}

{{/* What clients may use. */}}
{{- define "waybill.clientPorts" -}}
{{- if .Values.tls.secret }}
amqps: 5671
https: 15671
{{- else }}
amqp: 5672
http: 15672
{{- end }}
{{- end }}
