{{- with .Values.ingress }}{{ if .enabled }}
apiVersion: networking.k8s.io/v1
kind: Ingress
{{ include "sayso.metadata" (dict "root" $ "annotations" .annotations) }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  tls:
    - hosts: [{{ quote .host }}]
      {{- with .tlsSecret }}
      secretName: {{ quote . }}
      {{- end }}
  rules:
    - host: {{ quote .host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: {{ include "sayso.name" $ | quote }}
                port: {name: api}
{{- end }}{{ end }}
