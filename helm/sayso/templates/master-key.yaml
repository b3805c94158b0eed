{{- if not .Values.masterKey.existingSecret }}
{{- $name := include "sayso.masterKeySecret" . }}
{{- $kept := lookup "v1" "Secret" .Release.Namespace $name }}
{{- $key := dig "data" .Values.masterKey.key "" $kept }}
{{- if and $kept (not $key) }}
{{- fail (printf "The Secret %s has no key %s. Set masterKey.key to the one that it has." $name .Values.masterKey.key) }}
{{- else if and (not $kept) .Release.IsUpgrade (lookup "v1" "Service" .Release.Namespace (include "sayso.name" .)) }}
{{- fail (printf "The Secret %s is missing, and a new master key would not open this release's data. Restore it, or set masterKey.existingSecret." $name) }}
{{- end }}
apiVersion: v1
kind: Secret
{{ include "sayso.metadata" (dict "root" . "name" $name "annotations" (dict "helm.sh/resource-policy" "keep")) }}
# A render that cannot see the cluster makes a new key, which must never replace this one.
immutable: true
data:
  {{ quote .Values.masterKey.key }}: {{ $key | default (randAlphaNum 64 | b64enc) | quote }}
{{- end }}
