{{- with .Values.prometheusRule }}{{ if .enabled }}
{{- $release := dict "namespace" $.Release.Namespace "job" (include "sayso.name" $) }}
{{- $matchers := printf "namespace=%q,job=%q" $release.namespace $release.job }}
{{- $rules := list }}
{{- range $rule := $.Files.Get "alerts.yaml" | fromYamlArray }}
{{- if not (has $rule.alert $.Values.prometheusRule.disabled) }}
{{- $_ := set $rule "expr" (replace "RELEASE" $matchers $rule.expr) }}
{{- $rules = append $rules (merge $rule (dict "labels" $release)) }}
{{- end }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "sayso.metadata" (dict "root" $ "labels" .labels) }}
spec:
  groups:
    - name: sayso
      rules: {{- toYaml $rules | nindent 8 }}
{{- end }}{{ end }}
