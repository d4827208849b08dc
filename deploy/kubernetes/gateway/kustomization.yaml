apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [proxy.yaml, valkey.yaml]
images:
  - name: pagewarden
    newTag: 0.1.0
# The generated name holds a hash of the file, so an edit rolls the pods.
configMapGenerator:
  - name: pagewarden
    files: [pagewarden.toml]
