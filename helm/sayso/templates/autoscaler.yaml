{{- with .Values.autoscaling }}{{ if .enabled }}
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
{{ include "sayso.metadata" (dict "root" $) }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ include "sayso.deployment" $ | quote }}}
  minReplicas: {{ .minReplicas }}
  maxReplicas: {{ .maxReplicas }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: {{ .targetCPUUtilizationPercentage }}}
  behavior:
    # Each node that leaves moves shards.
    scaleDown:
      policies: [{type: Pods, value: 1, periodSeconds: 60}]
{{- end }}{{ end }}
