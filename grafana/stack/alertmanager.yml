route:
  receiver: on-call
  group_by: [alertname]
  group_wait: 10s
  group_interval: 1m

receivers:
  # Alerts show on Alertmanager's page. To be paged, add email_configs, pagerduty_configs or
  # webhook_configs here.
  - name: on-call
