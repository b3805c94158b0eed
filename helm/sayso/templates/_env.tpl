{{/* Settings are variables and not flags, so that a command under `kubectl exec` has them too. */}}
{{- define "sayso.env" -}}
{{- $isIPv6 := eq .Values.ipFamily "IPv6" -}}
- name: POD_IP
  valueFrom: {fieldRef: {fieldPath: status.podIP}}
# A folder of the node's own inside the volume, whose root it may not make private.
- name: SAYSO_HOME
  value: /var/lib/sayso/home
- name: SAYSO_LISTEN
  value: {{ $isIPv6 | ternary "[::]:7420" "0.0.0.0:7420" | quote }}
- name: SAYSO_MASTER_KEY
  valueFrom:
    secretKeyRef: {name: {{ include "sayso.masterKeySecret" . | quote }}, key: {{ quote .Values.masterKey.key }}}
- name: SAYSO_DRAIN_DELAY
  value: {{ int .Values.drainDelaySeconds }}s
- name: SAYSO_LOG
  value: {{ quote .Values.log.filter }}
- name: SAYSO_LOG_FORMAT
  value: {{ .Values.log.format }}
{{- with .Values.postgres }}{{ if .existingSecret }}
- name: SAYSO_DATABASE
  valueFrom:
    secretKeyRef: {name: {{ quote .existingSecret }}, key: {{ quote .key }}}
{{- end }}{{ end }}
{{- with .Values.redis }}{{ if .existingSecret }}
- name: SAYSO_REDIS
  valueFrom:
    secretKeyRef: {name: {{ quote .existingSecret }}, key: {{ quote .key }}}
- name: SAYSO_ADVERTISE
  value: {{ $isIPv6 | ternary "[$(POD_IP)]:7420" "$(POD_IP):7420" | quote }}
{{- end }}{{ end }}
{{- if .Values.tls.existingSecret }}
- name: SAYSO_TLS_CERT
  value: /etc/sayso/tls/tls.crt
- name: SAYSO_TLS_KEY
  value: /etc/sayso/tls/tls.key
- name: SAYSO_TLS_SERVER_NAME
  value: {{ include "sayso.host" . | quote }}
{{- with .Values.tls.caKey }}
- name: SAYSO_TLS_CA
  value: /etc/sayso/tls/{{ . }}
{{- end }}
{{- else }}
- name: SAYSO_PLAINTEXT
  value: "true"
{{- end }}
{{- with .Values.allowDestinations }}
- name: SAYSO_ALLOW_DESTINATION
  value: {{ join "," . | quote }}
{{- end }}
{{- with .Values.otlpEndpoint }}
- name: OTEL_EXPORTER_OTLP_ENDPOINT
  value: {{ quote . }}
{{- end }}
{{- end }}
