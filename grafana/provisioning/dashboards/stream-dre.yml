apiVersion: 1
providers:
  - name: stream-dre
    folder: stream-dre
    type: file
    options:
      path: /etc/grafana/dashboards
