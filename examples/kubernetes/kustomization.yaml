apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - deployment.yaml
  - services.yaml
images:
  - name: edge-cli
    newName: registry.example/edge-cli
    newTag: latest
# The name stays the same, so that a changed config is reloaded by --watch and replaces no Pod.
configMapGenerator:
  - name: edge
    files:
      - edge.conf
    options:
      disableNameSuffixHash: true
