{{- if not .Values.auth.existingSecret }}
{{- $name := include "waybill.name" . }}
{{- $kept := (lookup "v1" "Secret" .Release.Namespace $name).data | default dict }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  labels: {{- include "waybill.labels" . | nindent 4 }}
  annotations:
    # The volumes outlast the release, and only this password opens them.
    helm.sh/resource-policy: keep
data:
  admin-password: {{ get $kept "admin-password" | default (randAlphaNum 24 | b64enc) | quote }}
  peer-secret: {{ get $kept "peer-secret" | default (randAlphaNum 64 | b64enc) | quote }}
{{- end }}
