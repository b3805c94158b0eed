{{- if .Values.dashboard.enabled }}
apiVersion: v1
kind: ConfigMap
{{ include "sayso.metadata" (dict "root" . "name" (print (include "sayso.name" .) "-dashboard") "labels" .Values.dashboard.labels) }}
data:
  sayso.json: {{ .Files.Get "dashboard.json" | quote }}
{{- end }}
