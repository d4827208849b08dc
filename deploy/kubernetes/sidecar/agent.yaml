# Stands for your own workload. The label asks for the sidecar.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: agent
  labels: {pagewarden: sidecar}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: agent}
  template:
    metadata:
      labels: {app.kubernetes.io/name: agent}
    spec:
      containers:
        - name: agent
          image: your-agent
          env:
            - {name: API_URL, value: "http://127.0.0.1:8080"}
