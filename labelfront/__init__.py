"""Multilabel classifiers with nothing to tune: learners, readers, models and the HTTP client."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from labelfront_runtime import telemetry  # noqa: F401

if TYPE_CHECKING:
    from labelfront.client import Client
    from labelfront.estimators import MOSVMClassifier, VMFClassifier
    from labelfront.model import load_model

__all__ = ["Client", "MOSVMClassifier", "VMFClassifier", "load_model"]

# Loaded on first use, so that the command line starts without NumPy, Numba or scikit-learn.
_HOMES = {
    "Client": "client",
    "MOSVMClassifier": "estimators",
    "VMFClassifier": "estimators",
    "load_model": "model",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
