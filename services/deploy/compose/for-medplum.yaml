# What compose.medplum.yaml changes in compose.yaml. Paths start at the top of the checkout.
services:
  hapi: !reset null
  sandbox: !reset null

  secrets:
    command: [--medplum]
    volumes:
      - medplum-secrets:/secrets/medplum
      - postgres-secrets:/secrets/postgres
      - redis-secrets:/secrets/redis
      - seed-secrets:/secrets/seed

  seed:
    profiles: !reset []
    command:
      - seed
      - --generate=5
      - --to=http://fhir:8103/fhir/R4
      - --wait=60
      - --token-url=http://fhir:8103/oauth2/token
      - --client-id=6f1d3c52-8a47-4b0e-9c35-2e7a90d4b618
      - --client-secret-file=/run/secrets/super-admin-secret
      - --medplum-setup=/var/lib/chartgate
      - --save-patient=/var/lib/chartgate/patient.toml
    volumes:
      - seed-secrets:/run/secrets:ro
      - medplum-client:/var/lib/chartgate
    depends_on: !override
      medplum: {condition: service_healthy}

  gateway:
    env_file: !override
      - {path: .env, required: false}
      - services/deploy/compose/settings.env
      - {path: "services/deploy/compose/medplum-patient.env${CHARTGATE_ACCESS:+.off}", required: false}
    environment:
      CHARTGATE_FHIR_URL: http://fhir:8103/fhir/R4
      CHARTGATE_FHIR_TOKEN_URL: http://fhir:8103/oauth2/token
      CHARTGATE_FHIR_CLIENT_ID_FILE: /run/medplum/client-id
      CHARTGATE_FHIR_CLIENT_SECRET_FILE: /run/medplum/client-secret
    volumes: ["medplum-client:/run/medplum:ro"]
    depends_on: !override
      opa: {condition: service_started}
      seed: {condition: service_completed_successfully}

volumes:
  medplum-client:
  medplum-secrets:
  postgres-secrets:
  redis-secrets:
  seed-secrets:
