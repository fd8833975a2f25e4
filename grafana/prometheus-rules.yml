# Written by `python -m grafana.source`.
groups:
- name: stream-dre
  rules:
  - alert: StreamDreChange
    expr: (max_over_time(stream_dre_last_change_timestamp_seconds[5m]) > 0 > time()
      - 3600 unless max_over_time(stream_dre_last_change_timestamp_seconds[5m]) <=
      max_over_time(stream_dre_last_change_timestamp_seconds[3600s] offset 5m)) or
      increase(stream_dre_changes_total[5m]) > 0
    for: 0s
    labels:
      severity: critical
    annotations:
      summary: '{{ $labels.stream }} has changed'
      description: See on the stream's dashboard which channels moved, and inspect
        that equipment. If the change was planned and the reference is fixed, accept
        it as the new normal.
  - alert: StreamDreOutlierBurst
    expr: (max_over_time(stream_dre_last_burst_timestamp_seconds[5m]) > 0 > time()
      - 3600 unless max_over_time(stream_dre_last_burst_timestamp_seconds[5m]) <=
      max_over_time(stream_dre_last_burst_timestamp_seconds[3600s] offset 5m))
    for: 0s
    labels:
      severity: warning
    annotations:
      summary: '{{ $labels.stream }} has a burst of outliers'
      description: Read the stream's outlier events for the channels to blame, and
        check those sensors and their wiring.
  - alert: StreamDreSilent
    expr: time() - stream_dre_silent_after_timestamp_seconds > 0
    for: 1m
    labels:
      severity: critical
    annotations:
      summary: '{{ $labels.stream }} has stopped sending'
      description: Check the sensor, its gateway and the broker. If the stream is
        retired, delete it.
  - alert: StreamDreRejectedInput
    expr: (max_over_time(stream_dre_last_rejection_timestamp_seconds[5m]) > 0 > time()
      - 3600 unless max_over_time(stream_dre_last_rejection_timestamp_seconds[5m])
      <= max_over_time(stream_dre_last_rejection_timestamp_seconds[3600s] offset 5m))
      or sum without (reason) (increase(stream_dre_rejected_total[5m])) > 0
    for: 0s
    labels:
      severity: warning
    annotations:
      summary: Input for {{ $labels.stream }} is being rejected
      description: Find the reason in stream_dre_rejected_total, then correct the
        sender's format or clock.
  - alert: StreamDreRefusedInput
    expr: increase(stream_dre_refused_total[5m]) > 0
    for: 0s
    labels:
      severity: warning
    annotations:
      summary: '{{ $labels.instance }} refuses input: {{ $labels.reason }}'
      description: Read the sidecar's log for the cause, then correct the sender or
        raise the limit.
  - alert: StreamDreModelDegrading
    expr: (max_over_time(stream_dre_last_degraded_timestamp_seconds[5m]) > 0 > time()
      - 3600 unless max_over_time(stream_dre_last_degraded_timestamp_seconds[5m])
      <= max_over_time(stream_dre_last_degraded_timestamp_seconds[3600s] offset 5m))
    for: 0s
    labels:
      severity: warning
    annotations:
      summary: The model of {{ $labels.stream }} has twice its usual error
      description: Do not rely on its predictions for now. Check the labels, and see
        on the stream's dashboard whether the inputs or the relation moved.
  - alert: StreamDreDown
    expr: up{job=~"stream.dre.*"} == 0 or (up == 0 and on (job, instance) max_over_time(stream_dre_streams[1d]))
      or on () absent(stream_dre_streams)
    for: 1m
    labels:
      severity: critical
    annotations:
      summary: The sidecar cannot be scraped, so nothing is being watched
      description: Read its log for why it stopped, and start it again on the same
        state folder.
  - alert: StreamDreStorageFailing
    expr: stream_dre_storage_failing == 1
    for: 0s
    labels:
      severity: critical
    annotations:
      summary: '{{ $labels.instance }} cannot write its state'
      description: Free space on the state folder's disk, or make it writable again.
  - alert: StreamDreBrokerLost
    expr: stream_dre_mqtt_connected == 0
    for: 1m
    labels:
      severity: critical
    annotations:
      summary: '{{ $labels.instance }} has lost its MQTT broker'
      description: Check the broker, and read the sidecar's log for refused credentials
        or certificates.
