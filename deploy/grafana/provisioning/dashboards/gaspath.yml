apiVersion: 1
providers:
  - name: gaspath
    folder: gaspath
    options:
      path: /etc/grafana/dashboards
