# promtool test rules deploy/prometheus/rules_test.yml
rule_files: [rules.yml]

tests:
  - name: a fault fires once, outlasts a move between workers, and ends when it clears
    interval: 1m
    input_series:
      - series: gaspath_engine_open_alerts{instance="a", engine_id="E1", kind="fault", severity="critical", subject="hpt", acknowledged="false"}
        values: 1x4 stale
      - series: gaspath_engine_open_alerts{instance="b", engine_id="E1", kind="fault", severity="critical", subject="hpt", acknowledged="false"}
        values: _x6 1x3 stale
      - series: gaspath_engine_open_alerts{instance="a", engine_id="E2", kind="fault", severity="critical", subject="fan", acknowledged="true"}
        values: 1x20
    alert_rule_test:
      - eval_time: 0m
        alertname: GaspathEngineFault
        exp_alerts: &fault
          - exp_labels: {engine_id: E1, kind: fault, severity: critical, subject: hpt, audience: engineers}
            exp_annotations: {summary: "Engine E1: fault (hpt).", runbook: "docs/runbooks.md#gaspathenginefault"}
      - {eval_time: 5m, alertname: GaspathEngineFault, exp_alerts: *fault}
      - {eval_time: 6m, alertname: GaspathEngineFault, exp_alerts: *fault}
      - {eval_time: 13m, alertname: GaspathEngineFault}
      - {eval_time: 5m, alertname: GaspathEngineAdvisory}

  - name: a stuck sensor is an advisory, not a fault
    interval: 1m
    input_series:
      - series: gaspath_engine_open_alerts{engine_id="E1", kind="data_quality", severity="warning", subject="T48", acknowledged="false"}
        values: 1x5
    alert_rule_test:
      - {eval_time: 1m, alertname: GaspathEngineFault}
      - eval_time: 1m
        alertname: GaspathEngineAdvisory
        exp_alerts:
          - exp_labels: {engine_id: E1, kind: data_quality, severity: warning, subject: T48, audience: engineers}
            exp_annotations: {summary: "Engine E1: data_quality (T48).", runbook: "docs/runbooks.md#gaspathengineadvisory"}

  - name: an engine is silent after three days and retired after thirty
    interval: 1m
    input_series:
      - {series: 'gaspath_engine_last_report_timestamp_seconds{engine_id="weekend"}', values: -216000x5}
      - {series: 'gaspath_engine_last_report_timestamp_seconds{engine_id="silent"}', values: -345600x5}
      - {series: 'gaspath_engine_last_report_timestamp_seconds{engine_id="retired"}', values: -2678400x5}
    alert_rule_test:
      - eval_time: 0m
        alertname: GaspathEngineSilent
        exp_alerts:
          - exp_labels: {engine_id: silent, severity: warning, audience: engineers}
            exp_annotations: {summary: Engine silent has not reported for 4d 0h 0m 0s., runbook: "docs/runbooks.md#gaspathenginesilent"}

  - name: alerts past the cap are announced
    interval: 1m
    input_series:
      - {series: gaspath_unlisted_open_alerts, values: 0 7}
    alert_rule_test:
      - {eval_time: 0m, alertname: GaspathAlertsUnlisted}
      - eval_time: 1m
        alertname: GaspathAlertsUnlisted
        exp_alerts:
          - exp_labels: {severity: warning, audience: engineers}
            exp_annotations:
              summary: 7 open alerts are past the cap on series and show only on the alert topic.
              runbook: docs/runbooks.md#gaspathalertsunlisted

  - name: one worker dies, then the other stalls
    interval: 1m
    input_series:
      - {series: 'up{job="gaspath", instance="a"}', values: 1 0x40}
      - {series: 'up{job="gaspath", instance="b"}', values: 1x40}
      - {series: 'up{job="other", instance="c"}', values: 0x40}
      - {series: 'gaspath_ready{job="gaspath", instance="a"}', values: 1 stale}
      - {series: 'gaspath_ready{job="gaspath", instance="b"}', values: 1x9 0x30}
    alert_rule_test:
      - {eval_time: 4m, alertname: GaspathWorkerDown}
      - eval_time: 7m
        alertname: GaspathWorkerDown
        exp_alerts:
          - exp_labels: {job: gaspath, instance: a, severity: warning, audience: operators}
            exp_annotations: {summary: Worker a does not answer., runbook: "docs/runbooks.md#gaspathworkerdown"}
      - {eval_time: 14m, alertname: GaspathNoWorkers}
      - eval_time: 16m
        alertname: GaspathNoWorkers
        exp_alerts: &nobody
          - exp_labels: {severity: critical, audience: operators}
            exp_annotations: {summary: "No worker is ready: no engine is being monitored.", runbook: "docs/runbooks.md#gaspathnoworkers"}
      - {eval_time: 19m, alertname: GaspathWorkerNotReady}
      - eval_time: 21m
        alertname: GaspathWorkerNotReady
        exp_alerts:
          - exp_labels: {job: gaspath, instance: b, severity: warning, audience: operators}
            exp_annotations: {summary: Worker b is up but not processing., runbook: "docs/runbooks.md#gaspathworkernotready"}

  - name: workers that were never found are missed too
    interval: 1m
    alert_rule_test:
      - {eval_time: 6m, alertname: GaspathNoWorkers, exp_alerts: *nobody}

  - name: a burst is no lag, but a lasting backlog is
    interval: 1m
    input_series:
      - {series: 'gaspath_lag_records{partition="0"}', values: 900000x4 0x9 6000x20}
      - {series: 'gaspath_lag_records{partition="1"}', values: 0x14 6000x20}
    alert_rule_test:
      - {eval_time: 4m, alertname: GaspathLagging}
      - eval_time: 26m
        alertname: GaspathLagging
        exp_alerts:
          - exp_labels: {severity: warning, audience: operators}
            exp_annotations: {summary: The workers are 12k records behind., runbook: "docs/runbooks.md#gaspathlagging"}

  - name: counters fire when they rise, also before the first scrape, and then resolve
    interval: 1m
    input_series:
      - {series: gaspath_dead_letters_total, values: 0x19 1x70}
      - {series: gaspath_misplaced_records_total, values: 0x19 3x70}
      - {series: gaspath_missed_offsets_total, values: _x20 500x70}
    alert_rule_test:
      - {eval_time: 10m, alertname: GaspathDeadLetters}
      - {eval_time: 10m, alertname: GaspathEngineMisplaced}
      - eval_time: 21m
        alertname: GaspathDeadLetters
        exp_alerts:
          - exp_labels: {severity: warning, audience: operators}
            exp_annotations: {summary: Messages went to the dead-letter topic in the last 15 minutes., runbook: "docs/runbooks.md#gaspathdeadletters"}
      - eval_time: 21m
        alertname: GaspathEngineMisplaced
        exp_alerts:
          - exp_labels: {severity: warning, audience: operators}
            exp_annotations: {summary: An engine's records arrive on more than one partition., runbook: "docs/runbooks.md#gaspathenginemisplaced"}
      - eval_time: 21m
        alertname: GaspathRecordsMissed
        exp_alerts:
          - exp_labels: {severity: critical, audience: operators}
            exp_annotations: {summary: Records expired from the topic before they were assessed., runbook: "docs/runbooks.md#gaspathrecordsmissed"}
      - {eval_time: 40m, alertname: GaspathDeadLetters}
      - {eval_time: 85m, alertname: GaspathRecordsMissed}
