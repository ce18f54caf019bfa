# For KubeRay 1.6 or newer, which makes the cluster's token and hands it to every pod.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: labelfront
spec:
  rayVersion: 2.61.0
  upgradeStrategy:
    type: Recreate # without it, pods keep their old image
  authOptions:
    mode: token
  enableInTreeAutoscaling: true
  autoscalerOptions:
    version: v2
    idleTimeoutSeconds: 120
    securityContext: &restricted
      runAsNonRoot: true
      allowPrivilegeEscalation: false
      capabilities: {drop: [ALL]}
      seccompProfile: {type: RuntimeDefault}

  headGroupSpec:
    rayStartParams: {num-cpus: "0"}
    template:
      spec:
        containers:
          - name: ray-head
            image: labelfront
            ports:
              - {name: gcs-server, containerPort: 6379}
              - {name: dashboard, containerPort: 8265}
            startupProbe: &started
              httpGet: &alive {path: /api/healthz, port: 52365}
              periodSeconds: 2
              failureThreshold: 150
            readinessProbe: &ready {httpGet: *alive, timeoutSeconds: 5}
            livenessProbe: &live {httpGet: *alive, timeoutSeconds: 5, failureThreshold: 6}
            resources:
              requests: {cpu: "1", memory: 4Gi}
              limits: {cpu: "2", memory: 4Gi}
            securityContext: *restricted

  workerGroupSpecs:
    # A Ray driver needs a node on its own host. This one has no CPUs, and ends with the runner.
    - groupName: runner
      replicas: 2
      minReplicas: 2
      maxReplicas: 2
      rayStartParams: {num-cpus: "0"}
      template:
        metadata:
          annotations: {ray.io/overwrite-container-cmd: "true"}
        spec:
          automountServiceAccountToken: false
          enableServiceLinks: false # they would look like LABELFRONT_* settings
          containers:
            - name: runner
              image: labelfront
              command: [sh, -c]
              args:
                - >-
                  ulimit -n 65536;
                  ray start --address=$RAY_ADDRESS --num-cpus=0 &&
                  exec labelfront runner --ray-address $RAY_ADDRESS
              envFrom:
                - secretRef: {name: labelfront-database}
                - secretRef: {name: labelfront-storage}
              startupProbe: *started
              readinessProbe: *ready
              livenessProbe: *live
              resources:
                requests: {cpu: "1", memory: 4Gi, ephemeral-storage: 16Gi}
                limits: {cpu: "2", memory: 4Gi}
              securityContext: *restricted

    - groupName: worker
      replicas: 1
      minReplicas: 1 # with 0, the first job after a pause waits for a pod
      maxReplicas: 20
      # KubeRay would offer tasks the whole memory limit, the object store's share included.
      rayStartParams:
        memory: "5368709120" # 5 GiB for tasks, which leaves 1 GiB for Ray's processes
        object-store-memory: "2147483648" # 2 GiB
      template:
        spec:
          automountServiceAccountToken: false
          containers:
            - name: ray-worker
              image: labelfront
              envFrom:
                - secretRef: {name: labelfront-storage}
              startupProbe: *started
              readinessProbe: *ready
              livenessProbe: *live
              resources:
                requests: {cpu: "4", memory: 8Gi, ephemeral-storage: 32Gi} # Ray spills to /tmp
                limits: {cpu: "4", memory: 8Gi}
              securityContext: *restricted
