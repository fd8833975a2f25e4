route:
  receiver: on-call
  group_by: [alertname]
  group_wait: 10s
  group_interval: 1m
  routes:
    - matchers: [severity="info"]
      receiver: nobody
    # A pager counts a group as one page, and each alert should be its own. The sidecar raises one
    # for a whole situation, under the stream where it began, and another if it gets much worse.
    - matchers: [alertname="StreamDreIncident"]
      group_by: [alertname, stream, incident, worsened]

receivers:
  # Alerts show on Alertmanager's page. To be paged, add email_configs, pagerduty_configs or
  # webhook_configs here.
  - name: on-call
  - name: nobody
