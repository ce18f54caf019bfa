"""What a new worker does before its first task. It needs none of the runner's database code."""

import labelfront_service.storage  # noqa: F401  (Every task names it.)
from labelfront.stages.warmup import load_kernels


def warm_up_worker() -> None:
    load_kernels()
