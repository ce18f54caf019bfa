# The cluster form on one Docker host. docs/deployment.md shows how to make the secrets in `.env`.
name: labelfront

x-service: &service
  restart: unless-stopped
  logging:
    driver: local # rotates its files

x-labelfront: &labelfront
  <<: *service
  image: labelfront:0.3.0
  pull_policy: never
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  ulimits:
    nofile: 65536

x-s3-keys: &s3-keys
  AWS_ACCESS_KEY_ID: labelfront
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET:?set it in .env}

x-s3: &s3
  <<: *s3-keys
  AWS_ENDPOINT_URL: http://s3:8333
  AWS_DEFAULT_REGION: us-east-1
  AWS_EC2_METADATA_DISABLED: "true"

x-state: &state
  <<: *s3
  LABELFRONT_DATABASE_URL: postgresql://labelfront:${POSTGRES_PASSWORD:?set it in .env}@postgres/labelfront
  LABELFRONT_STORAGE_URL: s3://labelfront/state
  LABELFRONT_ALLOWED_SOURCES: ${LABELFRONT_ALLOWED_SOURCES:-}

x-ray: &ray
  RAY_AUTH_TOKEN: ${RAY_AUTH_TOKEN:?set it in .env}

services:
  api:
    <<: *labelfront
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    command: labelfront api --host 0.0.0.0
    environment:
      <<: *state
      LABELFRONT_TOKEN: ${LABELFRONT_TOKEN:?set it in .env}
      LABELFRONT_TOKENS: ${LABELFRONT_TOKENS:-}
    ports: ["${PUBLISH:-127.0.0.1:8000}:8000"]
    depends_on: [postgres, s3]
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import urllib.request as r; r.urlopen("http://127.0.0.1:8000/readyz")
      interval: 10s
      start_period: 5m

  # A Ray driver needs a node on its own host. This one has no CPUs, and ends with the runner.
  runner:
    <<: *labelfront
    command: >-
      sh -c 'rm -rf /tmp/ray/*/ray_spilled_objects* &&
      ray start --address=ray-head:6379 --num-cpus=0 &&
      exec labelfront runner --ray-address ray-head:6379'
    environment:
      <<: [*state, *ray]
    mem_limit: ${RUNNER_MEMORY:-4g}
    shm_size: ${RUNNER_MEMORY:-4g}
    depends_on: [postgres, s3, ray-head]
    deploy:
      replicas: 2

  ray-head:
    <<: *labelfront
    command: >-
      sh -c 'exec ray start --block --head --port=6379 --num-cpus=0
      --node-ip-address=$$(hostname -i) --include-dashboard=false'
    environment: *ray
    mem_limit: 2g
    shm_size: 2g

  ray-worker:
    <<: *labelfront
    command: >-
      sh -c 'rm -rf /tmp/ray/*/ray_spilled_objects* &&
      exec ray start --block --address=ray-head:6379 --num-cpus=${WORKER_CPUS:-2}'
    environment:
      <<: [*s3, *ray]
    mem_limit: ${WORKER_MEMORY:-4g}
    shm_size: ${WORKER_MEMORY:-4g}
    depends_on: [ray-head]
    deploy:
      replicas: 2

  postgres:
    <<: *service
    image: postgres:15
    environment:
      POSTGRES_USER: labelfront
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: ["postgres:/var/lib/postgresql/data"]

  # SeaweedFS's inner servers ask for no key, so only its S3 gateway leaves loopback.
  s3:
    <<: *service
    image: chrislusf/seaweedfs:4.18
    command: >-
      server -dir=/data -ip=127.0.0.1 -master.telemetry=false
      -master.volumeSizeLimitMB=1024 -master.volumePreallocate=false
      -volume.max=0 -volume.preStopSeconds=0
      -s3 -s3.ip.bind=0.0.0.0 -s3.iam=false -s3.port.iceberg=0
    environment: *s3-keys
    volumes: ["s3:/data"]

volumes:
  postgres:
  s3:
