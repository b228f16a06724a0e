# The receivers send nothing until you give them an e-mail, pager or webhook section.
route:
  receiver: operators
  group_by: [alertname]
  routes:
    - matchers: [audience="engineers"]
      receiver: engineers
      repeat_interval: 24h

receivers:
  - name: operators
  - name: engineers

inhibit_rules:
  - source_matchers: [alertname="GaspathNoWorkers"]
    target_matchers: [alertname=~"GaspathWorkerDown|GaspathWorkerNotReady"]
