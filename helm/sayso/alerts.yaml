# The PrometheusRule's alerts. The chart puts the labels of the release's pods in place of RELEASE.
- alert: SaysoDown
  expr: absent(up{RELEASE} == 1)
  for: 2m
  labels: {severity: critical}
  annotations:
    summary: No Sayso node answers, so no agent's call is allowed.
    description: Read the pods' events and logs. A node that cannot start names the cause in its last line.
- alert: SaysoShardsUnheld
  expr: sum(sayso_shards_held{RELEASE}) < 256
  for: 2m
  labels: {severity: critical}
  annotations:
    summary: Only {{ $value }} of 256 shards have a holder, so some tenants are not served.
    description: Check the database, and then Redis, without which no node takes over a shard.
- alert: SaysoCommitsSlow
  expr: histogram_quantile(0.99, sum by (le) (rate(sayso_commit_seconds_bucket{RELEASE}[5m]))) > 0.25
  for: 10m
  labels: {severity: warning}
  annotations:
    summary: One commit in a hundred takes over {{ $value | humanizeDuration }}.
    description: Every verdict waits for its commit. Check the database's disk and its synchronous standby.
- alert: SaysoStreamsLagging
  expr: histogram_quantile(0.99, sum by (le) (rate(sayso_stream_lag_seconds_bucket{RELEASE}[5m]))) > 1
  for: 10m
  labels: {severity: warning}
  annotations:
    summary: One change in a hundred takes over {{ $value | humanizeDuration }} to reach a watcher.
    description: Look for slow commits, nodes short of CPU, or a slow reader.
- alert: SaysoShedding
  expr: sum(rate(sayso_shed_total{RELEASE}[5m])) > 0
  for: 10m
  labels: {severity: warning}
  annotations:
    summary: Sayso turns away {{ $value | humanize }} requests a second.
    description: A tenant has more requests in progress than SAYSO_MAX_QUEUE. Look for an agent in a loop.
- alert: SaysoBadKeys
  expr: sum(rate(sayso_bad_keys_total{RELEASE}[5m])) > 1
  for: 10m
  labels: {severity: warning}
  annotations:
    summary: Sayso refuses {{ $value | humanize }} bad keys a second.
    description: An agent still uses a revoked key, or somebody is guessing.
- alert: SaysoCardsUnanswered
  expr: sum(sayso_open_cards{RELEASE}) > 0 unless sum(rate(sayso_answer_seconds_count{RELEASE}[5m])) > 0
  for: 12h
  labels: {severity: info}
  annotations:
    summary: Cards have been open for 12 hours, and nobody has answered any.
    description: Check that cards reach the people who can answer them.
