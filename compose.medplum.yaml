# docker compose -f compose.medplum.yaml up
#
# The stack of compose.yaml in front of Medplum, with a project, a client and sample patients.
name: chartgate-medplum

include:
  - path: [compose.yaml, services/deploy/compose/for-medplum.yaml]

services:
  medplum:
    image: ${MEDPLUM_IMAGE:-medplum/medplum-server:5.2.15}
    restart: unless-stopped
    command: [env]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    environment:
      # Medplum takes its passwords from variables, and the image has no shell to set them from files.
      NODE_OPTIONS: --require=/run/secrets/passwords.cjs
      MEDPLUM_PORT: 8103
      MEDPLUM_BASE_URL: http://fhir:8103/ # Next links are built from this.
      MEDPLUM_APP_BASE_URL: http://fhir:8103/
      MEDPLUM_STORAGE_BASE_URL: http://fhir:8103/storage/
      MEDPLUM_BINARY_STORAGE: file:./binary/
      MEDPLUM_SUPPORT_EMAIL: support@example.com
      MEDPLUM_DATABASE_HOST: postgres
      MEDPLUM_DATABASE_PORT: 5432
      MEDPLUM_DATABASE_DBNAME: medplum
      MEDPLUM_DATABASE_USERNAME: medplum
      MEDPLUM_REDIS_HOST: redis
      MEDPLUM_REDIS_PORT: 6379
      MEDPLUM_DEFAULT_SUPER_ADMIN_CLIENT_ID: 6f1d3c52-8a47-4b0e-9c35-2e7a90d4b618
      MEDPLUM_DEFAULT_FHIR_QUOTA: 5000000 # The default allows 500 writes a minute.
    volumes: ["medplum-secrets:/run/secrets:ro"]
    networks:
      fhir: {aliases: [fhir]}
      storage:
    healthcheck:
      test: [CMD, node, -e, "fetch('http://127.0.0.1:8103/healthcheck').then(r => process.exit(r.ok ? 0 : 1))"]
      interval: 10s
      start_period: 10m # The first start loads FHIR's definitions.
    depends_on:
      postgres: {condition: service_healthy}
      redis: {condition: service_started}

  postgres:
    image: ${POSTGRES_IMAGE:-postgres:16}
    restart: unless-stopped
    environment:
      POSTGRES_USER: medplum
      POSTGRES_PASSWORD_FILE: /run/secrets/password
    volumes:
      - postgres-secrets:/run/secrets:ro
      - postgres:/var/lib/postgresql/data
    networks: [storage]
    healthcheck:
      # Over TCP, because the socket already answers while the database is being created.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=medplum]
      interval: 2s
      start_period: 60s
    depends_on:
      secrets: {condition: service_completed_successfully}

  redis:
    image: ${REDIS_IMAGE:-redis:7}
    restart: unless-stopped
    command: [redis-server, /run/secrets/redis.conf]
    volumes: ["redis-secrets:/run/secrets:ro"]
    networks: [storage]
    depends_on:
      secrets: {condition: service_completed_successfully}

networks:
  storage: {internal: true}

volumes:
  postgres:
