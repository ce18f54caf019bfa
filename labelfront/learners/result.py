"""One trained label, as it is stored between the trainer and the artifacts."""

from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from labelfront.dataset.codec import pack, unpack
from labelfront.learners.base import (
    Expansion,
    HeldOutScores,
    Label,
    LabelFit,
    Learner,
    Predictor,
    Shards,
    TrainingData,
)
from labelfront.learners.earlier_results import upgraded
from labelfront_runtime.arrays import Array, Matrix, csr
from labelfront_runtime.errors import InputError, Notice
from labelfront_runtime.kernels import Kernel
from labelfront_runtime.messages import shown
from labelfront_runtime.views.trees import Trees
from labelfront_runtime.weights import narrowed

FORMAT_VERSION = 3


@dataclass(frozen=True)
class LabelResult:
    label: Label
    fit: LabelFit

    @property
    def name(self) -> str:
        return self.label.name

    def to_bytes(self) -> bytes:
        label, fit, predictor, heldout = self.label, self.fit, self.fit.predictor, self.fit.heldout
        document: dict[str, Any] = {
            "format_version": FORMAT_VERSION,
            "label": (label.name, label.rows, label.unlabelled),
            "unlisted": (heldout.unlisted_negatives, heldout.unlisted_positives),
            "compressed": predictor.compressed,
            "signal": fit.signal,
            "calibration": fit.calibration,
            "details": dict(fit.details),
            "notices": [notice.model_dump() for notice in fit.notices],
        }
        if label.by_name:
            document["by_name"] = True
        arrays = {
            "positives": label.positives.astype(np.uint32),
            "missing": label.missing.astype(np.uint32),
            "bias": predictor.bias,
            "listed": _packed(heldout.rows, label.rows),
            "scores": heldout.scores,
        }
        if fit.thresholds is not None:
            arrays["thresholds"] = fit.thresholds.astype(np.float32)
        if isinstance(weights := predictor.weights, np.ndarray):
            arrays["weights"] = weights
        elif weights is not None:
            values, step = narrowed(weights.data)
            document["sparse"] = weights.shape[1], weights.indptr, step
            features = weights.indices.astype(np.min_scalar_type(weights.shape[1]))
            arrays |= {"features": features, "values": values}
        if expansion := predictor.expansion:
            document["kernel"] = asdict(expansion.kernel)
            arrays |= {"rows": expansion.rows, "coefficients": expansion.coefficients}
        if predictor.trees:
            arrays |= predictor.trees.arrays()
        arrays |= {f"fit.{name}": array for name, array in fit.arrays.items()}
        return pack(document, arrays)

    @classmethod
    def from_bytes(cls, content: bytes, folds: Array | None = None) -> Self:
        """Only the results of earlier formats need each row's fold: see `upgraded`."""
        document, arrays = unpack(content)
        if document["format_version"] > FORMAT_VERSION:
            raise InputError(
                "newer_format",
                f"This label is stored in format {document['format_version']}, and this version "
                f"of Labelfront reads up to {FORMAT_VERSION}. Upgrade Labelfront.",
            )
        if document["format_version"] < FORMAT_VERSION:
            document, arrays = upgraded(document, arrays, folds)
        name, rows, unlabelled = document["label"]
        positives, missing = (arrays[kind].astype(np.int64) for kind in ("positives", "missing"))
        fit = LabelFit(
            _predictor(document, arrays),
            HeldOutScores(_unpacked(arrays["listed"]), arrays["scores"], *document["unlisted"]),
            arrays.get("thresholds"),
            document["signal"],
            document["calibration"] and tuple(document["calibration"]),
            document["details"],
            {name[4:]: array for name, array in arrays.items() if name.startswith("fit.")},
            [Notice(**notice) for notice in document["notices"]],
        )
        label = Label(name, rows, positives, missing, unlabelled, by_name="by_name" in document)
        return cls(label, fit)


def _packed(rows: Array, count: int) -> Array:
    """Some of `count` rows, as their numbers or as a bit for each, whichever is smaller."""
    if 32 * len(rows) < count:
        return rows.astype(np.uint32)
    mask = np.zeros(count, bool)
    mask[rows] = True
    return np.packbits(mask)


def _unpacked(rows: Array) -> Array:
    if rows.dtype == np.uint8:
        return np.flatnonzero(np.unpackbits(rows).view(bool))
    return rows.astype(np.int64)


def _predictor(document: dict[str, Any], arrays: dict[str, Array]) -> Predictor:
    weights: Matrix = arrays.get("weights")
    if "sparse" in document:
        features, starts, step = document["sparse"]
        values = arrays["values"] * np.float32(step)
        weights = csr(values, arrays["features"], np.array(starts, np.int32), features)
    expansion = None
    if document.get("kernel"):
        expansion = Expansion(Kernel(**document["kernel"]), arrays["rows"], arrays["coefficients"])
    trees = Trees.from_arrays(arrays) if "trees.value" in arrays else None
    return Predictor(arrays["bias"], weights, expansion, trees, document["compressed"])


def train_label(learner: Learner, data: TrainingData, label: Label, shards: Shards) -> LabelResult:
    """A label with one class gets a constant predictor."""
    if label.constant:
        bias = np.array([1.0 if len(label.positives) else -1.0])
        return LabelResult(label, LabelFit(Predictor(bias), HeldOutScores.none()))
    fit = learner.fit(data, label, shards)
    if not _is_finite(fit.predictor):
        raise FloatingPointError(f"The model of {shown(label.name)} is not finite.")
    return LabelResult(label, fit)


def _is_finite(predictor: Predictor) -> bool:
    coefficients = predictor.expansion.coefficients if predictor.expansion else None
    weights: Matrix = predictor.weights
    parts = (predictor.bias, weights.data if sparse.issparse(weights) else weights, coefficients)
    leaves = predictor.trees.value if predictor.trees else None
    return all(part is None or np.isfinite(part).all() for part in (*parts, leaves))
