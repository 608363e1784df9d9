{{- if .Values.podMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "waybill.name" . }}
  labels:
    {{- include "waybill.labels" . | fromYaml | merge (dict) (.Values.podMonitor.labels | default dict) | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "waybill.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - port: metrics
      path: /metrics/per-object
      relabelings:
        # A pod's address changes with each restart.
        - { sourceLabels: [__meta_kubernetes_pod_name], targetLabel: instance }
      metricRelabelings:
        # Each connection and channel would be a new series.
        - { sourceLabels: [channel], regex: .+, action: drop }
{{- end }}
