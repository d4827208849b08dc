apiVersion: apps/v1
kind: Deployment
metadata:
  name: pagewarden
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  selector:
    matchLabels: {app.kubernetes.io/name: pagewarden}
  template:
    metadata:
      labels: {app.kubernetes.io/name: pagewarden}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8081"
    spec:
      automountServiceAccountToken: false
      # Service links would add variables that begin with PAGEWARDEN_, as options do.
      enableServiceLinks: false
      # Longer than the preStop sleep and shutdown_timeout together.
      terminationGracePeriodSeconds: 35
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: pagewarden}
      containers:
        - name: pagewarden
          image: pagewarden
          args: [--config, /etc/pagewarden/pagewarden.toml]
          volumeMounts:
            - {name: pagewarden, mountPath: /etc/pagewarden, readOnly: true}
          startupProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 1
            failureThreshold: 30
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            timeoutSeconds: 5
          ports:
            - {name: http, containerPort: 8080}
            - {name: admin, containerPort: 8081}
          env:
            - name: PAGEWARDEN_ADMIN_TOKEN
              valueFrom:
                secretKeyRef: {name: pagewarden, key: admin-token, optional: true}
          lifecycle:
            # Lets the Service drop this pod before its listener closes.
            preStop:
              sleep: {seconds: 5}
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {cpu: "2", memory: 1Gi}
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
      volumes:
        - name: pagewarden
          configMap: {name: pagewarden}
---
apiVersion: v1
kind: Service
metadata:
  name: pagewarden
spec:
  selector: {app.kubernetes.io/name: pagewarden}
  ports:
    - {name: http, port: 80, targetPort: http}
    - {name: admin, port: 8081, targetPort: admin}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: pagewarden
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: pagewarden}
