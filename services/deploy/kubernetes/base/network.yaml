# Whatever is not listed is refused, in both directions.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: chartgate-gateway
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/component: gateway}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {chartgate/clients: "true"}
      ports: [{port: 8000}]
    - from:
        - namespaceSelector:
            matchLabels: {chartgate/monitoring: "true"}
      ports: [{port: 9090}]
  egress:
    - to:
        - podSelector:
            matchLabels: {app.kubernetes.io/component: policy}
      ports: [{port: 8282}]
    - to:
        - podSelector:
            matchLabels: {app.kubernetes.io/component: valkey}
      ports: [{port: 6379}]
    - to:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: kube-system}
      ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    # The FHIR server and the identity provider. Narrow this to their addresses if those are fixed.
    - to:
        - ipBlock: {cidr: 0.0.0.0/0, except: [169.254.0.0/16]}
      ports: [{port: 443}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: chartgate-policy
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/component: policy}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/component: gateway}
      ports: [{port: 8282}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: chartgate-valkey
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/component: valkey}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/component: gateway}
      ports: [{port: 6379}]
