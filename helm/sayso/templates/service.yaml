apiVersion: v1
kind: Service
{{ include "sayso.metadata" (dict "root" . "annotations" .Values.service.annotations) }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "sayso.selector" . | nindent 4 }}
  ports:
    - name: api
      port: {{ .Values.service.port }}
      targetPort: api
      appProtocol: {{ if .Values.tls.existingSecret }}https{{ else }}kubernetes.io/h2c{{ end }}
