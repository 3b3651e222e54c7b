# In memory only: a restart ends cursors and sign-ins, and loses nothing else.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: chartgate-valkey
spec:
  replicas: 1
  strategy: {type: Recreate} # Two at once would each hold half of the state.
  selector:
    matchLabels: {app.kubernetes.io/component: valkey}
  template:
    metadata:
      labels: {app.kubernetes.io/component: valkey}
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
        - name: valkey
          image: valkey/valkey:9.1.0
          command: [valkey-server]
          args: [/secrets/valkey.conf, --bind, 0.0.0.0, --port, "6379", --save, "", --maxmemory, 768mb]
          ports:
            - {name: valkey, containerPort: 6379}
          livenessProbe:
            tcpSocket: {port: valkey}
          readinessProbe:
            tcpSocket: {port: valkey}
            periodSeconds: 2
          resources:
            requests: {cpu: 100m, memory: 512Mi}
            limits: {cpu: "1", memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: secrets, mountPath: /secrets, readOnly: true}
      volumes:
        - name: secrets
          secret: {secretName: chartgate-valkey, defaultMode: 0440}
---
apiVersion: v1
kind: Service
metadata:
  name: chartgate-valkey
spec:
  selector: {app.kubernetes.io/component: valkey}
  ports:
    - {name: valkey, port: 6379, targetPort: valkey}
