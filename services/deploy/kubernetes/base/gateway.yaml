apiVersion: apps/v1
kind: StatefulSet # For a volume, and so an audit chain, that stays with each replica.
metadata:
  name: chartgate
spec:
  replicas: 2
  serviceName: chartgate-replicas
  podManagementPolicy: Parallel
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Retain, whenScaled: Retain}
  selector:
    matchLabels: {app.kubernetes.io/component: gateway}
  template:
    metadata:
      labels: {app.kubernetes.io/component: gateway}
      annotations: {kubectl.kubernetes.io/default-container: gateway}
    spec:
      automountServiceAccountToken: false
      # The Service named chartgate would add CHARTGATE_* variables, and unknown settings stop start-up.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/component: gateway}
      initContainers:
        - name: opa
          restartPolicy: Always # A sidecar: it stops only after the gateway has finished its calls.
          image: openpolicyagent/opa:1.17.0-static
          args:
            - run
            - --server
            - --addr=127.0.0.1:8181
            - --diagnostic-addr=0.0.0.0:8182 # For the kubelet, which cannot reach loopback.
            - --authentication=token
            - --authorization=basic
            - --skip-version-check
            - --log-level=error # The debug level would log the facts of every decision.
            - --set=services.policy.url=http://chartgate-policy:8282
            - --set=services.policy.credentials.bearer.token_path=/secrets/bundle-token
            - --set=bundles.chartgate.service=policy
            - --set=bundles.chartgate.resource=bundle.tar.gz
            - --set=bundles.chartgate.polling.long_polling_timeout_seconds=30
            - --set=bundles.chartgate.polling.min_delay_seconds=1
            - --set=bundles.chartgate.polling.max_delay_seconds=2
            - /secrets/gateway.json
          # /health is refused until the bundle has come. The gateway's /readyz covers that.
          livenessProbe:
            tcpSocket: {port: 8182}
            initialDelaySeconds: 10
          resources:
            requests: {cpu: 500m, memory: 128Mi}
            limits: {cpu: "2", memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: opa-secrets, mountPath: /secrets, readOnly: true}
      containers:
        - name: gateway
          image: chartgate
          args: [serve, "--http=0.0.0.0:8000", "--admin=0.0.0.0:9090"]
          envFrom:
            - configMapRef: {name: chartgate-settings}
          env:
            - {name: CHARTGATE_STATE_DIR, value: /var/lib/chartgate}
            - {name: CHARTGATE_SECRET_FILE, value: /secrets/secret}
            - {name: CHARTGATE_OPA_URL, value: "http://127.0.0.1:8181"}
            - {name: CHARTGATE_OPA_TOKEN_FILE, value: /secrets/opa-token}
            - {name: CHARTGATE_VALKEY_URL_FILE, value: /secrets/valkey-url}
          ports:
            - {name: mcp, containerPort: 8000}
            - {name: admin, containerPort: 9090}
          startupProbe:
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 2
            failureThreshold: 30
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 5
            timeoutSeconds: 5
          lifecycle:
            # Calls keep arriving until every proxy has heard that this pod is going.
            preStop:
              sleep: {seconds: 5}
          resources:
            requests: {cpu: "1", memory: 512Mi}
            limits: {cpu: "2", memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: audit, mountPath: /var/lib/chartgate}
            - {name: gateway-secrets, mountPath: /secrets, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: gateway-secrets
          secret: {secretName: chartgate-gateway, defaultMode: 0440}
        - name: opa-secrets
          secret: {secretName: chartgate-opa, defaultMode: 0440}
        - name: tmp
          emptyDir: {medium: Memory, sizeLimit: 64Mi}
  volumeClaimTemplates:
    - metadata:
        name: audit
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: chartgate
spec:
  selector: {app.kubernetes.io/component: gateway}
  ports:
    - {name: mcp, port: 8000, targetPort: mcp}
---
apiVersion: v1
kind: Service # One address for each replica, ready or not, for scraping.
metadata:
  name: chartgate-replicas
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/component: gateway}
  ports:
    - {name: admin, port: 9090, targetPort: admin}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: chartgate
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/component: gateway}
