"""One trained label, as it is stored between the trainer and the artifacts."""

from copy import copy
from dataclasses import asdict, dataclass
from functools import lru_cache
from typing import Any, Self

import numpy as np
from scipy import sparse

from labelfront.dataset.codec import pack, unpack
from labelfront.learners.base import (
    Expansion,
    Label,
    LabelFit,
    Learner,
    Predictor,
    Shards,
    Shortlist,
    TrainingData,
    no_scores,
)
from labelfront.selection.calibration import calibrate
from labelfront.selection.confusion import Confusion
from labelfront_runtime.arrays import Array, Matrix
from labelfront_runtime.errors import InputError, Notice
from labelfront_runtime.kernels import Kernel
from labelfront_runtime.messages import shown
from labelfront_runtime.views.trees import Trees
from labelfront_runtime.weights import narrowed

FORMAT_VERSION = 2
# With no held-out row to fit it on: a margin of 1 is a probability of 0.88.
UNCALIBRATED = (2.0, 0.0)


@dataclass(frozen=True)
class LabelResult:
    label: Label
    fit: LabelFit
    calibration: tuple[float, float]  # probability = sigmoid(slope · score + intercept)

    @classmethod
    def calibrated(cls, label: Label, fit: LabelFit) -> Self:
        """The result of this fit, with probabilities calibrated on its held-out scores."""
        if label.constant:
            return cls(label, fit, (0.0, label.log_odds))
        if fit.calibration:
            return cls(label, fit, fit.calibration)
        scores, truths, usable = fit.heldout, label.y, np.isfinite(fit.heldout) & (label.y >= 0)
        if not usable.all():
            scores, truths = scores[usable], truths[usable]
        if len(scores):
            return cls(label, fit, calibrate(scores, truths))
        # A margin of -1, where most rows lie, is no likelier than the label is common.
        return cls(label, fit, (max(UNCALIBRATED[0], -label.log_odds), UNCALIBRATED[1]))

    def with_fit(self, fit: LabelFit) -> Self:
        return self.calibrated(self.label, fit)

    @property
    def name(self) -> str:
        return self.label.name

    @property
    def y(self) -> Array:
        return self.label.y

    @property
    def constant(self) -> bool:
        return self.label.constant

    def counts(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "positives": len(self.label.positives),
            "negatives": self.label.negatives,
            "constant": self.constant,
        }

    def confusion(self) -> Confusion:
        """On the held-out rows."""
        if self.constant:
            return Confusion(0, 0, 0, 0)
        if not (listed := self.fit.shortlist):
            return Confusion.of(self.y, self.fit.heldout)
        said = listed.rows[listed.scores > 0].tolist()
        tp = len(set(said).intersection(self.label.positives.tolist())) if said else 0
        fp = len(said) - tp
        return Confusion(tp, fp, listed.positives - tp, listed.negatives - fp)

    def summary(self) -> dict[str, Any]:
        """Counts of training rows, and metrics on held-out rows: null where there are none."""
        return self.counts() | {"validation": self.confusion().metrics()}

    def to_bytes(self) -> bytes:
        label, fit, predictor = self.label, self.fit, self.fit.predictor
        document: dict[str, Any] = {
            "format_version": FORMAT_VERSION,
            "name": label.name,
            "rows": label.rows,
            "calibration": self.calibration,
            "details": dict(fit.details),
            "notices": [notice.model_dump() for notice in fit.notices],
        }
        arrays = {
            "positives": label.positives.astype(np.uint32),
            "missing": label.missing.astype(np.uint32),
            "bias": predictor.bias,
        }
        if label.unlabelled:
            document["unlabelled"] = label.unlabelled
        if fit.heldout.strides != (0,):
            arrays["heldout"] = fit.heldout
        if listed := fit.shortlist:
            document["shortlist"] = listed.positives, listed.negatives
            arrays |= {"listed": listed.rows.astype(np.uint32), "scores": listed.scores}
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
    def from_bytes(cls, content: bytes) -> Self:
        document, arrays = unpack(content)
        if document["format_version"] > FORMAT_VERSION:
            raise InputError(
                "newer_format",
                f"This label is stored in format {document['format_version']}, and this version "
                f"of Labelfront reads up to {FORMAT_VERSION}. Upgrade Labelfront.",
            )
        if document["format_version"] == 1:
            label = Label.of(document["name"], arrays["y"])
        else:
            positives, missing = (arrays[n].astype(np.int64) for n in ("positives", "missing"))
            unlabelled = document.get("unlabelled", 0)
            label = Label(document["name"], document["rows"], positives, missing, unlabelled)
        weights: Matrix = arrays.get("weights")
        expansion, listed = None, None
        if "sparse" in document:
            features, starts, step = document["sparse"]
            # SciPy's constructor would take as long as all the rest of a rare label's result.
            weights = copy(_no_weights(len(starts) - 1, features))
            weights.data = arrays["values"] * np.float32(step)
            weights.indices = arrays["features"].astype(np.int32)
            weights.indptr = np.array(starts, np.int32)
        if document.get("kernel"):
            kernel = Kernel(**document["kernel"])
            expansion = Expansion(kernel, arrays["rows"], arrays["coefficients"])
        if "shortlist" in document:
            rows = arrays["listed"].astype(np.int64)
            listed = Shortlist(rows, arrays["scores"], *document["shortlist"])
        trees = Trees.from_arrays(arrays) if "trees.value" in arrays else None
        slope, intercept = document["calibration"]
        fit = LabelFit(
            Predictor(arrays["bias"], weights, expansion, trees),
            arrays.get("heldout", no_scores(label.rows)),
            document["details"],
            {name[4:]: array for name, array in arrays.items() if name.startswith("fit.")},
            [Notice(**notice) for notice in document["notices"]],
            listed,
            (slope, intercept) if listed else None,
        )
        return cls(label, fit, (slope, intercept))


@lru_cache(8)
def _no_weights(voters: int, features: int) -> Matrix:
    return sparse.csr_array((voters, features), dtype=np.float32)


def train_label(learner: Learner, data: TrainingData, label: Label, shards: Shards) -> LabelResult:
    """Fit and calibrate one label. A label with one class gets a constant predictor."""
    if label.constant:
        bias = np.array([1.0 if len(label.positives) else -1.0])
        fit = LabelFit(Predictor(bias), no_scores(label.rows))
    else:
        fit = learner.fit(data, label, shards)
        if not _is_finite(fit.predictor):
            raise FloatingPointError(f"The model of {shown(label.name)} is not finite.")
    return LabelResult.calibrated(label, fit)


def _is_finite(predictor: Predictor) -> bool:
    coefficients = predictor.expansion.coefficients if predictor.expansion else None
    weights: Matrix = predictor.weights
    parts = (predictor.bias, weights.data if sparse.issparse(weights) else weights, coefficients)
    leaves = predictor.trees.value if predictor.trees else None
    return all(part is None or np.isfinite(part).all() for part in (*parts, leaves))
