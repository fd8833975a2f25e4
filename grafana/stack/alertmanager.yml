route:
  receiver: on-call
  group_by: [alertname]
  group_wait: 10s
  group_interval: 1m
  routes:
    - matchers: [severity="info"]
      receiver: nobody
    # A pager counts a group as one page. A situation raises one alert for all its streams, and
    # another if it gets much worse, and each of those should be its own group.
    - matchers: [alertname="StreamDreIncident"]
      group_by: [alertname, situation, stream, incident, worsened]

receivers:
  # Alerts show on Alertmanager's page. To be paged, add email_configs, pagerduty_configs or
  # webhook_configs here.
  - name: on-call
  - name: nobody
