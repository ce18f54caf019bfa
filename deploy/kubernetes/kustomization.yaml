# kubectl apply -k deploy/kubernetes, once the secrets of docs/deployment.md exist.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: labelfront
resources: [api.yaml, ray.yaml, network.yaml]
images:
  - name: labelfront
    newName: registry.example.com/labelfront # yours
    newTag: 0.3.0
