global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [rules.yml]

alerting:
  alertmanagers:
    - static_configs:
        - targets: [alertmanager:9093]

scrape_configs:
  # The rules and dashboards expect this job name.
  - job_name: gaspath
    dns_sd_configs:
      - names: [worker]
        type: A
        port: 9464
