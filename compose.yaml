# docker compose up                          HAPI FHIR with sample patients
# docker compose --profile monitoring up     the same, with Prometheus and Grafana
# docker compose --profile sandbox up        Chartgate's own small FHIR server instead of HAPI
#
# For a server of your own, copy .env.example to .env. docs/deployment.md has the rest.
name: chartgate

x-confined: &confined
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-chartgate: &chartgate
  <<: *confined
  image: ${GATEWAY_IMAGE:-chartgate:local}
  pull_policy: never # The gateway service builds it.
  tmpfs: [/tmp]

x-after-secrets: &after-secrets
  secrets: {condition: service_completed_successfully}

# The profile "" is active when no other is. Setting CHARTGATE_FHIR_URL renames both, which turns HAPI off.
x-hapi-profiles: &hapi-profiles
  - ${CHARTGATE_FHIR_URL:+hapi}
  - ${CHARTGATE_FHIR_URL:+hapi-}monitoring

# One container name for every sample server, so that two can never answer to the host name `fhir`.
x-sample-server: &sample-server
  container_name: ${COMPOSE_PROJECT_NAME}-fhir
  networks:
    fhir: {aliases: [fhir]}

services:
  gateway:
    <<: *chartgate
    build:
      context: .
      args:
        PYTHON_IMAGE: ${PYTHON_IMAGE:-python:3.13-slim}
        OPA_IMAGE: &opa-image ${OPA_IMAGE:-openpolicyagent/opa:1.17.0-static}
    restart: unless-stopped
    ports: ["127.0.0.1:${GATEWAY_PORT:-8000}:8000"]
    env_file:
      - {path: .env, required: false}
      - services/deploy/compose/settings.env
      # With a server or a kind of access of your own, this names no file, and no patient is assumed.
      - path: services/deploy/compose/sample-patient.env${CHARTGATE_FHIR_URL:+.off}${CHARTGATE_ACCESS:+.off}
        required: false
    environment:
      CHARTGATE_FHIR_URL: ${CHARTGATE_FHIR_URL:-http://fhir:8080/fhir}
      CHARTGATE_PRIVATE_HOSTS: opa,fhir,${CHARTGATE_PRIVATE_HOSTS:-}
      CHARTGATE_POLICY_DIR: "" # It is the policy service that reads this folder.
      CHARTGATE_OPA_URL: http://opa:8181
      CHARTGATE_OPA_TOKEN_FILE: /run/secrets/opa-token
      CHARTGATE_TOKEN_FILE: /run/secrets/token
      CHARTGATE_SECRET_FILE: /run/secrets/audit-key
    volumes:
      - gateway-secrets:/run/secrets:ro
      - audit:/var/lib/chartgate
    networks: [outside, decisions, fhir, metrics]
    depends_on:
      <<: *after-secrets
      opa: {condition: service_started}
      seed: {condition: service_completed_successfully, required: false}
      sandbox: {condition: service_healthy, required: false}

  opa:
    <<: *confined
    image: *opa-image
    restart: unless-stopped
    command:
      - run
      - --server
      - --addr=:8181
      - --authentication=token
      - --authorization=basic # The bundle's system.authz: decisions for the gateway, and nothing else.
      - --skip-version-check
      - --log-level=error # The debug level would log the facts of every decision.
      - --set=services.policy.url=http://policy:8282
      - --set=services.policy.credentials.bearer.token_path=/run/secrets/bundle-token
      - --set=bundles.chartgate.service=policy
      - --set=bundles.chartgate.resource=bundle.tar.gz
      - --set=bundles.chartgate.polling.long_polling_timeout_seconds=30
      # The longest pause between attempts while the policy service is away.
      - --set=bundles.chartgate.polling.min_delay_seconds=1
      - --set=bundles.chartgate.polling.max_delay_seconds=2
      - /run/secrets/gateway.json
    volumes: ["opa-secrets:/run/secrets:ro"]
    networks: [decisions, bundles]
    depends_on:
      <<: *after-secrets
      policy: {condition: service_healthy}

  policy:
    <<: *chartgate
    restart: unless-stopped
    command: [policy, serve, "--http=0.0.0.0:8282", --token-file=/run/secrets/bundle-token]
    environment:
      CHARTGATE_POLICY_DIR: /etc/chartgate/policy
    volumes:
      - policy-secrets:/run/secrets:ro
      # A mistyped path must not become an empty folder, which would mean no site rules.
      - type: bind
        source: ${CHARTGATE_POLICY_DIR:-./site-policy}
        target: /etc/chartgate/policy
        read_only: true
        bind: {create_host_path: false}
    networks: [bundles, metrics]
    healthcheck:
      test: [CMD, python, -ISc, "import socket; socket.create_connection(('127.0.0.1', 8282))"]
      interval: 2s
      start_period: 60s
    depends_on: *after-secrets

  secrets:
    <<: *chartgate
    user: "0:0" # New volumes belong to root.
    entrypoint: [python, /opt/chartgate/make_secrets.py, /secrets]
    volumes:
      - gateway-secrets:/secrets/gateway
      - opa-secrets:/secrets/opa
      - policy-secrets:/secrets/policy
      - grafana-secrets:/secrets/grafana
    network_mode: none
    healthcheck: {disable: true}

  # Its records are in memory. It has no restart policy, because it would come back empty.
  hapi:
    <<: *sample-server
    profiles: *hapi-profiles
    image: ${HAPI_IMAGE:-hapiproject/hapi:v8.10.0-3}
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    environment:
      hapi.fhir.server_address: http://fhir:8080/fhir
      spring.ai.mcp.server.enabled: "false" # HAPI's own MCP server has write tools, and is on by default.
    healthcheck:
      test: [CMD, java, -cp, /app, HealthCheck] # The image has no shell.
      interval: 10s
      start_period: 5m

  seed:
    <<: *chartgate
    profiles: *hapi-profiles
    command: [seed, --generate=5, "--to=http://fhir:8080/fhir", --wait=30]
    networks: [fhir]
    healthcheck: {disable: true}
    depends_on:
      hapi: {condition: service_healthy}

  sandbox:
    <<: [*chartgate, *sample-server]
    profiles: [sandbox, sandbox-monitoring]
    restart: unless-stopped
    command: [sandbox, "--http=0.0.0.0:8080"]
    healthcheck:
      test: [CMD, python, -ISc, "import socket; socket.create_connection(('127.0.0.1', 8080))"]
      interval: 2s
      start_period: 60s

  prometheus:
    <<: *confined
    profiles: [monitoring, sandbox-monitoring]
    image: ${PROMETHEUS_IMAGE:-prom/prometheus:v3.5.0}
    restart: unless-stopped
    volumes:
      - ./services/deploy/monitoring/prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    networks: [metrics, graphs]

  grafana:
    <<: *confined
    profiles: [monitoring, sandbox-monitoring]
    image: ${GRAFANA_IMAGE:-grafana/grafana:12.1.0}
    restart: unless-stopped
    ports: ["127.0.0.1:${GRAFANA_PORT:-3000}:3000"]
    environment:
      GF_SECURITY_ADMIN_PASSWORD__FILE: /run/secrets/admin-password
      GF_SECURITY_SECRET_KEY__FILE: /run/secrets/secret-key
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
    tmpfs: [/tmp]
    volumes:
      - ./services/deploy/monitoring/grafana:/etc/grafana/provisioning:ro
      - grafana-secrets:/run/secrets:ro
      - grafana:/var/lib/grafana
    networks: [graphs]
    depends_on:
      <<: *after-secrets
      prometheus: {condition: service_started}

networks:
  outside:
  graphs:
  decisions: {internal: true}
  bundles: {internal: true}
  fhir: {internal: true}
  metrics: {internal: true}

volumes:
  audit:
  gateway-secrets:
  opa-secrets:
  policy-secrets:
  grafana-secrets:
  prometheus:
  grafana:
