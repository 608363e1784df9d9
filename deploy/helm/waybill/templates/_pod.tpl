{{/* What the nodes' pods have in common with that of `cluster init`. */}}

{{- define "waybill.pod" -}}
automountServiceAccountToken: false
# The variables of a Service named waybill-something would look like settings.
enableServiceLinks: false
securityContext: {{ toJson .Values.podSecurityContext }}
{{- range $field, $value := pick .Values "imagePullSecrets" "nodeSelector" "tolerations" "priorityClassName" }}
{{- if $value }}
{{ $field }}: {{ toJson $value }}
{{- end }}
{{- end }}
{{- end }}

{{- define "waybill.container" -}}
image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
resources: {{ toJson .Values.resources }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
{{- end }}

{{/* Takes a map of settings. Kubernetes would expand $(NAME) in a value, unless $ is doubled. */}}
{{- define "waybill.flags" -}}
{{- range $name, $given := . }}
{{- range kindIs "slice" $given | ternary $given (list $given) }}
- {{ printf "--%s=%s" $name (kindIs "string" . | ternary . (toJson .)) | replace "$" "$$" | toJson }}
{{- end }}
{{- end }}
{{- end }}

{{- define "waybill.etcdSettings" -}}
{{- with .Values.etcd }}
etcd: {{ toJson .endpoints }}
cluster: {{ .cluster | default (printf "%s.%s" $.Release.Namespace (include "waybill.name" $)) | toJson }}
{{- if .caSecret }}
etcd-ca: /run/waybill/etcd/ca.crt
{{- end }}
{{- if .clientCertSecret }}
etcd-cert: /run/waybill/etcd/tls.crt
etcd-key: /run/waybill/etcd/tls.key
{{- end }}
{{- if .user }}
etcd-user: {{ toJson .user }}
etcd-password-file: /run/waybill/etcd/password
{{- end }}
{{- end }}
{{- end }}

{{/* Takes a Secret's name and then its keys. With the keys named, a pod says which is missing. */}}
{{- define "waybill.secretSource" -}}
{{- if first . }}
- secret:
    name: {{ first . | quote }}
    items:
      {{- range rest . }}
      - { key: {{ . }}, path: {{ . }} }
      {{- end }}
{{- end }}
{{- end }}

{{- define "waybill.etcdVolume" -}}
- name: etcd
  projected:
    defaultMode: 0440
    sources:
      {{- with .Values.etcd }}
      {{- include "waybill.secretSource" (list .caSecret "ca.crt") | indent 6 }}
      {{- include "waybill.secretSource" (list .clientCertSecret "tls.crt" "tls.key") | indent 6 }}
      {{- include "waybill.secretSource" (list .passwordSecret "password") | indent 6 }}
      {{- end }}
{{- end }}
