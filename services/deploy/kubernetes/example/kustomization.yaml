# Copy this folder, and put in your own image, settings and rules.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: chartgate
resources: [../base]
images:
  - {name: chartgate, newName: registry.example.org/chartgate, newTag: 0.1.0}
configMapGenerator:
  - name: chartgate-settings
    behavior: merge
    literals:
      - CHARTGATE_FHIR_URL=https://fhir.example.org/r4
      - CHARTGATE_PATIENT=example
      - CHARTGATE_TOKEN_FILE=/secrets/token
      - CHARTGATE_ALLOWED_HOSTS=chart.example.org,chartgate.chartgate.svc
      - CHARTGATE_PRIVATE_HOSTS=chartgate-valkey
  - name: chartgate-site-policy
    behavior: merge
    files: [site.rego]
