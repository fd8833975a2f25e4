name: stream-dre

services:
  sidecar:
    build:
      context: ..
      dockerfile: grafana/Dockerfile
    environment:
      STREAM_DRE_TOKEN: ${STREAM_DRE_TOKEN:?set it to a secret, which clients must send}
      STREAM_DRE_PUBLIC_URL: ${STREAM_DRE_PUBLIC_URL:-http://127.0.0.1:9464}
      STREAM_DRE_MQTT: mqtt://mosquitto:1883
      STREAM_DRE_TOPIC: "#"
      STREAM_DRE_CONFIG: /etc/stream-dre.toml
    ports: ["127.0.0.1:9464:9464"]
    volumes:
      - ./stack/stream-dre.toml:/etc/stream-dre.toml:ro
      - sidecar:/data
    read_only: true
    tmpfs: [/tmp]
    stop_grace_period: 2m
    depends_on: [mosquitto]
    restart: unless-stopped

  mosquitto:
    image: eclipse-mosquitto:2.0
    ports: ["127.0.0.1:1883:1883"]
    volumes:
      - ./stack/mosquitto.conf:/mosquitto/config/mosquitto.conf:ro
      - mosquitto:/mosquitto/data
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.5.0
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      # The default of 10,000 would drop alerts when a whole fleet fails at once.
      - --alertmanager.notification-queue-capacity=200000
    secrets:
      - source: token
        target: /etc/prometheus/token
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./stack/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./prometheus-rules.yml:/etc/prometheus/prometheus-rules.yml:ro
      - prometheus:/prometheus
    restart: unless-stopped

  alertmanager:
    image: prom/alertmanager:v0.28.1
    ports: ["127.0.0.1:9093:9093"]
    volumes:
      - ./stack/alertmanager.yml:/etc/alertmanager/alertmanager.yml:ro
      - alertmanager:/alertmanager
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/fleet.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./provisioning:/etc/grafana/provisioning:ro
      - ./dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    restart: unless-stopped

secrets:
  token:
    environment: STREAM_DRE_TOKEN

volumes:
  sidecar:
  mosquitto:
  prometheus:
  alertmanager:
  grafana:
