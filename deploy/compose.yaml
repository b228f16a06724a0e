# A whole installation on one machine, fed by a simulated fleet. See docs/operations.md.
name: gaspath

x-gaspath: &gaspath
  build: {context: .., dockerfile: deploy/Dockerfile}
  environment:
    GASPATH_BOOTSTRAP_SERVERS: kafka:19092
  volumes: [data:/data]
  read_only: true
  tmpfs: ["/tmp:mode=1777"]
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]

x-after-setup: &after-setup
  kafka: {condition: service_healthy}
  model: {condition: service_completed_successfully}

services:
  kafka:
    image: apache/kafka:4.3.1
    restart: unless-stopped
    ports: ["127.0.0.1:9092:9092"]
    volumes: [kafka:/var/lib/kafka/data]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_LISTENERS: INSIDE://:19092,HOST://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "kafka:19092"]
      interval: 15s
      timeout: 15s
      retries: 10

  # Runs once. A model that is already in the volume is left alone.
  model:
    <<: *gaspath
    entrypoint: [sh, -ec]
    command:
      - |
        [ ! -e fleet.model ] || exit 0
        gaspath simulate --out history.parquet
        gaspath train history.parquet --profile turbofan --out fleet.model

  worker:
    <<: *gaspath
    command: [run, --model, fleet.model, --metrics-host, 0.0.0.0]
    depends_on: *after-setup
    deploy: {replicas: 2}
    restart: unless-stopped
    stop_grace_period: 1m
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:9464/readyz')"]
      start_period: 2m

  # Only with `--profile demo`, so that simulated engines never join a real fleet unasked.
  feed:
    <<: *gaspath
    profiles: [demo]
    entrypoint: [sh, -ec]
    command:
      - |
        gaspath simulate --out feed.parquet --healthy 40 --per-fault 1 --flights 300 --seed 1
        gaspath publish feed.parquet --model fleet.model --speed 3600
    depends_on: *after-setup

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes: [./prometheus:/etc/prometheus:ro, prometheus:/prometheus]

  alertmanager:
    image: prom/alertmanager:v0.28.1
    restart: unless-stopped
    command: [--config.file=/etc/alertmanager/alertmanager.yml, --storage.path=/alertmanager, --cluster.listen-address=]
    ports: ["127.0.0.1:9093:9093"]
    volumes: [./prometheus/alertmanager.yml:/etc/alertmanager/alertmanager.yml:ro, alertmanager:/alertmanager]

  grafana:
    image: grafana/grafana:12.3.3
    restart: unless-stopped
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?choose a password for Grafana's admin}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/fleet.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana

volumes: {data: {}, kafka: {}, prometheus: {}, alertmanager: {}, grafana: {}}
