# One image for every role: Ray needs the same Python and Ray on all nodes.
#   docker build -f deploy/Dockerfile -t labelfront:0.3.0 .
FROM python:3.11-slim-bookworm

# LightGBM needs OpenMP's library.
RUN apt-get update \
    && apt-get install -y --no-install-recommends libgomp1 \
    && rm -rf /var/lib/apt/lists/*

ARG EXTRAS=cluster,delta,embed
# No virtual environment: KubeRay starts Ray from a login shell, which resets PATH.
RUN --mount=type=bind,target=/source \
    pip install --no-cache-dir --constraint /source/constraints.txt "/source[$EXTRAS]"

RUN useradd --uid 10001 --create-home labelfront
USER 10001
WORKDIR /home/labelfront

# Without this file, a Ray head asks cloud metadata addresses where it runs.
RUN echo "{}" > ray_bootstrap_config.yaml

# Ray reports nothing to anyone, and lets in only those who have RAY_AUTH_TOKEN.
ENV RAY_USAGE_STATS_ENABLED=0 \
    RAY_USAGE_STATS_REPORT_URL=disabled \
    RAY_ENABLE_UV_RUN_RUNTIME_ENV=0 \
    RAY_ENABLE_AUTO_CONNECT=0 \
    RAY_AUTH_MODE=token

# A silent node or head is given up after about 15 s, where Ray would wait a minute.
# A false alarm costs only the labels that were being trained.
ENV RAY_health_check_period_ms=2000 \
    RAY_health_check_timeout_ms=3000 \
    RAY_health_check_failure_threshold=3 \
    RAY_gcs_rpc_server_reconnect_timeout_s=15

# Ray would start four processes to spill blocks and four to restore them, of up to 180 MiB each.
ENV RAY_max_io_workers=1

# The kernels are compiled here, for any CPU with AVX2 and for any 64-bit ARM, so that no job waits.
# An older CPU compiles its own, and keeps them if the folder is writable.
ENV HOME=/home/labelfront \
    NUMBA_CACHE_DIR=/home/labelfront/kernels \
    LABELFRONT_PORTABLE_KERNELS=1
RUN python -m labelfront.stages.warmup

EXPOSE 8000
CMD ["labelfront", "serve", "--host", "0.0.0.0"]
