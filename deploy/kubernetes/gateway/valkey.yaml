apiVersion: apps/v1
kind: Deployment
metadata:
  name: pagewarden-valkey
spec:
  replicas: 1
  # Two at a time would split the chains between them.
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: pagewarden-valkey}
  template:
    metadata:
      labels: {app.kubernetes.io/name: pagewarden-valkey}
    spec:
      automountServiceAccountToken: false
      containers:
        - name: valkey
          image: valkey/valkey:8-alpine
          # A full store fails openly, where eviction would take single keys out of a chain.
          args: [valkey-server, --save, "", --maxmemory, 256mb, --maxmemory-policy, noeviction]
          ports:
            - {name: valkey, containerPort: 6379}
          readinessProbe:
            exec:
              command: [valkey-cli, ping]
          livenessProbe:
            tcpSocket: {port: valkey}
          resources:
            requests: {cpu: 100m, memory: 384Mi}
            limits: {cpu: "1", memory: 512Mi}
          securityContext:
            runAsNonRoot: true
            runAsUser: 999
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
---
apiVersion: v1
kind: Service
metadata:
  name: pagewarden-valkey
spec:
  selector: {app.kubernetes.io/name: pagewarden-valkey}
  ports:
    - {name: valkey, port: 6379, targetPort: valkey}
---
# This Valkey has no password, and whoever can write to it can forge a verdict.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: pagewarden-valkey
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: pagewarden-valkey}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: pagewarden}
      ports:
        - port: 6379
