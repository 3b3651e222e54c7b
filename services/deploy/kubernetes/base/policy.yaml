# Rules that fail their check stop the new pod, so the rollout stalls and the old pod goes on serving.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: chartgate-policy
spec:
  replicas: 1
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {app.kubernetes.io/component: policy}
  template:
    metadata:
      labels: {app.kubernetes.io/component: policy}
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
      containers:
        - name: policy
          image: chartgate
          args: [policy, serve, "--http=0.0.0.0:8282", --token-file=/secrets/bundle-token]
          env:
            - {name: CHARTGATE_POLICY_DIR, value: /etc/chartgate/policy}
          ports:
            - {name: bundles, containerPort: 8282}
          startupProbe:
            tcpSocket: {port: bundles}
            periodSeconds: 2
            failureThreshold: 30
          livenessProbe:
            httpGet: {path: /metrics, port: bundles}
            timeoutSeconds: 5
          readinessProbe:
            tcpSocket: {port: bundles}
          resources:
            requests: {cpu: 50m, memory: 128Mi}
            limits: {cpu: "1", memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: rules, mountPath: /etc/chartgate/policy, readOnly: true}
            - {name: secrets, mountPath: /secrets, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: rules
          configMap: {name: chartgate-site-policy}
        - name: secrets
          secret:
            secretName: chartgate-opa
            defaultMode: 0440
            items: [{key: bundle-token, path: bundle-token}]
        - name: tmp
          emptyDir: {medium: Memory, sizeLimit: 64Mi}
---
apiVersion: v1
kind: Service
metadata:
  name: chartgate-policy
spec:
  selector: {app.kubernetes.io/component: policy}
  ports:
    - {name: bundles, port: 8282, targetPort: bundles}
