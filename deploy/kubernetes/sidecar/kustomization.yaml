apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [agent.yaml]
images:
  - name: pagewarden
    newTag: 0.1.0
# The generated name holds a hash of the file, so an edit rolls the pods.
configMapGenerator:
  - name: pagewarden-sidecar
    files: [pagewarden.toml]
patches:
  - path: sidecar.yaml
    target:
      kind: Deployment
      labelSelector: pagewarden=sidecar
