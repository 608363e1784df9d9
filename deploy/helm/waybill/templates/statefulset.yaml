{{- include "waybill.refusals" . }}
{{- $name := include "waybill.name" . }}
{{- $inCluster := not (empty .Values.etcd.endpoints) }}
{{- $ports := include "waybill.clientPorts" . | fromYaml | merge (dict "http" 15672 "metrics" 15692) }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
  labels: {{- include "waybill.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  serviceName: {{ $name }}-nodes
  # After all have stopped, the first pod may have to wait for the data of a later one.
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "waybill.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "waybill.selector" . | fromYaml | merge (dict) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      {{- include "waybill.pod" . | nindent 6 }}
      terminationGracePeriodSeconds: 60
      {{- with .Values.topologySpreadConstraints }}
      topologySpreadConstraints: {{ toJson . }}
      {{- end }}
      {{- if .Values.affinity }}
      affinity: {{ toJson .Values.affinity }}
      {{- else if $inCluster }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {{- include "waybill.selector" . | nindent 20 }}
      {{- end }}
      containers:
        - name: waybill
          {{- include "waybill.container" . | nindent 10 }}
          # Settings are flags, so a pod keeps its own until the rolling update reaches it.
          args:
            - serve
            - --data=/var/lib/waybill
            {{- range $listener, $port := $ports }}
            - --{{ $listener }}={{ $.Values.listenAddress }}:{{ $port }}
            {{- end }}
            {{- if .Values.tls.secret }}
            - --amqp=127.0.0.1:5672
            - --tls-cert=/run/waybill/tls/tls.crt
            - --tls-key=/run/waybill/tls/tls.key
            {{- end }}
            {{- include "waybill.flags" (dict "admin-user" .Values.auth.adminUser) | indent 12 }}
            - --admin-password-file=/run/waybill/auth/admin-password
            {{- if $inCluster }}
            # The pod's name outlasts its address, and is in its /etc/hosts. Nodes call each other
            # by address, so they need no DNS.
            - --peer=$(POD_NAME):25672
            - --peer-secret-file=/run/waybill/auth/peer-secret
            {{- include "waybill.flags" (include "waybill.etcdSettings" . | fromYaml) | indent 12 }}
            {{- end }}
            {{- include "waybill.flags" .Values.settings | indent 12 }}
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef: { fieldPath: metadata.name }
            {{- range .Values.extraEnv }}
            - {{ toJson . }}
            {{- end }}
          ports:
            {{- range $listener, $port := $ports }}
            - { name: {{ $listener }}, containerPort: {{ $port }} }
            {{- end }}
            {{- if $inCluster }}
            - { name: peer, containerPort: 25672 }
            {{- end }}
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 600
          # A rolling update and the disruption budget wait for this. /readyz would not do: it fails
          # while publishers are blocked, which is when consumers must get in.
          readinessProbe:
            httpGet: { path: /syncz, port: http }
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 3
          # It passes without a leader, which a restart would not bring back.
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          volumeMounts:
            - { name: data, mountPath: /var/lib/waybill }
            - { name: auth, mountPath: /run/waybill/auth, readOnly: true }
            {{- if $inCluster }}
            - { name: etcd, mountPath: /run/waybill/etcd, readOnly: true }
            {{- end }}
            {{- if .Values.tls.secret }}
            - { name: tls, mountPath: /run/waybill/tls, readOnly: true }
            {{- end }}
            {{- range .Values.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - name: auth
          projected:
            defaultMode: 0440
            sources:
              {{- $keys := $inCluster | ternary (list "admin-password" "peer-secret") (list "admin-password") }}
              {{- include "waybill.secretSource" (prepend $keys (include "waybill.secretName" .)) | indent 14 }}
        {{- if $inCluster }}
        {{- include "waybill.etcdVolume" . | nindent 8 }}
        {{- end }}
        {{- with .Values.tls.secret }}
        - name: tls
          secret: { secretName: {{ quote . }}, defaultMode: 0440 }
        {{- end }}
        {{- range .Values.extraVolumes }}
        - {{ toJson . }}
        {{- end }}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.persistence.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests:
            storage: {{ .Values.persistence.size }}
