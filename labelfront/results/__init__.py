"""What training leaves behind: each label's result, the metrics, and the job's artifacts.

Names load on first use: a trainer needs `results.label` alone, and neither ONNX nor Parquet.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from labelfront.results.artifacts import write_artifacts
    from labelfront.results.run import Outcome, Run

__all__ = ["Outcome", "Run", "write_artifacts"]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        home = "artifacts" if name == "write_artifacts" else "run"
        return getattr(import_module(f"{__name__}.{home}"), name)
