"""What a learner asks of the features."""

from collections.abc import Mapping

from pydantic import BaseModel

from labelfront.views.registry import ViewName
from labelfront_runtime.errors import InputError
from labelfront_runtime.messages import listed, shown

ENCODERS = "minilm=Xenova/all-MiniLM-L6-v2"  # where `LABELFRONT_ENCODERS` is not set
# That copy has only the ONNX file, which needs no PyTorch. Fine-tuning starts from the original.
WEIGHTS_OF = {"Xenova/all-MiniLM-L6-v2": "sentence-transformers/all-MiniLM-L6-v2"}
MOST_NAME_PAIRS = 2**35  # rows × labels, for the names view


class FeatureSettings(BaseModel, frozen=True):
    """With the dataset, the split and the seed, these decide the features."""

    scale: bool = True
    # Whether rare labels train on shortlists. Word counts then become TF-IDF, as text does.
    shortlists: bool = False
    views: tuple[ViewName, ...] | None = ("linear",)  # None: chosen from the data
    encoder: str | None = None
    fine_tune: bool = False


def parse_encoders(text: str) -> dict[str, str]:
    """Each encoder's source by its name."""
    entries = [entry.partition("=") for entry in text.split(",") if entry.strip()]
    sources = {name.strip(): source.strip() for name, _, source in entries}
    if not (all(sources) and all(sources.values())):
        raise ValueError("write each encoder as name=source")
    return sources


def source_of(name: str, sources: Mapping[str, str]) -> str:
    if name not in sources:
        raise InputError(
            "unknown_encoder",
            f"There is no encoder {shown(name)}. The operator's `LABELFRONT_ENCODERS` has "
            f"{listed(list(sources)) or 'none'}.",
        )
    return sources[name]
