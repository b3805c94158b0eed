{{/* The Service's name, and the start of every other. */}}
{{- define "sayso.name" -}}
{{- $name := contains "sayso" .Release.Name | ternary .Release.Name (print .Release.Name "-sayso") -}}
{{- .Values.fullnameOverride | default $name | trunc 63 | trimSuffix "-" -}}
{{- end }}

{{/*
A node that is alone keeps all others off its database, so a rolling update from it would never
finish. Under another name, the Deployment is replaced whole when Redis comes or goes.
*/}}
{{- define "sayso.deployment" -}}
{{ include "sayso.name" . }}{{ if .Values.redis.existingSecret }}-nodes{{ end }}
{{- end }}

{{- define "sayso.masterKeySecret" -}}
{{ .Values.masterKey.existingSecret | default (print (include "sayso.name" .) "-master-key") }}
{{- end }}

{{- define "sayso.host" -}}
{{ .Values.tls.serverName | default (printf "%s.%s.svc" (include "sayso.name" .) .Release.Namespace) }}
{{- end }}

{{- define "sayso.scheme" -}}
{{ if .Values.tls.existingSecret }}https{{ else }}http{{ end }}
{{- end }}

{{- define "sayso.replicas" -}}
{{- if kindIs "invalid" .Values.replicaCount -}}
{{ if .Values.redis.existingSecret }}3{{ else }}1{{ end }}
{{- else -}}
{{ int .Values.replicaCount }}
{{- end -}}
{{- end }}

{{- define "sayso.selector" -}}
app.kubernetes.io/name: sayso
app.kubernetes.io/instance: {{ quote .Release.Name }}
{{- end }}

{{- define "sayso.labels" -}}
{{ include "sayso.selector" . }}
app.kubernetes.io/version: {{ quote .Chart.AppVersion }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* An object's metadata. It takes the root as `root`, and may take `name`, `labels` and `annotations`. */}}
{{- define "sayso.metadata" -}}
metadata:
  name: {{ .name | default (include "sayso.name" .root) | quote }}
  namespace: {{ quote .root.Release.Namespace }}
  labels: {{- merge (include "sayso.labels" .root | fromYaml) (.labels | default dict) | toYaml | nindent 4 }}
  {{- with .annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
