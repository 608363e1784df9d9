{{- if .Values.etcd.endpoints }}
# Only at installation. If each pod did it, one with a new volume could found an empty cluster in an
# etcd that has lost its data. It comes first, since no node gets ready without it.
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "waybill.name" . }}-init
  labels: {{- include "waybill.labels" . | nindent 4 }}
  annotations:
    # After an installation that failed here, the next try is an upgrade.
    helm.sh/hook: pre-install{{ if not (lookup "apps/v1" "StatefulSet" .Release.Namespace (include "waybill.name" .)) }},pre-upgrade{{ end }}
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 4
  template:
    metadata:
      labels:
        {{- include "waybill.labels" . | fromYaml | merge (dict) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
    spec:
      {{- include "waybill.pod" . | nindent 6 }}
      restartPolicy: Never
      containers:
        - name: init
          {{- include "waybill.container" . | nindent 10 }}
          args:
            - cluster
            - init
            {{- include "waybill.flags" (include "waybill.etcdSettings" . | fromYaml) | indent 12 }}
          volumeMounts:
            - { name: etcd, mountPath: /run/waybill/etcd, readOnly: true }
      volumes: {{- include "waybill.etcdVolume" . | nindent 8 }}
{{- end }}
