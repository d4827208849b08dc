# Two replicas that share their chains. Set the upstream in pagewarden.toml first.
name: pagewarden

x-confined: &confined
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-replica: &replica
  <<: *confined
  build:
    context: ../..
    dockerfile: deploy/Dockerfile
  command: [--config, /etc/pagewarden/pagewarden.toml]
  environment:
    - PAGEWARDEN_ADMIN_TOKEN
  volumes:
    - ./pagewarden.toml:/etc/pagewarden/pagewarden.toml:ro
  mem_limit: 1g
  # Longer than shutdown_timeout.
  stop_grace_period: 30s
  depends_on:
    valkey:
      condition: service_healthy

services:
  replica-1:
    <<: *replica
    ports: ["127.0.0.1:8080:8080", "127.0.0.1:8081:8081"]

  replica-2:
    <<: *replica
    ports: ["127.0.0.1:8090:8080", "127.0.0.1:8091:8081"]

  valkey:
    <<: *confined
    image: valkey/valkey:8-alpine
    user: valkey
    # A full store fails openly, where eviction would take single keys out of a chain.
    command: [valkey-server, --save, "", --maxmemory, 256mb, --maxmemory-policy, noeviction]
    mem_limit: 512m
    healthcheck:
      test: [CMD, valkey-cli, ping]
      interval: 5s

  prometheus:
    <<: *confined
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ../prometheus:/etc/prometheus:ro
      - metrics:/prometheus

volumes:
  metrics:
