# Whoever gets into Ray can run code there, and its token travels unencrypted.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: labelfront-ray
spec:
  podSelector:
    matchLabels: {ray.io/cluster: labelfront}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {ray.io/cluster: labelfront}
