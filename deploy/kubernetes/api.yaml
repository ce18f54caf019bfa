apiVersion: apps/v1
kind: Deployment
metadata:
  name: labelfront-api
spec:
  replicas: 2
  selector:
    matchLabels: {app: labelfront-api}
  template:
    metadata:
      labels: {app: labelfront-api}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # they would look like LABELFRONT_* settings
      containers:
        - name: api
          image: labelfront
          command: [labelfront, api, --host, 0.0.0.0]
          envFrom:
            - secretRef: {name: labelfront-tokens}
            - secretRef: {name: labelfront-database}
            - secretRef: {name: labelfront-storage}
          ports:
            - {name: http, containerPort: 8000}
          # Not /readyz: while the runners restart, the API must still take jobs and answer polls.
          startupProbe:
            httpGet: &alive {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 150
          readinessProbe: {httpGet: *alive, timeoutSeconds: 5}
          livenessProbe: {httpGet: *alive, timeoutSeconds: 5, failureThreshold: 6}
          resources:
            requests: {cpu: 500m, memory: 1Gi, ephemeral-storage: 16Gi} # uploads pass through /tmp
            limits: {memory: 13Gi} # the API, and six requests at their cap of 2 GiB
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
---
apiVersion: v1
kind: Service
metadata:
  name: labelfront
spec:
  selector: {app: labelfront-api}
  ports:
    - {name: http, port: 8000, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: labelfront-api
spec:
  minAvailable: 1
  selector:
    matchLabels: {app: labelfront-api}
