# Kafka, two workers, the dashboard and simulated traffic, on one machine:
#
#   export CLICKTIDE_SERVE_TOKEN=$(openssl rand -hex 16)
#   docker compose -f deploy/compose.yaml up --build
#
# Then open http://127.0.0.1:8080, with any user name and the token as the password.
name: clicktide

x-clicktide: &clicktide
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  depends_on:
    kafka:
      condition: service_healthy
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-settings: &settings
  CLICKTIDE_BROKER: kafka:19092
  CLICKTIDE_SHARDS: "2"

x-ready: &ready
  interval: 10s
  start_period: 3m

services:
  kafka:
    image: apache/kafka:4.1.0
    restart: unless-stopped
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: INSIDE://:19092,HOST://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "localhost:19092", --list]
      interval: 30s
      start_period: 1m

  worker:
    <<: *clicktide
    command: [worker, --port, "9100"]
    environment: *settings
    restart: unless-stopped
    stop_grace_period: 40s
    deploy:
      replicas: 2
    healthcheck:
      <<: *ready
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:9100/readyz')"]

  dashboard:
    <<: *clicktide
    command: [serve, --host, 0.0.0.0]
    environment:
      <<: *settings
      CLICKTIDE_SERVE_TOKEN: ${CLICKTIDE_SERVE_TOKEN:?set it to a secret, such as the output of openssl rand -hex 16}
    restart: unless-stopped
    ports: ["127.0.0.1:8080:8080"]
    healthcheck:
      <<: *ready
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8080/readyz')"]

  # Three simulated days in 72 minutes. Leave it out with --scale traffic=0.
  traffic:
    <<: *clicktide
    init: true
    entrypoint: [sh, -c]
    command: ["clicktide simulate log.jsonl && exec clicktide publish log.jsonl --speed 60"]
    environment: *settings

volumes:
  kafka:
