apiVersion: v1
kind: Service
metadata:
  name: {{ include "waybill.name" . }}
  labels: {{- include "waybill.labels" . | nindent 4 }}
  {{- with .Values.service.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "waybill.selector" . | nindent 4 }}
  ports:
    {{- range $listener, $port := include "waybill.clientPorts" . | fromYaml }}
    - { name: {{ $listener }}, port: {{ $port }}, targetPort: {{ $listener }} }
    {{- end }}
---
# Names each pod, ready or not. The metrics need no login, so they are only here.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "waybill.name" . }}-nodes
  labels: {{- include "waybill.labels" . | nindent 4 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "waybill.selector" . | nindent 4 }}
  ports:
    - { name: metrics, port: 15692, targetPort: metrics }
