"""What prediction needs: the model file, a row's values, views and scoring."""

from typing import TYPE_CHECKING, Any

from labelfront_runtime import telemetry  # noqa: F401

if TYPE_CHECKING:
    from labelfront_runtime.model import Model, load_model

__all__ = ["Model", "load_model"]


def __getattr__(name: str) -> Any:
    """Loaded on first use, so that the command line starts without NumPy."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from labelfront_runtime import model

    return getattr(model, name)
