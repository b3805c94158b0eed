{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "sayso.metadata" (dict "root" . "labels" .Values.serviceMonitor.labels) }}
spec:
  selector:
    matchLabels: {{- include "sayso.selector" . | nindent 6 }}
  endpoints:
    - port: api
      path: /metrics
      scheme: {{ include "sayso.scheme" . }}
      interval: {{ .Values.serviceMonitor.interval }}
      {{- with .Values.tls }}{{ if .existingSecret }}
      tlsConfig:
        serverName: {{ include "sayso.host" $ | quote }}
        {{- if .caKey }}
        ca:
          secret: {name: {{ quote .existingSecret }}, key: {{ quote .caKey }}}
        {{- end }}
      {{- end }}{{ end }}
{{- end }}
