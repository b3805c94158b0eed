{{- with .Values.networkPolicy }}{{ if .enabled }}
{{- $nodes := dict "podSelector" (dict "matchLabels" (include "sayso.selector" $ | fromYaml)) }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "sayso.metadata" (dict "root" $) }}
spec:
  {{- toYaml $nodes | nindent 2 }}
  policyTypes: [Ingress{{ if .egress }}, Egress{{ end }}]
  ingress:
    - ports: [{port: 7420}]
      from: {{- prepend (.from | default list) $nodes | toYaml | nindent 8 }}
  {{- with .egress }}
  egress:
    - ports: [{port: 7420}]
      to: {{- list $nodes | toYaml | nindent 8 }}
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}{{ end }}
