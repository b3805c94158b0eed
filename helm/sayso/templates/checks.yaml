{{- /* Combinations that cannot work. values.schema.json checks each value alone. */ -}}
{{- $v := .Values }}
{{- $name := include "sayso.name" . }}
{{- $isSeveral := or $v.autoscaling.enabled (gt (include "sayso.replicas" . | int) 1) }}

{{- if and $v.redis.existingSecret (not $v.postgres.existingSecret) }}
{{- fail "Redis shares tenants among nodes on PostgreSQL, and SQLite serves one node. Set postgres.existingSecret, or drop redis.existingSecret." }}
{{- else if and $isSeveral (not $v.postgres.existingSecret) }}
{{- fail "SQLite serves one node. For replicaCount above 1 or autoscaling, set postgres.existingSecret and redis.existingSecret." }}
{{- else if and $isSeveral (not $v.redis.existingSecret) }}
{{- fail "Several nodes need Redis to share the tenants. For replicaCount above 1 or autoscaling, set redis.existingSecret." }}
{{- end }}

{{- if $v.autoscaling.enabled }}
{{- if not (kindIs "invalid" $v.replicaCount) }}
{{- fail "replicaCount and autoscaling both set the number of nodes. Drop replicaCount, and use autoscaling.minReplicas." }}
{{- else if gt (int $v.autoscaling.minReplicas) (int $v.autoscaling.maxReplicas) }}
{{- fail "autoscaling.minReplicas is above autoscaling.maxReplicas." }}
{{- else if not (or (($v.resources).requests).cpu (($v.resources).limits).cpu) }}
{{- fail "autoscaling measures CPU against what a pod requests. Set resources.requests.cpu." }}
{{- end }}
{{- end }}

{{- if and $v.postgres.existingSecret $v.persistence.existingClaim }}
{{- fail "A node on PostgreSQL uses no volume. Drop persistence.existingClaim, once `sayso migrate-store` has copied its data." }}
{{- end }}
{{- if and $v.tls.serverName (not $v.tls.existingSecret) }}
{{- fail "tls.serverName needs a certificate, or the pods would serve plaintext. Set tls.existingSecret." }}
{{- end }}
{{- if and $v.ingress.enabled (not $v.ingress.host) }}
{{- fail "The Ingress needs a name to answer to. Set ingress.host." }}
{{- end }}
{{- if and $v.prometheusRule.enabled (not $v.serviceMonitor.enabled) }}
{{- fail "The alerts read what the ServiceMonitor scrapes, and would say that Sayso is down. Set serviceMonitor.enabled." }}
{{- end }}
{{- if not (regexMatch "^[a-z][-a-z0-9]*$" $name) }}
{{- fail (printf "%q cannot name a Service, which starts with a letter and has no dot. Set fullnameOverride." $name) }}
{{- end }}

{{- $alerts := list }}
{{- range .Files.Get "alerts.yaml" | fromYamlArray }}{{ $alerts = append $alerts .alert }}{{ end }}
{{- range $v.prometheusRule.disabled }}{{ if not (has . $alerts) }}
{{- fail (printf "prometheusRule.disabled: there is no alert %s. Choose from %s." . (join ", " $alerts)) }}
{{- end }}{{ end }}

{{- $owners := dict
  "POD_IP" "ipFamily"
  "SAYSO_ADVERTISE" "ipFamily"
  "SAYSO_LISTEN" "ipFamily or service.port"
  "SAYSO_HOME" "persistence"
  "SAYSO_DATABASE" "postgres.existingSecret"
  "SAYSO_REDIS" "redis.existingSecret"
  "SAYSO_MASTER_KEY" "masterKey.existingSecret"
  "SAYSO_PLAINTEXT" "tls.existingSecret"
  "SAYSO_TLS_CERT" "tls.existingSecret"
  "SAYSO_TLS_KEY" "tls.existingSecret"
  "SAYSO_TLS_CA" "tls.caKey"
  "SAYSO_TLS_SERVER_NAME" "tls.serverName"
  "SAYSO_DRAIN_DELAY" "drainDelaySeconds"
  "SAYSO_LOG" "log.filter"
  "SAYSO_LOG_FORMAT" "log.format"
  "SAYSO_ALLOW_DESTINATION" "allowDestinations"
}}
{{- if $v.otlpEndpoint }}{{ $_ := set $owners "OTEL_EXPORTER_OTLP_ENDPOINT" "otlpEndpoint alone" }}{{ end }}
{{- range $v.extraEnv }}{{ if hasKey $owners .name }}
{{- fail (printf "extraEnv: the chart sets %s. Use %s." .name (get $owners .name)) }}
{{- end }}{{ end }}
