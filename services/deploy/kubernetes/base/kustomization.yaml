# Names no FHIR server and holds no secret. ../example shows what a site adds; docs/scaling.md has the rest.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [gateway.yaml, policy.yaml, valkey.yaml, network.yaml]
labels:
  - pairs: {app.kubernetes.io/name: chartgate}
    includeSelectors: true
# A generated name changes with the content, so an edit rolls the pods that use it.
configMapGenerator:
  - name: chartgate-settings
  - name: chartgate-site-policy
