# Made by `make deploy` from deploy/generate. Do not edit.
groups:
- name: gaspath-engines
  rules:
  - alert: GaspathEngineFault
    expr: max by (engine_id, kind, severity, subject) (max_over_time(gaspath_engine_open_alerts{kind=~"fault|anomaly|limit",
      acknowledged="false"}[2m]))
    for: 0s
    labels:
      audience: engineers
    annotations:
      summary: 'Engine {{ $labels.engine_id }}: {{ $labels.kind }} ({{ $labels.subject }}).'
      runbook: docs/runbooks.md#gaspathenginefault
  - alert: GaspathEngineAdvisory
    expr: max by (engine_id, kind, severity, subject) (max_over_time(gaspath_engine_open_alerts{kind=~"deterioration|data_quality",
      acknowledged="false"}[2m]))
    for: 0s
    labels:
      audience: engineers
    annotations:
      summary: 'Engine {{ $labels.engine_id }}: {{ $labels.kind }} ({{ $labels.subject }}).'
      runbook: docs/runbooks.md#gaspathengineadvisory
  - alert: GaspathEngineSilent
    expr: time() - max by (engine_id) (max_over_time(gaspath_engine_last_report_timestamp_seconds[2m])) > 259200 < 2592000
    for: 0s
    labels:
      audience: engineers
      severity: warning
    annotations:
      summary: Engine {{ $labels.engine_id }} has not reported for {{ $value | humanizeDuration }}.
      runbook: docs/runbooks.md#gaspathenginesilent
  - alert: GaspathAlertsUnlisted
    expr: sum(gaspath_unlisted_open_alerts) > 0
    for: 0s
    labels:
      audience: engineers
      severity: warning
    annotations:
      summary: '{{ $value }} open alerts are past the cap on series and show only on the alert topic.'
      runbook: docs/runbooks.md#gaspathalertsunlisted
- name: gaspath-pipeline
  rules:
  - alert: GaspathNoWorkers
    expr: absent(gaspath_ready{job="gaspath"} == 1)
    for: 5m
    labels:
      audience: operators
      severity: critical
    annotations:
      summary: 'No worker is ready: no engine is being monitored.'
      runbook: docs/runbooks.md#gaspathnoworkers
  - alert: GaspathWorkerDown
    expr: up{job="gaspath"} == 0
    for: 5m
    labels:
      audience: operators
      severity: warning
    annotations:
      summary: Worker {{ $labels.instance }} does not answer.
      runbook: docs/runbooks.md#gaspathworkerdown
  - alert: GaspathWorkerNotReady
    expr: gaspath_ready == 0
    for: 10m
    labels:
      audience: operators
      severity: warning
    annotations:
      summary: Worker {{ $labels.instance }} is up but not processing.
      runbook: docs/runbooks.md#gaspathworkernotready
  - alert: GaspathLagging
    expr: sum(gaspath_lag_records) > 10000
    for: 10m
    labels:
      audience: operators
      severity: warning
    annotations:
      summary: The workers are {{ $value | humanize }} records behind.
      runbook: docs/runbooks.md#gaspathlagging
  - alert: GaspathDeadLetters
    expr: sum(increase(gaspath_dead_letters_total[15m]) > 0 or (gaspath_dead_letters_total > 0 unless gaspath_dead_letters_total
      offset 15m))
    for: 0s
    labels:
      audience: operators
      severity: warning
    annotations:
      summary: Messages went to the dead-letter topic in the last 15 minutes.
      runbook: docs/runbooks.md#gaspathdeadletters
  - alert: GaspathRecordsMissed
    expr: sum(increase(gaspath_missed_offsets_total[1h]) > 0 or (gaspath_missed_offsets_total > 0 unless gaspath_missed_offsets_total
      offset 1h))
    for: 0s
    labels:
      audience: operators
      severity: critical
    annotations:
      summary: Records expired from the topic before they were assessed.
      runbook: docs/runbooks.md#gaspathrecordsmissed
  - alert: GaspathEngineMisplaced
    expr: sum(increase(gaspath_misplaced_records_total[1h]) > 0 or (gaspath_misplaced_records_total > 0 unless gaspath_misplaced_records_total
      offset 1h))
    for: 0s
    labels:
      audience: operators
      severity: warning
    annotations:
      summary: An engine's records arrive on more than one partition.
      runbook: docs/runbooks.md#gaspathenginemisplaced
